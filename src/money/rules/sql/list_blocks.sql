SELECT * FROM lastro.shown_blocks
WHERE ($1 IS NULL OR wallet = (SELECT serial FROM lastro.wallets WHERE id = $1))
    AND ($2 IS NULL OR payment = $2) AND ($3 IS NULL OR state = $3) AND ($4 IS NULL OR id > $4)
ORDER BY id LIMIT $5
