SELECT json_build_object('webhooks', coalesce(json_agg(lastro.webhook_json(hook) ORDER BY number), '[]'))
FROM lastro.webhooks AS hook WHERE state <> 'deleted'
