UPDATE lastro.users SET
    epoch = epoch + 1,
    password_hash = CASE WHEN $2::uuid IS NULL THEN password_hash END,
    reset_id = $2
WHERE id = $1
