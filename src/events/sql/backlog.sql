SELECT sink, events, (extract(epoch FROM clock_timestamp() - oldest) * 1000)::bigint,
       EXISTS (SELECT FROM lastro.leases WHERE holder <> $1 AND expires_at > now())
FROM lastro.event_backlog()
