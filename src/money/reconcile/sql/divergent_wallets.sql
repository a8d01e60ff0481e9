SELECT credit FROM lastro.findings
WHERE state = 'open' AND kind = 'divergent_wallet' AND credit BETWEEN $1 AND $2 ORDER BY credit
