INSERT INTO lastro.blocks VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)
ON CONFLICT (id) DO UPDATE
SET key = $2, digest = $3, amount = $6, funded = $7, refunding = $8, refunded = $9, changed_at = $11,
    expires_at = $12, fraud = $13, confirmed = $14, state = $15
