-- One statement, so one snapshot. With $2 it starts from nothing instead of the checkpoint.
WITH audited AS (
    SELECT serial, settled, version, in_flight, coalesce(until, 'epoch') AS until,
           coalesce(balance, 0) AS balance, CASE WHEN $2 THEN 0 ELSE coalesce(balance, 0) END AS base
    FROM lastro.wallets LEFT JOIN lastro.wallet_checkpoints ON wallet = serial WHERE id = $1
)
SELECT settled, version, in_flight, until, balance, (base + total)::bigint, (base + before)::bigint,
       count, broken
FROM audited, LATERAL (
    SELECT coalesce(sum(amount), 0) AS total, count(*),
           coalesce(sum(amount) FILTER (WHERE booked_at < until), 0) AS before,
           count(*) FILTER (WHERE entry.balance <> base + running) AS broken
    FROM (SELECT booked_at, amount, entries.balance,
                 sum(amount) OVER (ORDER BY booked_at, place) AS running
          FROM lastro.entries
          WHERE wallet = serial AND booked_at >= CASE WHEN $2 THEN 'epoch' ELSE until END) AS entry
) AS sums
