-- A payment that is still pending has its turn once the ledger has answered.
SELECT letter, payment, is_verdict FROM lastro.dead_lettered_payments
WHERE (SELECT state FROM lastro.payments WHERE id = payment) IS DISTINCT FROM 'pending'
LIMIT $1
