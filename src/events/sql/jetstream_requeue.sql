-- Sets a dead letter's event aside again: its position, id, type, key and payload. The sink's row
-- has been locked.
WITH added AS (
    INSERT INTO lastro.jetstream_waiting (position, id, type, key, payload, replay)
    VALUES ($1::bigint, $2::uuid, $3, $4, convert_from($5, 'UTF8'), 0) ON CONFLICT DO NOTHING
)
INSERT INTO lastro.jetstream_keys (key) VALUES ($4)
ON CONFLICT (key) DO UPDATE SET attempts = 0, due_at = now()
