SELECT * FROM lastro.shown_payments
WHERE id = ANY (ARRAY[$3, (SELECT id FROM lastro.payments WHERE rail_id = $4 AND NOT inbound)] || ARRAY(
          SELECT id FROM lastro.payments
          WHERE kind = 'ted' AND NOT inbound AND state = 'settled'
              AND lastro.control_number(details) = $4 AND (id < $1) IS TRUE
          ORDER BY lastro.control_number(details) DESC, id DESC LIMIT $2))
  AND (id < $1) IS TRUE  -- Written so that it cannot be what enters the index.
ORDER BY id DESC LIMIT $2
