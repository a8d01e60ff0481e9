SELECT owner.* FROM (SELECT DISTINCT unnest($1::uuid[])) AS given (id), LATERAL (
    SELECT serial, ledger_account, cut_over FROM lastro.wallets WHERE ledger_account = given.id
    LIMIT 1) AS owner
