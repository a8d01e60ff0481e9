-- All that comes from a rail, or goes to one, passes between its account and the transit account $3.
SELECT debit, credit, legs::bigint, amount::bigint FROM lastro.movements($1, $2)
WHERE $3 IN (debit, credit) AND (debit IN ($4, $5) OR credit IN ($4, $5))
