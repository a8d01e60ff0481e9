-- Holds come from the journal, so they are those of the instant $2 however late the day is closed.
WITH held AS (
    SELECT payment, min(held_at) AS since, sum(amount) AS held FROM lastro.lasting_holds
    WHERE ended_at >= $2 AND held_at < $2 GROUP BY payment
), unbooked AS (
    SELECT id, changed_at, 0
    FROM (SELECT id, state, changed_at FROM lastro.payments
          WHERE due_at IS NOT NULL AND state <> 'scheduled' ORDER BY due_at OFFSET 0) AS due
    WHERE state IN ('resolving', 'pending') AND changed_at < $2
), frozen AS (
    INSERT INTO lastro.day_items
    SELECT $1::date, payment, since, amount, held, inbound, kind, wallet_id, rail_id
    FROM (TABLE held UNION ALL TABLE unbooked) AS items,
         LATERAL (SELECT amount, inbound, kind, wallet_id, rail_id FROM lastro.shown_payments
                  WHERE id = payment OFFSET 0) AS its
    RETURNING amount, held
)
SELECT count(*), sum(amount)::bigint, sum(held)::bigint FROM frozen
