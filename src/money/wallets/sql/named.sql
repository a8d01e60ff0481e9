-- Those whose name starts with $7, from the wallet after $5 in the order of the index.
SELECT * FROM lastro.wallets_matching($1, $2, $3, $4)
WHERE (lastro.fold(name) COLLATE "C", serial) >
      (greatest(lastro.fold($7) COLLATE "C",
                (SELECT lastro.fold(name) FROM lastro.wallets WHERE serial = $5)), $5)
  AND lastro.fold(name) COLLATE "C" < lastro.fold($7) || chr(1114111)
ORDER BY lastro.fold(name) COLLATE "C", serial LIMIT $6
