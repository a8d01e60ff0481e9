SELECT count(*) FROM lastro.payments
WHERE due_at IS NOT NULL AND state <> 'scheduled' AND (attempts > 0 OR state = 'review')
