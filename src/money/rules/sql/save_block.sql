INSERT INTO lastro.blocks
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
ON CONFLICT (id) DO UPDATE
SET key = $2, digest = $3, amount = $6, funded = $7, refunding = $8, refunded = $9, moves = $10,
    changed_at = $12, expires_at = $13, fraud = $14, confirmed = $15, state = $16
