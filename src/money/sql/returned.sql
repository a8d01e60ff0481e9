SELECT coalesce(sum(amount), 0)::bigint FROM lastro.payments
WHERE origin = $1 AND kind = $2 AND state <> 'failed'
