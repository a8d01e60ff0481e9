SELECT count(*), coalesce(max(serial), 0), count(*) FILTER (WHERE settled < reserved),
       (SELECT count(*) FROM lastro.postings),
       (SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'lastro recovery')
FROM lastro.wallets
