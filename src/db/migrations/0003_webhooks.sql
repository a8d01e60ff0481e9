-- Webhooks. Each endpoint is a sink with a cursor of its own, so one that is slow holds back no
-- other. A delivery gets a row only when it has to wait while the cursor moves past it.
-- Whatever changes an endpoint's rows first locks its row in lastro.webhooks.

CREATE TABLE lastro.webhooks (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    sink text NOT NULL GENERATED ALWAYS AS ('webhook_' || translate(id::text, '-', '')) STORED,
    url text NOT NULL,
    shown_url text NOT NULL,  -- Without its user and password.
    event_types text[] NOT NULL,
    description text NOT NULL,
    secret bytea NOT NULL,
    previous_secret bytea,
    previous_secret_expires_at timestamptz,
    -- A deleted one stays, without its URL and secrets, until its other rows have been pruned.
    state text NOT NULL DEFAULT 'enabled' CHECK (state IN ('enabled', 'disabled', 'gone', 'deleted')),
    waiting bigint NOT NULL DEFAULT 0,  -- Its rows in webhook_waiting.
    created_at timestamptz NOT NULL DEFAULT now()
);

-- A replayed dead letter may have left the log, so it brings its own copy of the event, and a
-- negative position that puts it ahead of the rest of its key.
CREATE SEQUENCE lastro.webhook_letter_positions MINVALUE -9223372036854775807 MAXVALUE -1;

CREATE TABLE lastro.webhook_waiting (
    webhook bigint NOT NULL,
    position bigint NOT NULL,
    key text COLLATE "C" NOT NULL,
    attempts bigint NOT NULL DEFAULT 0,
    letter_event_id uuid,
    letter_type text,
    letter_payload text,
    PRIMARY KEY (webhook, position)
);
CREATE INDEX ON lastro.webhook_waiting (key, webhook, position);

-- The keys that have waiting rows. Their later events must wait too.
CREATE TABLE lastro.webhook_keys (
    webhook bigint NOT NULL,
    key text COLLATE "C" NOT NULL,
    failing boolean NOT NULL DEFAULT false,
    due_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (key, webhook)
);
-- Partial, so that no plan can take them for a way to find one key.
CREATE INDEX ON lastro.webhook_keys (webhook, due_at) WHERE failing;
CREATE INDEX ON lastro.webhook_keys (webhook, due_at) WHERE NOT failing;

CREATE TABLE lastro.webhook_attempts (
    webhook bigint NOT NULL,
    number bigint GENERATED ALWAYS AS IDENTITY,
    position bigint NOT NULL,
    ended_at timestamptz NOT NULL,
    event_id uuid NOT NULL,
    attempt integer NOT NULL,
    duration_ms integer NOT NULL,
    status smallint,
    event_type text NOT NULL,
    error text,  -- NULL if it was delivered.
    PRIMARY KEY (webhook, number)
);
-- Of a hash, which is smaller and quicker to insert than the id.
CREATE INDEX ON lastro.webhook_attempts (uuid_hash(event_id));
CREATE INDEX ON lastro.webhook_attempts (webhook, number) WHERE error IS NOT NULL;

CREATE FUNCTION lastro.webhook_time(moment timestamptz) RETURNS text LANGUAGE sql STABLE
RETURN to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"');

-- As the API shows it.
CREATE FUNCTION lastro.webhook_json(hook lastro.webhooks) RETURNS json LANGUAGE sql STABLE
RETURN json_build_object(
    'id', hook.id, 'url', hook.shown_url, 'event_types', hook.event_types,
    'description', hook.description, 'state', hook.state, 'sink', hook.sink, 'waiting', hook.waiting,
    'previous_secret_expires_at', CASE WHEN hook.previous_secret_expires_at > now()
                                       THEN lastro.webhook_time(hook.previous_secret_expires_at) END,
    'created_at', lastro.webhook_time(hook.created_at));

-- It starts at the end of the log. No row if there are `most` already.
CREATE FUNCTION lastro.webhook_create(url text, shown_url text, event_types text[], description text,
                                      enabled boolean, secret bytea, most bigint)
RETURNS SETOF json LANGUAGE plpgsql AS $$
DECLARE
    hook lastro.webhooks;
BEGIN
    PERFORM pg_advisory_xact_lock(1819505778, 3);
    IF (SELECT count(*) FROM lastro.webhooks WHERE state <> 'deleted') < most THEN
        INSERT INTO lastro.webhooks (url, shown_url, event_types, description, secret, state)
        VALUES (url, shown_url, event_types, description, secret,
                CASE WHEN enabled THEN 'enabled' ELSE 'disabled' END)
        RETURNING * INTO hook;
        INSERT INTO lastro.sinks (name, position)
        SELECT hook.sink, max(head) FROM lastro.sequencer_steps;
        RETURN NEXT lastro.webhook_json(hook);
    END IF;
END
$$;

-- The next events of the log. One that the endpoint does not take has no key, and one whose key
-- is waiting has no payload.
CREATE FUNCTION lastro.webhook_read(hook bigint, after bigint, most bigint)
RETURNS SETOF lastro.events LANGUAGE plpgsql STABLE SET enable_seqscan = off
SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan SET work_mem = '32MB' AS $$
DECLARE
    types text[];
    prefixes text[];
    any_waiting boolean;
BEGIN
    SELECT event_types, waiting > 0 INTO types, any_waiting FROM lastro.webhooks WHERE number = hook;
    prefixes := ARRAY(SELECT rtrim(type, '*') FROM unnest(types) AS type WHERE right(type, 1) = '*');
    RETURN QUERY
    SELECT position, created_at, id, type, CASE WHEN wanted THEN key END,
           CASE WHEN NOT wanted THEN NULL
                WHEN NOT any_waiting THEN payload
                WHEN (SELECT true FROM lastro.webhook_keys AS keys
                      WHERE webhook = hook AND keys.key = log.key COLLATE "C") IS NULL THEN payload END
    FROM lastro.read_events(after, most) AS log,
         LATERAL (SELECT type = ANY (types) OR type ^@ ANY (prefixes) AS wanted) AS choice;
END
$$;

-- The first waiting events of keys that are due and not `busy`, up to about 4 MiB. Those past
-- `through` are left out: an earlier event of their key may have yet to be read from the log.
CREATE FUNCTION lastro.webhook_due(hook bigint, retries boolean, busy text[], through bigint,
                                   most_per_key bigint, most bigint)
RETURNS TABLE (place bigint, created timestamptz, event_id uuid, event_type text, event_key text,
               body text, tries bigint)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_sort = off SET plan_cache_mode = force_custom_plan SET work_mem = '32MB' AS $$
DECLARE
    bytes bigint := 0;
BEGIN
    -- A deleted endpoint holds back no pruning, so its rows may have lost their events.
    IF NOT EXISTS (SELECT FROM lastro.webhooks WHERE number = hook AND state <> 'deleted') THEN
        RETURN;
    END IF;
    FOR place, created, event_id, event_type, event_key, body, tries IN
        SELECT first.position, log.created_at, coalesce(log.id, letter_event_id),
               coalesce(log.type, letter_type), keys.key, coalesce(log.payload, letter_payload), attempts
        FROM (
            SELECT key FROM lastro.webhook_keys
            WHERE webhook = hook AND failing = retries AND due_at <= now()
            AND key NOT IN (SELECT unnest(busy)) ORDER BY due_at
        ) AS keys CROSS JOIN LATERAL (
            SELECT * FROM lastro.webhook_waiting
            WHERE webhook = hook AND key = keys.key AND position <= through
            ORDER BY key, webhook, position LIMIT most_per_key
        ) AS first LEFT JOIN LATERAL (
            SELECT * FROM lastro.events WHERE position = first.position LIMIT 1
        ) AS log ON true
        LIMIT most
    LOOP
        RETURN NEXT;
        bytes := bytes + octet_length(body);
        EXIT WHEN bytes >= 4194304;
    END LOOP;
END
$$;

-- Adds waiting rows, removes those that are done with, and schedules those that failed.
CREATE FUNCTION lastro.webhook_settle(hook bigint, added bigint[], added_keys text[], done bigint[],
                                      failed bigint[], attempt_counts bigint[], delays_ms bigint[])
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
    growth bigint;
    moved text[];
    item record;
BEGIN
    INSERT INTO lastro.webhook_waiting (webhook, position, key)
    SELECT hook, unnest(added), unnest(added_keys) ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS growth = ROW_COUNT;
    INSERT INTO lastro.webhook_keys (webhook, key)
    SELECT DISTINCT hook, unnest(added_keys) ON CONFLICT DO NOTHING;

    WITH gone AS (
        DELETE FROM lastro.webhook_waiting WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM lastro.webhook_waiting WHERE webhook = hook AND position = place)
            FROM unnest(done) AS place
        ))
        RETURNING key
    )
    SELECT array_agg(DISTINCT key), growth - count(*) INTO moved, growth FROM gone;
    FOR item IN
        SELECT name, (SELECT attempts FROM lastro.webhook_waiting WHERE webhook = hook AND key = name
                      ORDER BY position LIMIT 1) AS attempts
        FROM unnest(moved::text[] COLLATE "C") AS name
    LOOP
        IF item.attempts IS NULL THEN
            DELETE FROM lastro.webhook_keys WHERE webhook = hook AND key = item.name;
        ELSE
            UPDATE lastro.webhook_keys SET failing = item.attempts > 0, due_at = now()
            WHERE webhook = hook AND key = item.name;
        END IF;
    END LOOP;

    FOR i IN 1 .. cardinality(failed) LOOP
        UPDATE lastro.webhook_waiting SET attempts = attempt_counts[i]
        WHERE webhook = hook AND position = failed[i] RETURNING key INTO item;
        UPDATE lastro.webhook_keys SET failing = true, due_at = now() + delays_ms[i] * interval '1 ms'
        WHERE webhook = hook AND key = item.key;
    END LOOP;
    UPDATE lastro.webhooks SET waiting = waiting + growth WHERE number = hook AND growth <> 0;
END
$$;

-- After webhook_settle(), in its transaction. False if a replay or a deletion has taken the cursor
-- away: what was settled is kept all the same.
CREATE FUNCTION lastro.webhook_advance(hook bigint, known_replays bigint, through bigint)
RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    kept boolean;
BEGIN
    UPDATE lastro.sinks
    SET position = CASE WHEN replays = known_replays THEN through ELSE position END,
        needed_from = (SELECT min(position) FROM lastro.webhook_waiting
                       WHERE webhook = hook AND position > 0)
    WHERE name = (SELECT sink FROM lastro.webhooks WHERE number = hook)
    RETURNING replays = known_replays INTO kept;
    RETURN coalesce(kept, false);
END
$$;

-- False if the endpoint has been deleted.
CREATE FUNCTION lastro.webhook_requeue(target text, event_id text, type text, event_key text,
                                       payload bytea) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    hook bigint;
BEGIN
    UPDATE lastro.webhooks SET waiting = waiting + 1 WHERE id::text = target AND state <> 'deleted'
    RETURNING number INTO hook;
    IF FOUND THEN
        INSERT INTO lastro.webhook_waiting
        VALUES (hook, nextval('lastro.webhook_letter_positions'), event_key, 0, event_id::uuid, type,
                convert_from(payload, 'UTF8'));
        INSERT INTO lastro.webhook_keys VALUES (hook, event_key) ON CONFLICT DO NOTHING;
    END IF;
    RETURN hook IS NOT NULL;
END
$$;

-- Deletes about `most` rows: old attempts, and what deleted endpoints have left. True if there may
-- be more.
CREATE FUNCTION lastro.webhook_prune(retention interval, most bigint) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    hook record;
    deleted bigint;
BEGIN
    UPDATE lastro.webhooks SET previous_secret = NULL, previous_secret_expires_at = NULL
    WHERE previous_secret_expires_at <= now();
    FOR hook IN
        SELECT number, state, CASE state WHEN 'deleted' THEN 'infinity' ELSE now() - retention END AS cutoff
        FROM lastro.webhooks ORDER BY random()
    LOOP
        IF (SELECT ended_at FROM lastro.webhook_attempts WHERE webhook = hook.number
            ORDER BY number LIMIT 1) <= hook.cutoff THEN
            DELETE FROM lastro.webhook_attempts WHERE ended_at <= hook.cutoff AND ctid = ANY (ARRAY(
                SELECT ctid FROM lastro.webhook_attempts WHERE webhook = hook.number
                ORDER BY number LIMIT most));
            GET DIAGNOSTICS deleted = ROW_COUNT;
            most := most - deleted;
        END IF;
        IF hook.state = 'deleted' THEN
            WITH gone AS (
                DELETE FROM lastro.webhook_waiting WHERE ctid = ANY (ARRAY(
                    SELECT ctid FROM lastro.webhook_waiting WHERE webhook = hook.number LIMIT most))
                RETURNING key
            ), keys AS (
                DELETE FROM lastro.webhook_keys
                WHERE webhook = hook.number AND key = ANY (ARRAY(SELECT DISTINCT key FROM gone))
            )
            SELECT most - count(*) INTO most FROM gone;
            DELETE FROM lastro.webhooks WHERE number = hook.number AND most > 0;
        END IF;
        EXIT WHEN most = 0;
    END LOOP;
    RETURN most = 0;
END
$$;
