-- Looks at the keys in $1 again in $2 milliseconds, at the earliest. No attempt is charged.
UPDATE lastro.jetstream_keys SET due_at = greatest(due_at, now() + $2 * interval '1 ms')
WHERE key = ANY ($1)
