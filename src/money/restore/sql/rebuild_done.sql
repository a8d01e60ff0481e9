WITH watched AS (UPDATE lastro.ledger_watch SET rebuilt_at = $1)
INSERT INTO lastro.actions (at, who, action, why)
VALUES (now(), 'database role ' || current_user, 'ledger.rebuild', 'lastro rebuild')
