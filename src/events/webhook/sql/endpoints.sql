SELECT number, id::text, url, secret, previous_secret,
       (extract(epoch FROM previous_secret_expires_at - now()) * 1000)::bigint,
       waiting, position, replays
FROM lastro.webhooks JOIN lastro.sinks ON name = sink WHERE state = 'enabled' ORDER BY number
