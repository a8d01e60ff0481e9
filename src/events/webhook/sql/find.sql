SELECT lastro.webhook_json(hook) FROM lastro.webhooks AS hook WHERE id::text = $1 AND state <> 'deleted'
