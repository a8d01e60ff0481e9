SELECT * FROM lastro.shown_payments
WHERE due_at IS NOT NULL AND state <> 'scheduled' AND (attempts > 0 OR state = 'review') AND id > $1
ORDER BY id LIMIT $2
