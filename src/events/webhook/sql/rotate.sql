UPDATE lastro.webhooks AS hook
SET secret = $2, previous_secret = secret, previous_secret_expires_at = now() + $3 * interval '1 s'
WHERE id::text = $1 AND state <> 'deleted' RETURNING lastro.webhook_json(hook)
