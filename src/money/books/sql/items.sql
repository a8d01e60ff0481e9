SELECT payment, since, amount, held, inbound, kind, wallet, rail_id FROM lastro.day_items
WHERE day = $1::date AND ($2 IS NULL OR payment > $2) ORDER BY payment LIMIT $3
