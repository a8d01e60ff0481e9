SELECT json_strip_nulls(json_build_object(
           'started', started, 'finished', finished, 'phase', phase,
           'checked', json_build_object('wallets', wallets, 'busy_wallets', busy_wallets,
                                        'transfers', transfers, 'postings', postings),
           'open_findings', (SELECT coalesce(json_object_agg(kind, count ORDER BY kind), '{}') FROM (
               SELECT kind, count(*) FROM lastro.findings WHERE state = 'open' GROUP BY 1) AS kinds))),
       started_at, finished_at
FROM lastro.reconciliation
