UPDATE lastro.reconciliation
SET phase = $1, finished = CASE WHEN $1 IS NULL THEN started ELSE finished END,
    finished_at = CASE WHEN $1 IS NULL THEN $2 ELSE finished_at END,
    rested_since = CASE WHEN $1 IS NULL THEN now() ELSE rested_since END,
    wallets = $3, busy_wallets = $4, transfers = $5, postings = $6, ledger_through = $7,
    booked_through = $8, posting_through = $9, chart_sums = $10
