-- NULL leaves a field as it is.
UPDATE lastro.webhooks AS hook
SET url = coalesce($2, url), shown_url = coalesce($3, shown_url),
    event_types = coalesce(nullif($4, '{}'), event_types), description = coalesce($5, description),
    state = coalesce($6, state)
WHERE id::text = $1 AND state <> 'deleted' RETURNING lastro.webhook_json(hook)
