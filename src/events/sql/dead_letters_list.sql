SELECT lastro.describe_dead_letter(letter), number::text
FROM lastro.dead_letters AS letter
WHERE ($1 = 'all' OR state = $1) AND ($2 IS NULL OR source = $2) AND ($3 IS NULL OR reason = $3)
  AND ($4 IS NULL OR event_type = $4) AND letter.number > $5
ORDER BY letter.number LIMIT $6
