-- Closes a letter that is open, and lists that among the operators' actions. With $5, for one that
-- has been applied meanwhile, it also corrects a discard that came in between.
WITH closed AS (
    UPDATE lastro.dead_letters AS letter
    SET state = $2, closed_at = clock_timestamp(), closed_by = $3, note = $4
    WHERE id = $1 AND (state = 'open' OR ($5 AND state = 'discarded'))
    RETURNING id, state, closed_at, closed_by, note, lastro.describe_dead_letter(letter) AS description
), recorded AS (
    INSERT INTO lastro.actions (at, who, action, subject, why)
    SELECT closed_at, closed_by,
           CASE state WHEN 'replayed' THEN 'dead_letter.replay' ELSE 'dead_letter.discard' END,
           id::text, coalesce(note, '')
    FROM closed
)
SELECT description FROM closed
