-- Credits are positive. With no movement at all there is one row, whose account is NULL.
SELECT account, opening::bigint, debits::bigint, credits::bigint, (opening + credits - debits)::bigint,
       (sum(debits) OVER ())::bigint, (sum(credits) OVER ())::bigint,
       sealed_through + interval '1 microsecond' >= $2
FROM lastro.books LEFT JOIN (
    SELECT account, sum(opening) AS opening, sum(debits) AS debits, sum(credits) AS credits
    FROM lastro.movements($1, $2),
         LATERAL (VALUES (debit, -before, amount, 0), (credit, before, 0, amount))
             AS side (account, opening, debits, credits)
    GROUP BY account) AS accounts ON true
ORDER BY account DESC
