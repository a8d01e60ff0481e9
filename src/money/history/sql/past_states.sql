-- Those before the state $3, begun at $2, which it may have left since it was read.
SELECT past.state, past.at
FROM lastro.payments, unnest(past_states, past_times) WITH ORDINALITY AS past (state, at, place)
WHERE id = $1 AND (payments.state = $3 AND changed_at = $2 OR past.at < $2)
ORDER BY place
