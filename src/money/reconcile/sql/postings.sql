SELECT payment, legs, false, booked_at, id FROM lastro.postings
WHERE booked_at BETWEEN $1 AND $3 AND (booked_at > $1 OR id > $2 OR $2 IS NULL)
ORDER BY booked_at, id LIMIT $4
