SELECT * FROM lastro.wallets_matching($1, $2, $3, $4)
WHERE $5 = 0 OR serial < $5
ORDER BY serial DESC LIMIT $6
