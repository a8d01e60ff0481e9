-- The requests that still wait at $2 for a second operator, each by its payment's place in $1.
SELECT place - 1, CASE verdict WHEN 'settled' THEN 'settle' ELSE 'release' END, who, at,
       (SELECT why FROM lastro.actions
        WHERE subject = given.id AND action LIKE 'payment.propose%' ORDER BY number DESC LIMIT 1)
FROM unnest($1) WITH ORDINALITY AS given (id, place)
JOIN lastro.proposals ON payment = given.id::uuid
WHERE at > $2 - interval '24 hours'
