-- Dead letters and the inbox.

-- Messages that the inbox could not apply, and deliveries that a sink gave up on. Never pruned.
CREATE TABLE lastro.dead_letters (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,  -- For paging.
    id uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    source text NOT NULL,
    target text,  -- Within the source, such as a webhook endpoint.
    event_id text,
    event_type text,
    event_key text,
    reason text NOT NULL,
    detail text NOT NULL,
    attempts bigint NOT NULL,
    payload bytea NOT NULL,
    fingerprint bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    state text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'replayed', 'discarded')),
    closed_at timestamptz CHECK ((closed_at IS NULL) = (state = 'open')),
    closed_by text CHECK ((closed_by IS NULL) = (state = 'open')),
    note text
);
CREATE UNIQUE INDEX dead_letters_open ON lastro.dead_letters (fingerprint) WHERE state = 'open';
CREATE INDEX dead_letters_by_source ON lastro.dead_letters (source, number);
CREATE INDEX dead_letters_by_reason ON lastro.dead_letters (reason, number);
CREATE INDEX dead_letters_by_type ON lastro.dead_letters (event_type, number);
CREATE INDEX dead_letters_by_state ON lastro.dead_letters (state, number);

-- One row for each input, in order. A letter that is already open only takes the latest reason.
-- A new one is announced, unless it is the death of such an announcement: that would never end.
-- Letters are numbered in the order given, which a replay follows, but inserted in the order of
-- their fingerprints, so that two batches cannot wait for each other.
CREATE FUNCTION lastro.store_dead_letters(
    sources text[], targets text[], event_ids text[], event_types text[], event_keys text[],
    reasons text[], details text[], attempt_counts bigint[], payloads bytea[]
) RETURNS TABLE (id text, is_new boolean, source text, reason text, detail text)
LANGUAGE sql AS $$
    WITH given AS (
        SELECT *, gen_random_uuid() AS fresh_id, nextval('lastro.dead_letters_number_seq') AS number,
               sha256(convert_to(json_build_array(source, target, event_id)::text, 'UTF8') || payload)
                   AS fingerprint
        FROM unnest(sources, targets, event_ids, event_types, event_keys, reasons, details,
                    attempt_counts, payloads) WITH ORDINALITY
            AS given (source, target, event_id, event_type, event_key, reason, detail, attempts,
                      payload, place)
    ), stored AS (
        INSERT INTO lastro.dead_letters AS old (number, id, source, target, event_id, event_type,
                                                event_key, reason, detail, attempts, payload, fingerprint)
        OVERRIDING SYSTEM VALUE
        SELECT DISTINCT ON (fingerprint) number, fresh_id, source, target, event_id, event_type,
                                         event_key, reason, detail, attempts, payload, fingerprint
        FROM given ORDER BY fingerprint, place
        ON CONFLICT (fingerprint) WHERE state = 'open' DO UPDATE
        SET reason = excluded.reason, detail = excluded.detail,
            attempts = greatest(old.attempts, excluded.attempts)
        RETURNING old.id, old.fingerprint
    ), announced AS (
        INSERT INTO lastro.outbox (type, key, payload)
        SELECT 'dead_letter.created', fresh_id::text, json_build_object(
            'event', 'dead_letter.created', 'id', fresh_id, 'source', source, 'target', target,
            'event_id', event_id, 'event_type', event_type, 'event_key', event_key,
            'reason', reason, 'detail', detail, 'attempts', attempts)::text
        FROM given JOIN stored ON stored.id = fresh_id
        WHERE event_type IS DISTINCT FROM 'dead_letter.created'
        ORDER BY place
    )
    SELECT stored.id::text, stored.id = fresh_id, source, reason, detail
    FROM given JOIN stored USING (fingerprint) ORDER BY place
$$;

-- A letter as the API shows it, without its payload.
CREATE FUNCTION lastro.describe_dead_letter(letter lastro.dead_letters) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'id', letter.id, 'state', letter.state, 'source', letter.source, 'target', letter.target,
        'event_id', letter.event_id, 'event_type', letter.event_type, 'event_key', letter.event_key,
        'reason', letter.reason, 'detail', letter.detail, 'attempts', letter.attempts,
        'payload_bytes', octet_length(letter.payload),
        'created_at', to_char(letter.created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'),
        'closed_at', to_char(letter.closed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'),
        'closed_by', letter.closed_by, 'note', letter.note)
$$;

-- One row for each message that the inbox has applied, committed with its effect and kept for ever.
CREATE TABLE lastro.inbox_receipts (
    id text COLLATE "C",
    event text COLLATE "C",
    digest bytea NOT NULL,  -- A version byte, then a hash of the content.
    received_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (id, event)
);

-- Takes a receipt for each id, and returns those that already had one. Callers give the ids sorted,
-- so that two batches cannot wait for each other.
CREATE FUNCTION lastro.claim_inbox(kind text, ids text[], digests bytea[])
RETURNS TABLE (place bigint, is_same boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    claimed text[];
BEGIN
    WITH taken AS (
        INSERT INTO lastro.inbox_receipts (id, event, digest) SELECT unnest(ids), kind, unnest(digests)
        ON CONFLICT DO NOTHING RETURNING id
    )
    SELECT coalesce(array_agg(id), '{}') INTO claimed FROM taken;
    -- A statement of its own, to see the receipts whose commit the insert waited for.
    IF cardinality(claimed) < cardinality(ids) THEN
        RETURN QUERY
        SELECT given.place - 1, given.digest = (SELECT digest FROM lastro.inbox_receipts
                                                WHERE id = given.id AND event = kind)
        FROM unnest(ids, digests) WITH ORDINALITY AS given (id, digest, place)
        WHERE given.id NOT IN (SELECT unnest(claimed));
    END IF;
END
$$;

-- How often a message, by the SHA-256 of its bytes, has met an error that the catalogue lacks.
CREATE TABLE lastro.inbox_attempts (
    fingerprint bytea PRIMARY KEY,
    attempts bigint NOT NULL,
    charged_at timestamptz NOT NULL
);
CREATE INDEX inbox_attempts_by_age ON lastro.inbox_attempts (charged_at);
