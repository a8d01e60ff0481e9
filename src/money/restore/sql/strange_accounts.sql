SELECT DISTINCT given FROM unnest($1::uuid[]) AS given
WHERE (SELECT true FROM lastro.wallets WHERE ledger_account = given) IS NULL
