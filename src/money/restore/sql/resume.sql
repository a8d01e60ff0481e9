-- Unless the server has changed, or the mark has been moved back, since the ledger was read.
WITH wary AS (
    UPDATE lastro.ledger_watch SET wary_until = now() + interval '2 minutes'
    WHERE lastro.lineage() = $1 AND checked_through >= $2 RETURNING true)
UPDATE lastro.books SET halted = NULL WHERE halted IS NOT NULL AND EXISTS (SELECT FROM wary)
