SELECT * FROM lastro.shown_payments
WHERE origin = $1 AND kind IN ('pix', 'ted', 'internal') AND ($2 IS NULL OR id > $2)
ORDER BY id LIMIT $3
