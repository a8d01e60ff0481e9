WITH wary AS (
    UPDATE lastro.ledger_watch SET wary_until = now() + interval '2 minutes'
    WHERE lastro.lineage() = $1 AND (SELECT lineage <> $1 FROM lastro.books))
UPDATE lastro.books SET lineage = $1 WHERE lastro.lineage() = $1 AND lineage IS DISTINCT FROM $1
