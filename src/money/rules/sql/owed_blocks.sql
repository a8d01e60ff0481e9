SELECT * FROM lastro.shown_blocks
WHERE wallet = $1 AND state = 'active' AND amount > funded + refunding + refunded
ORDER BY id LIMIT $2
