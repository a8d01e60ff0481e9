SELECT count(*), (extract(epoch FROM clock_timestamp() - min(created_at)) * 1000)::bigint
FROM lastro.dead_letters WHERE state = 'open'
