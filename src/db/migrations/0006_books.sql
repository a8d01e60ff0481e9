-- Finding wallets, their statements, and the books: checkpoints and closed days.

-- A name without case or accents, the same in every locale.
CREATE FUNCTION lastro.fold(name text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT lower(translate(btrim(name), 'áàâãäéèêëíìîïóòôõöúùûüçñÁÀÂÃÄÉÈÊËÍÌÎÏÓÒÔÕÖÚÙÛÜÇÑ',
                           'aaaaaeeeeiiiiooooouuuucnaaaaaeeeeiiiiooooouuuucn') COLLATE "C")
$$;

-- A payment changes none of these columns, so it touches none of these indexes.
CREATE INDEX wallets_by_name ON lastro.wallets ((lastro.fold(name) COLLATE "C"), serial);
CREATE INDEX wallets_by_tax_id ON lastro.wallets (tax_id, serial);
CREATE INDEX wallets_not_active ON lastro.wallets (state, serial) WHERE state <> 'active';
CREATE INDEX wallets_not_verified ON lastro.wallets (serial) WHERE NOT verified;

-- NULL, and -1 for `verified`, match any. The planner inlines it.
CREATE FUNCTION lastro.wallets_matching(text, bigint, text, uuid)
RETURNS SETOF lastro.wallets LANGUAGE sql STABLE AS $$
    SELECT * FROM lastro.wallets
    WHERE ($1 IS NULL OR state = $1) AND ($2 < 0 OR verified = ($2 = 1))
      AND ($3 IS NULL OR tax_id = $3) AND ($4 IS NULL OR account = $4)
$$;

-- OFFSET 0 keeps it a look-up for each line, whatever the statistics say.
CREATE VIEW lastro.shown_entries AS
SELECT booked_at, place, code, amount, balance, payment, kind, rail_id, details, wallet
FROM lastro.entries
LEFT JOIN LATERAL (SELECT kind, rail_id, details FROM lastro.payments WHERE id = payment OFFSET 0)
    AS its ON true;

CREATE FUNCTION lastro.balance_before(serial bigint, instant timestamptz)
RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT balance FROM lastro.entries WHERE wallet = serial AND booked_at < instant
                     ORDER BY booked_at DESC, place DESC LIMIT 1), 0)
$$;

-- For a payment's timeline. These are the keys that are payments' ids, which come roughly in order.
CREATE INDEX events_of_payments ON lastro.events (key COLLATE "C")
WHERE key COLLATE "C" BETWEEN '00001a57-' AND '00001a57.';
