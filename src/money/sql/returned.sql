SELECT coalesce(sum(amount), 0)::bigint FROM lastro.payments
WHERE origin = $1 AND kind = coalesce($2, kind) AND state <> 'failed'
