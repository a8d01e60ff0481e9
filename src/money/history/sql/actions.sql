SELECT number, at, who, action, subject, why FROM lastro.actions
WHERE ($1 IS NULL OR subject = $1) AND ($2 = 0 OR number < $2)
ORDER BY number DESC LIMIT $3
