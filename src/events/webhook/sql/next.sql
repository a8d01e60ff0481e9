-- Milliseconds until the next retry that is not due yet, or NULL.
SELECT ceil(extract(epoch FROM min(due_at) - now()) * 1000)::bigint
FROM lastro.webhook_keys WHERE webhook = $1 AND failing AND due_at > now()
