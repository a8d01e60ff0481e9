-- A new ledger has none of our chains from before its anchor, and a rebuilt one only known ones.
WITH bound AS (UPDATE lastro.books SET ledger = $1 WHERE ledger IS NULL),
anchored AS (
    UPDATE lastro.ledger_watch
    SET anchored_at = $3,
        checked_through = CASE WHEN anchored_at = 0 OR rebuilt_at = $3 THEN $3 ELSE 0 END
    WHERE anchored_at <> $3)
INSERT INTO lastro.participants (ispb) VALUES ($2) ON CONFLICT DO NOTHING
