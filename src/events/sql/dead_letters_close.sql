-- Closes a letter that is open. With $5, for one that has been applied meanwhile, it also corrects
-- a discard that came in between.
UPDATE lastro.dead_letters AS letter
SET state = $2, closed_at = clock_timestamp(), closed_by = $3, note = $4
WHERE id = $1 AND (state = 'open' OR ($5 AND state = 'discarded'))
RETURNING lastro.describe_dead_letter(letter)
