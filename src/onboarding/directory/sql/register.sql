INSERT INTO lastro.regions VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET secret = excluded.secret
