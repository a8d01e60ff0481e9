-- The first events of the keys that are due, up to $1 of them or about 4 MiB. A key that has been
-- failing sends only its first.
SELECT position, created_at, id, type, key, payload, replay, attempts
FROM (
    SELECT log.*, due.replay, due.attempts, due.rank,
           sum(octet_length(payload)) OVER (ORDER BY due.rank) - octet_length(payload) AS bytes_before
    FROM (
        SELECT row_number() OVER () AS rank, first.position, first.replay, keys.attempts
        FROM (SELECT * FROM lastro.jetstream_keys WHERE due_at <= now() ORDER BY due_at LIMIT $1) AS keys,
        LATERAL (
            SELECT * FROM lastro.jetstream_waiting WHERE key = keys.key
            ORDER BY position LIMIT CASE keys.attempts WHEN 0 THEN 256 ELSE 1 END
        ) AS first
        LIMIT $1
    ) AS due,
    LATERAL (SELECT * FROM lastro.events WHERE position = due.position LIMIT 1) AS log
) AS found
WHERE bytes_before < 4194304
ORDER BY position
