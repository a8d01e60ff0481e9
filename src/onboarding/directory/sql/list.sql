SELECT id, region, wallet FROM lastro.directory_wallets
WHERE ($1::text IS NULL OR tax_id = $1) AND ($2::text IS NULL OR region = $2)
    AND ($3::uuid IS NULL OR id > $3)
ORDER BY id LIMIT $4
