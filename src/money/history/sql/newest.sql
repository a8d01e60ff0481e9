SELECT * FROM lastro.shown_payments
WHERE id < $1 AND ($3 IS NULL OR state = $3) AND ($4 = 0 OR wallet = $4 AND NOT inbound)
ORDER BY id DESC LIMIT $2
