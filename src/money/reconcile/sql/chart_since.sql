-- The least and the most that each account of the chart can have gained beyond the postings booked
-- through the instant $1 and the id $4, in a ledger that had reached the timestamp $2; and whether
-- over $3 postings follow.
WITH recent AS (
    SELECT legs, ledger_timestamp <= $2 AS is_certain FROM lastro.postings
    WHERE booked_at >= $1 AND (booked_at > $1 OR id > $4 OR $4 IS NULL) ORDER BY booked_at LIMIT $3 + 1
), chains AS (
    SELECT * FROM recent
    UNION ALL
    SELECT legs, false FROM lastro.payments
    WHERE due_at IS NOT NULL AND state <> 'scheduled' AND next_state IS NOT NULL
), moves (debit, credit, amount, is_certain) AS (
    SELECT legs[at + 1], legs[at + 2], legs[at + 3], is_certain
    FROM chains, generate_series(1, cardinality(legs), 4) AS at
    WHERE legs[at] >> 16 & 255 IN (0, 2)  -- Single legs and posts.
    UNION ALL
    -- What other findings explain. Mending one leaves its transfer in the ledger, or out of it.
    SELECT debit, credit, amount, true FROM lastro.findings
    WHERE NOT rebuilt AND (kind IN ('unrecorded_transfer', 'missing_transfer') AND state <> 'cleared'
                           OR kind = 'divergent_account' AND state = 'mended')
), sums AS (
    SELECT account, coalesce(sum(gain) FILTER (WHERE is_certain OR gain < 0), 0) AS low,
           coalesce(sum(gain) FILTER (WHERE is_certain OR gain > 0), 0) AS high
    FROM moves, LATERAL (VALUES (debit, -amount), (credit, amount)) AS side (account, gain)
    WHERE account < 0 GROUP BY account
)
SELECT account, greatest(least(low, 2e18), -2e18)::bigint, greatest(least(high, 2e18), -2e18)::bigint,
       (SELECT count(*) FROM recent) > $3
FROM sums
