INSERT INTO lastro.webhook_attempts
    (webhook, position, ended_at, event_id, attempt, duration_ms, status, event_type, error)
SELECT $1, unnest($2), 'epoch'::timestamptz + unnest($3) * interval '1 ms', unnest($4), unnest($5),
       unnest($6), nullif(unnest($7), 0), unnest($8), unnest($9)
WHERE EXISTS (SELECT FROM lastro.webhooks WHERE number = $1)
