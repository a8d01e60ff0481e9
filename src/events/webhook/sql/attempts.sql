-- A page of an endpoint's delivery log, newest first. No row if there is no such endpoint.
SELECT (
    SELECT json_build_object(
        'deliveries', coalesce(json_agg(json_build_object(
            'event_id', event_id, 'event_type', event_type,
            'position', CASE WHEN position > 0 THEN position END, 'attempt', attempt,
            'outcome', CASE WHEN error IS NULL THEN 'delivered' ELSE 'failed' END, 'status', status,
            'error', error, 'duration_ms', duration_ms, 'ended_at', lastro.webhook_time(ended_at)
        ) ORDER BY number DESC), '[]'),
        'next', CASE WHEN count(*) = $5 THEN min(number) END)
    FROM (
        SELECT * FROM lastro.webhook_attempts
        WHERE webhook = hook.number AND number < $2 AND ($3 IS NULL OR uuid_hash(event_id) = uuid_hash($3) AND event_id = $3)
        AND ($4 IS NULL OR $4 = 'failed' AND error IS NOT NULL OR $4 = 'delivered' AND error IS NULL)
        ORDER BY number DESC LIMIT $5
    ) AS page
)
FROM lastro.webhooks AS hook WHERE id::text = $1 AND state <> 'deleted'
