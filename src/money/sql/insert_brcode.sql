INSERT INTO lastro.brcodes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
ON CONFLICT (wallet_id, txid) DO NOTHING RETURNING *
