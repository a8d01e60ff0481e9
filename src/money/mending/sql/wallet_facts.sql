-- For the wallet $1 and its finding $2: an open finding that may be the cause; whether a pass has
-- looked for one since; and what its entries and its open holds add up to.
SELECT (SELECT min(number) FROM lastro.findings
        WHERE state = 'open' AND $1 IN (debit, credit)
            AND kind IN ('orphan_hold', 'unrecorded_transfer', 'missing_transfer')),
       (SELECT finished_at >= found_at FROM lastro.reconciliation, lastro.findings WHERE number = $2),
       (SELECT coalesce(sum(amount), 0)::bigint FROM lastro.entries WHERE wallet = $1),
       (SELECT coalesce(sum(legs[at + 3]), 0)::bigint
        FROM lastro.payments, generate_series(1, cardinality(legs), 4) AS at
        WHERE wallet = $1 AND NOT inbound AND legs[at + 1] = $1)
