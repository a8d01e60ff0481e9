-- A finding that the credit $1 has less in suspense than the records say.
SELECT number FROM lastro.findings
WHERE subject = ANY ((SELECT lastro.suspense_family($1))::uuid[]) AND state = 'open' AND amount < 0
    AND kind LIKE '%settle%'
