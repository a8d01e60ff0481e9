SELECT coalesce(sum(amount), 0)::bigint FROM lastro.payments
WHERE origin = $1 AND kind IN ('pix', 'ted', 'internal') AND state <> 'failed'
