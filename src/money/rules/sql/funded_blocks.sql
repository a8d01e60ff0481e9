SELECT * FROM lastro.shown_blocks
WHERE wallet = $1 AND state = 'active' AND funded > 0 ORDER BY id LIMIT $2
