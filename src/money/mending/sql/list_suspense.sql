SELECT * FROM lastro.shown_payments AS item
WHERE state = 'suspended' AND id > $1 AND next_state IS NULL AND amount > (
    SELECT coalesce(sum(amount), 0) FROM lastro.payments WHERE origin = item.id AND state <> 'failed')
ORDER BY id LIMIT $2
