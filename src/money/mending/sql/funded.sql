-- Money on its way out has gone, and money on its way in has not come.
SELECT coalesce(sum(CASE WHEN inbound THEN amount ELSE -amount END), 0)::bigint FROM lastro.payments
WHERE kind = 'funding' AND (state = 'settled' OR state = 'pending' AND NOT inbound)
