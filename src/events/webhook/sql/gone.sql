-- Disables an endpoint that answered 410, unless its URL has changed since, and announces it.
WITH gone AS (
    UPDATE lastro.webhooks SET state = 'gone' WHERE number = $1 AND url = $2 AND state = 'enabled'
    RETURNING id
)
INSERT INTO lastro.outbox (type, key, payload)
SELECT 'webhook.disabled', id::text,
       json_build_object('event', 'webhook.disabled', 'id', id, 'reason', 'gone')::text
FROM gone
