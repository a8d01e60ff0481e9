-- Whether another principal has asked for the verdict $2 since $5, and whether the rail's
-- statement forbids it. If neither, this proposal replaces any other, unless $3 is NULL.
WITH facts AS (
    SELECT EXISTS (SELECT FROM lastro.proposals
                   WHERE payment = $1 AND verdict = $2 AND who <> $3 AND at > $5) AS is_seconded,
           $2 = 'failed' AND EXISTS (
               SELECT FROM lastro.statement_lines JOIN lastro.statement_uploads ON id = upload
               WHERE payment = $1 AND counts) AS is_forbidden
), proposed AS (
    INSERT INTO lastro.proposals SELECT $1, $2, $3, $4 FROM facts
    WHERE NOT (is_seconded OR is_forbidden) AND $3 IS NOT NULL
    ON CONFLICT (payment) DO UPDATE SET verdict = $2, who = $3, at = $4
)
SELECT * FROM facts
