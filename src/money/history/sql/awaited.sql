-- OFFSET 0 keeps it to the index of those that are due, away from the history.
SELECT * FROM lastro.shown_payments
WHERE id = ANY (ARRAY(
    SELECT id FROM (SELECT id, state, wallet, other_wallet, attempts FROM lastro.payments
                    WHERE due_at IS NOT NULL AND state <> 'scheduled' ORDER BY due_at OFFSET 0) AS due
    WHERE id < $1 AND ($3 IS NULL OR state = $3) AND ($4 = 0 OR $4 IN (wallet, other_wallet))
      AND (NOT $5 OR attempts > 0 OR state = 'review')
    ORDER BY id DESC LIMIT $2))
ORDER BY id DESC
