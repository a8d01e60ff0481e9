SELECT id FROM lastro.blocks WHERE state = 'active' AND expires_at <= $1 ORDER BY expires_at LIMIT $2
