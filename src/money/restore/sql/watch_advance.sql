-- Only on the server where the caller began, and never past a difference that is being mended.
UPDATE lastro.ledger_watch SET checked_through = $2
WHERE checked_through < $2 AND lastro.lineage() = $1
    AND (SELECT halted IS NOT NULL FROM lastro.books) = $3
