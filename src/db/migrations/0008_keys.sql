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
