-- Whoever resets a password can take the account, so both are listed among the operators' actions.
WITH revoked AS (
    UPDATE lastro.users SET
        epoch = epoch + 1,
        password_hash = CASE WHEN $2 IS NULL THEN password_hash END,
        reset_id = $2
    WHERE id = $1 RETURNING id
)
INSERT INTO lastro.actions (at, who, action, subject, why)
SELECT $3, $4, CASE WHEN $2 IS NULL THEN 'user.revoke_sessions' ELSE 'user.reset_password' END,
       id::text, $5
FROM revoked
