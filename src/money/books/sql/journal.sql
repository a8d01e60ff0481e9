-- The index gives the order up to ties, which are one batch's postings. OFFSET 0 keeps the rest to
-- look-ups for the page alone.
SELECT posting.id, booked_at, ledger_timestamp, legs, payment, rail_id, inbound, began_at, settled_at,
       wallet, wallet_id, other_wallet_id
FROM (SELECT * FROM lastro.postings
      WHERE booked_at >= $1 AND booked_at < $2
        AND ($5 IS NULL OR ((booked_at, ledger_timestamp, id) > ($3, $4, $5)) IS TRUE)
      ORDER BY booked_at, ledger_timestamp, id LIMIT $6) AS posting
LEFT JOIN LATERAL (
    -- A chain that was never `pending` was adopted, and its rail id may come after a day's close.
    SELECT CASE WHEN past_states[1] = 'pending'
                    OR array_to_string(past_states || state, ' ') ~ 'pending (?!scheduled)'
               THEN rail_id END AS rail_id,
           inbound, wallet, wallet_id, other_wallet_id,
           CASE WHEN was_planned THEN
               coalesce(past_times[array_position(past_states, 'pending')], created_at) END AS began_at,
           CASE WHEN was_planned AND strpos(details, '"settled_at"') > 0
               THEN details::json ->> 'settled_at' END AS settled_at
    -- Any other was adopted from the ledger. A replay tells the rest of it, maybe after a day's close.
    FROM lastro.shown_payments,
         LATERAL (SELECT past_states[1] IN ('pending', 'scheduled', 'resolving')) AS birth (was_planned)
    WHERE id = payment OFFSET 0) AS its ON true
ORDER BY booked_at, ledger_timestamp, posting.id
