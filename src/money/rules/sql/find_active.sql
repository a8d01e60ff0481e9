SELECT * FROM lastro.shown_blocks WHERE payment = $1 AND state = 'active'
