WITH gone AS (
    UPDATE lastro.webhooks
    SET state = 'deleted', url = '', shown_url = '', secret = '', previous_secret = NULL, waiting = 0
    WHERE id::text = $1 AND state <> 'deleted' RETURNING id, sink
)
DELETE FROM lastro.sinks USING gone WHERE name = sink
RETURNING json_build_object('id', id, 'state', 'deleted')
