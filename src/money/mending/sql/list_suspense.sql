SELECT * FROM lastro.shown_payments
WHERE state = 'suspended' AND id > $1 AND next_state IS NULL AND amount > lastro.taken_from_suspense(id)
ORDER BY id LIMIT $2
