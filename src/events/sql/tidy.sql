-- Deletes up to $1 each of the key locks that nobody holds and the sequencer's old steps.
WITH locks AS (
    DELETE FROM lastro.event_key_locks WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM lastro.event_key_locks LIMIT $1 FOR UPDATE SKIP LOCKED
    ))
    RETURNING 1
), steps AS (
    DELETE FROM lastro.sequencer_steps WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM lastro.sequencer_steps
        WHERE head < (SELECT max(head) FROM lastro.sequencer_steps) LIMIT $1 FOR UPDATE SKIP LOCKED
    ))
    RETURNING 1
)
SELECT greatest((SELECT count(*) FROM locks), (SELECT count(*) FROM steps))
