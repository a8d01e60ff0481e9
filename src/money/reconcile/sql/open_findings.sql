-- Those after the number $1, of the rail alone if $2. The last column says whether a payment that the
-- rail settled has been released since it was found, which left its wallet money to withhold.
SELECT *, kind = 'missed_settlement' AND credit > 0 AND amount < 0 AND withheld = 0
          AND (SELECT state = 'failed' FROM lastro.payments WHERE id = subject) IS TRUE
FROM lastro.shown_findings
WHERE state = 'open' AND number > $1 AND (NOT $2 OR kind LIKE '%settle%') ORDER BY number LIMIT $3
