SELECT * FROM lastro.shown_payments
WHERE origin = $1 AND kind = $2 AND ($3 IS NULL OR id > $3) ORDER BY id LIMIT $4
