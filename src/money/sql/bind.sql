WITH bound AS (UPDATE lastro.books SET ledger = $1 WHERE ledger IS NULL)
INSERT INTO lastro.participants (ispb) VALUES ($2) ON CONFLICT DO NOTHING
