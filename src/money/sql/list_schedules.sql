SELECT * FROM lastro.shown_payments
WHERE state = 'scheduled' AND due_at >= $5 AND due_at < $6 AND (NOT $3 OR id > $4)
    AND (NOT $1 OR wallet = (SELECT serial FROM lastro.wallets WHERE id = $2))
ORDER BY id LIMIT $7
