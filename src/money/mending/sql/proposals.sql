-- The requests made since $2 that wait for a second operator, each by its payment's place in $1.
-- A payment whose end is on its way to the ledger waits for nobody.
SELECT place - 1, CASE verdict WHEN 'settled' THEN 'settle' ELSE 'release' END, who, at,
       (SELECT why FROM lastro.actions
        WHERE subject = given.id AND action LIKE 'payment.propose%' ORDER BY number DESC LIMIT 1)
FROM unnest($1) WITH ORDINALITY AS given (id, place)
JOIN lastro.proposals ON payment = given.id::uuid
WHERE at > $2 AND (SELECT next_state IS NULL FROM lastro.payments WHERE id = payment)
