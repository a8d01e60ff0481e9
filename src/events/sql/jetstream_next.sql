-- Milliseconds until a key is due, or $1 if that is less.
SELECT least(ceil(extract(epoch FROM min(due_at) - now()) * 1000)::bigint, $1)
FROM lastro.jetstream_keys
