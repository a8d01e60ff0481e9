-- The first events of the keys that are due, up to $1 of them or about 4 MiB. A key that has been
-- failing sends only its first.
WITH keys AS (
    SELECT * FROM lastro.jetstream_keys WHERE due_at <= now() ORDER BY due_at LIMIT $1
), due AS (
    SELECT first.*, attempts FROM keys, LATERAL (
        SELECT * FROM lastro.jetstream_waiting WHERE key = keys.key
        ORDER BY position LIMIT CASE attempts WHEN 0 THEN 256 ELSE 1 END
    ) AS first
    LIMIT $1
), whole AS (
    SELECT due.position, log.created_at, coalesce(due.id, log.id), coalesce(due.type, log.type),
           due.key, coalesce(due.payload, log.payload) AS payload, replay, attempts
    FROM due LEFT JOIN LATERAL (
        SELECT * FROM lastro.events WHERE position = due.position LIMIT 1
    ) AS log ON true
), sized AS (
    SELECT *, sum(octet_length(payload)) OVER (ORDER BY position) AS bytes FROM whole
)
SELECT * FROM sized WHERE bytes - octet_length(payload) < 4194304 ORDER BY position
