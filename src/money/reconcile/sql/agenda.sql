-- The pass that is wanted and the one that has finished; whether one is due after resting $1 ms; an
-- upload to match; one whose lines are of no more use; and since when it has rested.
SELECT wanted, finished, $1 > 0 AND now() >= rested_since + $1 * interval '1 millisecond',
       (SELECT id FROM lastro.statement_uploads WHERE state = 'matching' ORDER BY id LIMIT 1),
       (SELECT id FROM lastro.statement_uploads
        WHERE has_lines AND NOT counts AND state <> 'matching'
            AND (state <> 'receiving' OR created_at < now() - interval '1 day') LIMIT 1),
       rested_since
FROM lastro.reconciliation
