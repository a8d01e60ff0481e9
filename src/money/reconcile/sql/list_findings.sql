SELECT * FROM lastro.shown_findings
WHERE (state = $1 OR $1 = 'all') AND (kind = $2 OR $2 IS NULL) AND number > $3 ORDER BY number LIMIT $4
