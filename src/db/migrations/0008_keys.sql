-- Pix keys, our own BR Codes, and Banco Central's lists of participants.

INSERT INTO lastro.reserved_event_prefixes VALUES ('key_lookup.');

-- Questions about a key or a dynamic code that were asked ahead of any payment.
CREATE TABLE lastro.key_lookups (
    id uuid PRIMARY KEY,
    key uuid,  -- As in payments, like the next.
    digest uuid NOT NULL,
    wallet_id uuid NOT NULL,
    amount bigint NOT NULL,  -- What the code fixes, or 0.
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,  -- The wait for an answer or, once it has resolved, its use.
    resolved_at timestamptz,
    reason text,  -- Why the answer was no use.
    end_to_end_id text,
    details text NOT NULL  -- A JSON object: the initiation, and then the creditor.
);
CREATE UNIQUE INDEX key_lookups_by_key ON lastro.key_lookups (key) WHERE key IS NOT NULL;

CREATE INDEX key_lookups_by_expiry ON lastro.key_lookups (expires_at);

CREATE FUNCTION lastro.prune_key_lookups(expired_by timestamptz) RETURNS void
LANGUAGE sql SET enable_seqscan = off SET jit = off AS $$
    DELETE FROM lastro.key_lookups WHERE id = ANY (ARRAY(
        SELECT id FROM lastro.key_lookups WHERE expires_at < expired_by
        ORDER BY expires_at LIMIT 5000 FOR UPDATE SKIP LOCKED))
$$;

CREATE FUNCTION lastro.save_key_lookup(uuid, uuid, uuid, uuid, bigint, timestamptz, timestamptz,
                                       timestamptz, text, text, text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO lastro.key_lookups VALUES ($1, $2, $3, $4, $5, $6, $7, nullif($8, 'epoch'), $9, $10, $11)
    ON CONFLICT (id) DO UPDATE
    SET amount = $5, expires_at = $7, resolved_at = excluded.resolved_at, reason = $9,
        end_to_end_id = $10, details = $11;
END
$$;

CREATE FUNCTION lastro.find_used_rail_ids(rail_ids text[])
RETURNS SETOF text LANGUAGE plpgsql
SET enable_seqscan = off SET enable_indexscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT rail_id FROM lastro.payments WHERE NOT inbound AND rail_id = ANY (rail_ids);
END
$$;

-- The key that a wallet's codes carry, unless a request gives another.
CREATE TABLE lastro.wallet_keys (
    wallet_id uuid PRIMARY KEY,
    pix_key text COLLATE "C" NOT NULL UNIQUE
);

-- The static codes that were made for wallets. Never changed.
CREATE TABLE lastro.brcodes (
    id uuid PRIMARY KEY,
    digest uuid NOT NULL,
    wallet_id uuid NOT NULL,
    amount bigint NOT NULL,  -- 0 if the payer chooses.
    created_at timestamptz NOT NULL,
    pix_key text NOT NULL,
    txid text COLLATE "C" NOT NULL,
    payload text NOT NULL,
    key uuid UNIQUE,  -- As in payments.
    UNIQUE (wallet_id, txid)
);

-- Each code that one of these pairs names, with the pair's place, from 1.
CREATE FUNCTION lastro.find_brcodes(wallet_ids uuid[], txids text[])
RETURNS TABLE (place bigint, code uuid) LANGUAGE plpgsql SET enable_seqscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT given.number, brcodes.id
    FROM unnest(wallet_ids, txids) WITH ORDINALITY AS given (wallet_id, txid, number)
    JOIN lastro.brcodes USING (wallet_id, txid);
END
$$;

-- Banco Central's lists, "pix" and "str".
CREATE TABLE lastro.participant_lists (
    list text PRIMARY KEY,
    imported_at timestamptz NOT NULL,
    ispbs text NOT NULL  -- Those of its rows below, in order and run together, to be read at once.
);
ALTER TABLE lastro.participant_lists ALTER ispbs SET STORAGE EXTERNAL;

CREATE FUNCTION lastro.listed_ispbs(OUT pix text, OUT str text) LANGUAGE plpgsql STABLE AS $$
BEGIN
    SELECT (SELECT ispbs FROM lastro.participant_lists WHERE list = 'pix'),
           (SELECT ispbs FROM lastro.participant_lists WHERE list = 'str') INTO pix, str;
END
$$;

CREATE TABLE lastro.listed_participants (
    list text,
    ispb text COLLATE "C",
    name text NOT NULL,
    compe text,
    access text,  -- To SPI: "direct" or "indirect".
    plain_name text COLLATE "C" NOT NULL,  -- Without accents, for searching.
    PRIMARY KEY (list, ispb)
);

-- Replaces a list, unless this is only a rehearsal, and says how the new one differs.
CREATE FUNCTION lastro.import_participants(
    which text, imported timestamptz, rehearses boolean, new_ispbs text[], names text[],
    compes text[], accesses text[], plain_names text[],
    OUT added bigint, OUT removed bigint, OUT changed bigint
) LANGUAGE plpgsql SET enable_nestloop = off AS $$
BEGIN
    LOCK lastro.listed_participants IN EXCLUSIVE MODE;  -- Against another import. Readers go on.
    SELECT count(*) FILTER (WHERE kept.ispb IS NULL), count(*) FILTER (WHERE given.ispb IS NULL),
           count(*) FILTER (WHERE kept.ispb = given.ispb AND (kept.name, kept.compe, kept.access)
                                  IS DISTINCT FROM (given.name, given.compe, given.access))
    INTO added, removed, changed
    FROM unnest(new_ispbs, names, compes, accesses) AS given (ispb, name, compe, access)
    FULL JOIN (SELECT * FROM lastro.listed_participants WHERE list = which) AS kept
        ON kept.ispb = given.ispb;
    IF NOT rehearses THEN
        DELETE FROM lastro.listed_participants WHERE list = which;
        INSERT INTO lastro.listed_participants
        SELECT which, * FROM unnest(new_ispbs, names, compes, accesses, plain_names);
        INSERT INTO lastro.participant_lists VALUES (which, imported, array_to_string(new_ispbs, ''))
        ON CONFLICT (list) DO UPDATE SET imported_at = imported, ispbs = excluded.ispbs;
    END IF;
END
$$;
