-- A row for each session in $1, in order, which is NULL if it has ended.
SELECT person.* FROM unnest($1::uuid[]) WITH ORDINALITY asked (id, place)
LEFT JOIN LATERAL (
    SELECT u.id, u.wallet_id, u.email, u.name, u.tax_id,
           (SELECT verified FROM lastro.wallets WHERE id = u.wallet_id)
    FROM lastro.sessions s JOIN lastro.users u ON u.id = s.user_id AND u.epoch = s.epoch
    WHERE s.id = asked.id LIMIT 1
) person ON true
ORDER BY asked.place
