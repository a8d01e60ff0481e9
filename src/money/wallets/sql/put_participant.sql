INSERT INTO lastro.participants AS old (ispb, name, settler, active) VALUES ($1, $2, $3, $4)
ON CONFLICT (ispb) DO UPDATE SET name = coalesce($2, old.name), settler = $3, active = $4
RETURNING to_json(old)
