SELECT json_build_object(
    'users', coalesce(json_agg(lastro.user_json(page.u) ORDER BY page.id), '[]'),
    'next_after', CASE WHEN count(*) = $4 THEN max(page.id::text COLLATE "C") END
) FROM (
    SELECT id, u FROM lastro.users u
    WHERE ($1::text IS NULL OR email = $1) AND ($2::uuid IS NULL OR wallet_id = $2)
      AND ($3::uuid IS NULL OR id > $3)
    ORDER BY id LIMIT $4
) page
