SELECT position, id, type, created_at, CASE type WHEN 'alert.raised' THEN payload::json ->> 'code' END
FROM (SELECT * FROM lastro.events WHERE key COLLATE "C" = $1 OFFSET 0) AS its
WHERE position > $2 ORDER BY position LIMIT $3
