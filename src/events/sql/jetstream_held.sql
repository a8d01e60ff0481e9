-- Among the $2 events after position $1, those whose key has earlier ones set aside.
SELECT position
FROM lastro.events, LATERAL (SELECT FROM lastro.jetstream_keys WHERE key = events.key LIMIT 1) AS held
WHERE position > $1 AND position <= $1 + $2
ORDER BY position
