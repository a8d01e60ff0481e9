-- The wallet's payments that will ask for its money, and have reserved none yet.
SELECT FROM lastro.payments WHERE wallet = $1 AND state = 'scheduled' AND NOT inbound
UNION ALL
SELECT FROM lastro.payments WHERE wallet = $1 AND state = 'resolving' AND NOT inbound AND due_at IS NOT NULL
LIMIT 1
