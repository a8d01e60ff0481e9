SELECT id FROM lastro.payments WHERE due_at <= $1 AND state <> 'scheduled' ORDER BY due_at LIMIT $2
