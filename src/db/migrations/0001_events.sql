-- Writers insert into the outbox. One sequencer at a time moves committed rows to the event log,
-- giving them gapless positions. Sinks keep cursors over the log.

CREATE SEQUENCE lastro.outbox_numbers;

CREATE TABLE lastro.outbox (
    -- The transaction takes its id before its number, which sequence_events() relies on.
    number bigint PRIMARY KEY DEFAULT
        CASE WHEN pg_current_xact_id() IS NOT NULL THEN nextval('lastro.outbox_numbers') END,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    type text NOT NULL,
    key text NOT NULL,
    payload text NOT NULL
) WITH (
    -- Truncating an emptied table would lock its writers out.
    vacuum_truncate = false,
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 50000
);

CREATE TABLE lastro.events (
    position bigint PRIMARY KEY,
    created_at timestamptz NOT NULL,
    id uuid NOT NULL,
    type text NOT NULL,
    key text NOT NULL,
    payload text NOT NULL
);

-- The newest row is the sequencer's state. It inserts rather than updates because, while any
-- transaction stays open, every old version of an updated row must be walked past.
CREATE TABLE lastro.sequencer_steps (
    head bigint PRIMARY KEY,         -- The last position given.
    unseen int8multirange NOT NULL,  -- Outbox numbers that may yet turn up. Only these are scanned.
    -- When every transaction up to this one has ended, numbers up to this one are final.
    settling_transaction xid8,
    settling_number bigint
);
INSERT INTO lastro.sequencer_steps (head, unseen) VALUES (0, '{[1,9223372036854775807)}');

CREATE TABLE lastro.event_retention (pruned_through bigint PRIMARY KEY);
INSERT INTO lastro.event_retention VALUES (0);

CREATE TABLE lastro.sinks (
    name text PRIMARY KEY,
    position bigint NOT NULL,  -- It has dealt with every event through this one,
    needed_from bigint,        -- but may read again from this one on.
    replays bigint NOT NULL DEFAULT 0,
    replay_through bigint NOT NULL DEFAULT 0
);

CREATE TABLE lastro.leases (
    name text PRIMARY KEY,
    holder uuid NOT NULL,
    fence bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    server_started_at timestamptz NOT NULL DEFAULT pg_postmaster_start_time()
);

-- Rows that exist to be locked: unlike advisory locks, any number of them can be held. A row that
-- is not locked may be deleted at any time.
CREATE UNLOGGED TABLE lastro.event_key_locks (key_hash bigint PRIMARY KEY);

-- Event types that start with one of these are lastro's own.
CREATE TABLE lastro.reserved_event_prefixes (prefix text PRIMARY KEY);
INSERT INTO lastro.reserved_event_prefixes VALUES
    ('lastro.'), ('dead_letter.'), ('webhook.'), ('rail.'), ('wallet.'), ('payment.'), ('pix.'),
    ('ted.'), ('payment_request'), ('transfer_request');

-- For other applications. The payload is text, json or jsonb.
CREATE FUNCTION lastro.append_event(type text, key text, payload anycompatible) RETURNS uuid
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- A cast could be the caller's own function, and would run with lastro's rights.
    body text := concat(payload);
    event_id uuid := gen_random_uuid();
BEGIN
    IF type IS NULL OR octet_length(type) > 128
        OR type COLLATE "C" !~ '^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'an event type is up to 128 letters, digits, '
            '_ and -, in parts joined by dots, such as order.shipped';
    ELSIF EXISTS (SELECT FROM lastro.reserved_event_prefixes
                  WHERE starts_with(lower(type COLLATE "C"), prefix)) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('the event type %s is reserved for lastro', type),
            HINT = 'See lastro.reserved_event_prefixes.';
    ELSIF key IS NULL OR octet_length(key) NOT BETWEEN 1 AND 256
        OR key COLLATE "C" ~ '[\x01-\x1f\x7f]|^ | $' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'an event key is 1 to 256 bytes, with no '
            'control characters and no space at either end';
    ELSIF payload IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'an event payload is JSON, and cannot be NULL';
    ELSIF octet_length(body) > 262144 THEN
        RAISE program_limit_exceeded USING MESSAGE = format(
            'the event payload has %s bytes, and the limit is 262144', octet_length(body));
    END IF;
    body := body::json::text;

    -- Held until commit, so that a key's events are numbered in the order that they commit.
    INSERT INTO lastro.event_key_locks VALUES (hashtextextended(key COLLATE "C", 0))
    ON CONFLICT (key_hash) DO UPDATE SET key_hash = NULL WHERE false;

    INSERT INTO lastro.outbox (id, type, key, payload) VALUES (event_id, type, key, body);
    NOTIFY lastro_events;
    RETURN event_id;
END
$$;
REVOKE ALL ON FUNCTION lastro.append_event FROM PUBLIC;

-- For lastro itself, which checks its events as it builds them and wakes the relay in process.
CREATE FUNCTION lastro.append_own_events(types text[], keys text[], payloads text[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO lastro.outbox (type, key, payload) SELECT unnest(types), unnest(keys), unnest(payloads);
END
$$;

-- The committed outbox rows with the lowest numbers. Planner statistics mean little for a table
-- that swings between empty and huge, so the functions that call this pin their plans.
CREATE FUNCTION lastro.outbox_front(unseen int8multirange, most bigint)
RETURNS TABLE (number bigint, created_at timestamptz, size integer)
LANGUAGE sql STABLE AS $$
    SELECT found.*
    FROM unnest(unseen) AS span, LATERAL (
        SELECT number, created_at, octet_length(payload) FROM lastro.outbox
        WHERE number >= lower(span) AND number < upper(span) ORDER BY number LIMIT most
    ) AS found
    ORDER BY number LIMIT most
$$;

-- Moves up to `most` events, or 4 MiB, to the log. It must be alone in its transaction.
CREATE FUNCTION lastro.sequence_events(most bigint, OUT head bigint, OUT moved bigint, OUT more boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan SET work_mem = '32MB' AS $$
DECLARE
    step lastro.sequencer_steps;
    highest_seen bigint;
    oldest_running xid8;
    taken int8multirange;
    bytes bigint;
    run int8range;
BEGIN
    PERFORM pg_advisory_xact_lock(1819505778, 2);
    SELECT * INTO step FROM lastro.sequencer_steps AS steps ORDER BY steps.head DESC LIMIT 1;
    head := step.head;
    SELECT max(lower(span)) - 1 INTO highest_seen FROM unnest(step.unseen) AS span;
    IF highest_seen > (SELECT last_value FROM lastro.outbox_numbers) THEN
        -- The tables were copied without their sequence, as logical replication does.
        step := ROW(head, '{[1,9223372036854775807)}'::int8multirange, NULL, NULL);
        highest_seen := 0;
    END IF;
    oldest_running := pg_snapshot_xmin(pg_current_snapshot());

    LOOP
        -- One snapshot for all ranges: whoever sees an event sees the earlier ones of its key.
        SELECT count(*), sum(size), range_agg(int8range(number, number + 1)) INTO moved, bytes, taken
        FROM lastro.outbox_front(step.unseen, most);
        EXIT WHEN moved <= 1 OR bytes <= 4194304;
        most := least(moved / 2, moved * 4194304 / bytes + 1);
    END LOOP;
    more := moved = most;
    IF moved = 0 THEN
        RETURN;
    END IF;

    FOR run IN SELECT unnest(taken) LOOP
        WITH gone AS (
            DELETE FROM lastro.outbox WHERE number >= lower(run) AND number < upper(run) RETURNING *
        )
        INSERT INTO lastro.events
        SELECT number + (head + 1 - lower(run)), created_at, id, type, key, payload FROM gone;
        head := head + upper(run) - lower(run);
    END LOOP;
    step.unseen := step.unseen - taken;

    -- Forgets the numbers of transactions that rolled back.
    IF oldest_running > step.settling_transaction AND upper(taken) > step.settling_number THEN
        step.unseen := step.unseen - int8multirange(int8range(0, step.settling_number, '[]'));
        step.settling_transaction := NULL;
    END IF;
    -- One from the future belongs to the cluster that this database was dumped from.
    IF step.settling_transaction IS NULL OR step.settling_transaction > pg_current_xact_id() THEN
        step.settling_transaction := pg_current_xact_id();
        step.settling_number := highest_seen;
    END IF;
    INSERT INTO lastro.sequencer_steps
    VALUES (head, step.unseen, step.settling_transaction, step.settling_number);
END
$$;

-- How many of the `most` events after a position fit in 4 MiB. The first always does.
CREATE FUNCTION lastro.events_that_fit(after bigint, most bigint) RETURNS bigint
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    bytes bigint;
BEGIN
    LOOP
        SELECT count(*), sum(octet_length(payload)) INTO most, bytes
        FROM (SELECT payload FROM lastro.events WHERE position > after ORDER BY position LIMIT most) AS front;
        EXIT WHEN most <= 1 OR bytes <= 4194304;
        most := least(most / 2, most * 4194304 / bytes + 1);
    END LOOP;
    RETURN most;
END
$$;

-- In plain SQL, so that rows go straight from the table to the caller.
CREATE FUNCTION lastro.read_events(after bigint, most bigint) RETURNS SETOF lastro.events
LANGUAGE sql STABLE AS $$
    SELECT * FROM lastro.events WHERE position > after
    ORDER BY position LIMIT (SELECT lastro.events_that_fit(after, most))
$$;

-- Deletes up to `most` of the oldest events, stopping at the first that is too young or that some
-- sink needs. With no sink at all, nothing has been delivered and nothing is deleted.
CREATE FUNCTION lastro.prune_events(retention interval, most bigint) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    pruned bigint;
    through bigint;
BEGIN
    -- Also taken by whatever moves a cursor back or adds one.
    IF NOT pg_try_advisory_xact_lock(1819505778, 3) THEN
        RETURN 0;
    END IF;
    SELECT pruned_through INTO pruned FROM lastro.event_retention;
    SELECT least(coalesce(min(least(position, needed_from - 1)), 0), pruned + most) INTO through
    FROM lastro.sinks;
    through := coalesce((
        SELECT position - 1 FROM lastro.events
        WHERE position > pruned AND position <= through AND created_at > now() - retention
        ORDER BY position LIMIT 1
    ), through);
    IF through <= pruned THEN
        RETURN 0;
    END IF;
    DELETE FROM lastro.events WHERE position > pruned AND position <= through;
    UPDATE lastro.event_retention SET pruned_through = through;
    RETURN through - pruned;
END
$$;

-- A new sink starts before the oldest event that is kept.
CREATE FUNCTION lastro.open_sink(sink text) RETURNS SETOF lastro.sinks LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM lastro.sinks WHERE name = sink) THEN
        PERFORM pg_advisory_xact_lock(1819505778, 3);
        INSERT INTO lastro.sinks (name, position)
        SELECT sink, pruned_through FROM lastro.event_retention ON CONFLICT DO NOTHING;
    END IF;
    RETURN QUERY SELECT * FROM lastro.sinks WHERE name = sink;
END
$$;

CREATE FUNCTION lastro.save_sink(sink text, known_replays bigint, through bigint, needed bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE lastro.sinks SET position = through, needed_from = nullif(needed, 0)
    WHERE name = sink AND replays = known_replays;
    IF NOT FOUND THEN
        RAISE 'the cursor of the sink % has been moved', sink USING ERRCODE = 'LS002';
    END IF;
END
$$;

-- Has a sink deliver again from a position on. Returns how many events the log has from there.
CREATE FUNCTION lastro.replay_events(sink text, from_position bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    first bigint;
    last bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(1819505778, 3);
    SELECT pruned_through + 1 INTO first FROM lastro.event_retention;
    SELECT max(head) INTO last FROM lastro.sequencer_steps;
    IF from_position IS NULL OR from_position NOT BETWEEN first AND last THEN
        RAISE 'cannot replay from position %: %', from_position,
            CASE WHEN first > last THEN 'the log is empty'
                 ELSE format('the log holds positions %s to %s', first, last) END
            USING ERRCODE = 'LS003';
    END IF;
    UPDATE lastro.sinks
    SET position = least(position, from_position - 1), replays = replays + 1, replay_through = last
    WHERE name = sink;
    IF NOT FOUND THEN
        RAISE 'there is no such sink' USING ERRCODE = 'LS004';
    END IF;
    RETURN last - from_position + 1;
END
$$;

-- The fence, or NULL if another holds the lease. The fence rises with each change of holder or
-- of server: a promoted one may have a shorter log, in which a remembered position means another
-- event. It follows the clock, since such a server may have forgotten the latest fences too.
CREATE FUNCTION lastro.hold_lease(lease text, claimant uuid, duration_ms bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    held bigint;
BEGIN
    -- Looks first, so that an instance that stands by writes nothing.
    IF NOT EXISTS (SELECT FROM lastro.leases
                   WHERE name = lease AND holder <> claimant AND expires_at > clock_timestamp()) THEN
        INSERT INTO lastro.leases AS old
        VALUES (lease, claimant, extract(epoch FROM clock_timestamp()) * 1000,
                clock_timestamp() + duration_ms * interval '1 ms')
        ON CONFLICT (name) DO UPDATE
        SET holder = claimant, expires_at = excluded.expires_at,
            server_started_at = excluded.server_started_at,
            fence = CASE WHEN old.holder = claimant AND old.server_started_at = excluded.server_started_at
                         THEN old.fence ELSE greatest(old.fence + 1, excluded.fence) END
        WHERE old.holder = claimant OR old.expires_at <= clock_timestamp()
        RETURNING fence INTO held;
    END IF;
    RETURN held;
END
$$;

-- Fails the transaction if the lease has changed hands, and keeps it from doing so until commit.
CREATE FUNCTION lastro.check_lease(lease text, claimant uuid, held bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM lastro.leases WHERE name = lease AND holder = claimant AND fence = held
    AND server_started_at = pg_postmaster_start_time() FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'the lease % has passed to another instance or server', lease USING ERRCODE = 'LS001';
    END IF;
END
$$;

-- What waits in the outbox (the row with no sink; its count may include rolled-back events), and
-- what each sink has yet to deal with.
CREATE FUNCTION lastro.event_backlog()
RETURNS TABLE (sink text, events bigint, oldest timestamptz)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    step lastro.sequencer_steps;
BEGIN
    SELECT * INTO step FROM lastro.sequencer_steps ORDER BY head DESC LIMIT 1;
    SELECT (SELECT last_value FROM lastro.outbox_numbers) - number + 1, created_at INTO events, oldest
    FROM lastro.outbox_front(step.unseen, 1);
    events := coalesce(events, 0);
    RETURN NEXT;
    RETURN QUERY
    SELECT name, greatest(step.head - sinks.position, 0),
           (SELECT created_at FROM lastro.events AS log
            WHERE log.position = least(sinks.position + 1, needed_from))
    FROM lastro.sinks;
    RETURN QUERY
    SELECT 'jetstream_retry',
           (SELECT count(*) FROM (SELECT FROM lastro.jetstream_waiting ORDER BY position LIMIT 100000) AS counted),
           (SELECT created_at FROM lastro.events AS log WHERE log.position = needed_from)
    FROM lastro.sinks WHERE name = 'jetstream';
END
$$;

-- Events that the JetStream sink has set aside, and their keys. Attempts are those of a key's first.
CREATE TABLE lastro.jetstream_waiting (
    position bigint PRIMARY KEY,
    key text COLLATE "C" NOT NULL,
    replay bigint NOT NULL,
    -- For a dead letter that is being replayed, whose event may have left the log.
    id uuid,
    type text,
    payload text
);
CREATE INDEX ON lastro.jetstream_waiting (key, position);

CREATE TABLE lastro.jetstream_keys (
    key text COLLATE "C" PRIMARY KEY,
    attempts integer NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON lastro.jetstream_keys (due_at);

-- Holds back pruning for all that is set aside, and returns the first such position.
CREATE FUNCTION lastro.jetstream_hold_back() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    first bigint := (SELECT min(position) FROM lastro.jetstream_waiting);
BEGIN
    UPDATE lastro.sinks SET needed_from = first
    WHERE name = 'jetstream' AND needed_from IS DISTINCT FROM first;
    RETURN first;
END
$$;

-- This and jetstream_settle() take turns by locking the sink's row.
CREATE FUNCTION lastro.jetstream_set_aside(positions bigint[], replays bigint[]) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM FROM lastro.sinks WHERE name = 'jetstream' FOR UPDATE;
    WITH added AS (
        INSERT INTO lastro.jetstream_waiting
        SELECT position, (SELECT key FROM lastro.events WHERE position = given.position), replay
        FROM unnest(positions, replays) AS given (position, replay)
        ON CONFLICT DO NOTHING RETURNING key
    )
    INSERT INTO lastro.jetstream_keys (key) SELECT DISTINCT key FROM added ON CONFLICT DO NOTHING;
    RETURN lastro.jetstream_hold_back();
END
$$;

-- Removes the events that are done with, and charges an attempt to the keys of those that failed.
CREATE FUNCTION lastro.jetstream_settle(done bigint[], failed bigint[], delays_ms bigint[])
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    moved text[];
BEGIN
    PERFORM FROM lastro.sinks WHERE name = 'jetstream' FOR UPDATE;
    WITH gone AS (DELETE FROM lastro.jetstream_waiting WHERE position = ANY (done) RETURNING key)
    SELECT array_agg(DISTINCT key) INTO moved FROM gone;
    DELETE FROM lastro.jetstream_keys AS keys WHERE key = ANY (moved)
    AND (SELECT true FROM lastro.jetstream_waiting WHERE key = keys.key LIMIT 1) IS NULL;
    UPDATE lastro.jetstream_keys SET attempts = 0, due_at = now() WHERE key = ANY (moved);
    UPDATE lastro.jetstream_keys
    SET attempts = attempts + 1, due_at = now() + delay_ms * interval '1 ms'
    FROM unnest(failed, delays_ms) AS given (position, delay_ms)
    WHERE key = (SELECT key FROM lastro.jetstream_waiting WHERE position = given.position);
    PERFORM lastro.jetstream_hold_back();
END
$$;
