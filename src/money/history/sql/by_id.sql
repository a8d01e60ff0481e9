SELECT * FROM lastro.shown_payments
WHERE id IN ($2, (SELECT id FROM lastro.payments WHERE rail_id = $3 AND NOT inbound))
  AND (id < $1) IS TRUE  -- Written so that it cannot be what enters the index.
ORDER BY id DESC
