-- People who signed themselves up, their sessions, and the budgets that all instances share.

-- It signs sessions, device tokens and passes. gen_random_uuid() draws on the strong generator.
CREATE TABLE lastro.signing_secret (
    version integer PRIMARY KEY CHECK (version = 1),
    secret bytea NOT NULL CHECK (length(secret) = 32)
);
INSERT INTO lastro.signing_secret VALUES (1, sha256(
    uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

CREATE TABLE lastro.users (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    created_at timestamptz NOT NULL DEFAULT now(),
    email text COLLATE "C" NOT NULL UNIQUE,
    name text NOT NULL,
    -- Not unique: it is only a claim, and a stranger's must not keep its owner out.
    tax_id text NOT NULL,
    password_hash text,               -- NULL during a reset.
    epoch integer NOT NULL DEFAULT 1, -- Sessions and known devices of an earlier one are void.
    reset_id uuid,
    -- Fixed now, so that however often activation is tried, it makes one wallet.
    wallet_id uuid NOT NULL UNIQUE DEFAULT gen_random_uuid()
);

CREATE TABLE lastro.sessions (
    id uuid PRIMARY KEY,  -- A digest of the token's random part.
    user_id uuid NOT NULL REFERENCES lastro.users,
    epoch integer NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON lastro.sessions (user_id);
CREATE INDEX ON lastro.sessions (expires_at);

CREATE TABLE lastro.venue_events (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name text NOT NULL,
    starts_at timestamptz NOT NULL,
    ends_at timestamptz NOT NULL,
    cancelled boolean NOT NULL DEFAULT false,
    size integer NOT NULL,
    networks cidr[] NOT NULL
);
CREATE INDEX ON lastro.venue_events (ends_at);

-- Only an admitted request makes a row. Times are nanoseconds since the Unix epoch.
CREATE TABLE lastro.budgets (
    key uuid PRIMARY KEY,  -- A keyed digest.
    full_ns bigint NOT NULL,
    expires_ns bigint NOT NULL
);
CREATE INDEX ON lastro.budgets (expires_ns);

CREATE FUNCTION lastro.user_json(person lastro.users) RETURNS json LANGUAGE sql STABLE
RETURN json_build_object(
    'id', person.id, 'created_at', lastro.webhook_time(person.created_at), 'email', person.email,
    'name', person.name, 'tax_id', person.tax_id, 'has_password', person.password_hash IS NOT NULL,
    'wallet_id', (SELECT id FROM lastro.wallets WHERE id = person.wallet_id));

CREATE FUNCTION lastro.venue_event_json(event lastro.venue_events) RETURNS json LANGUAGE sql STABLE
RETURN json_build_object(
    'id', event.id, 'name', event.name, 'starts_at', lastro.webhook_time(event.starts_at),
    'ends_at', lastro.webhook_time(event.ends_at), 'size', event.size, 'networks', event.networks,
    'state', CASE WHEN event.cancelled THEN 'cancelled' WHEN now() < event.starts_at THEN 'planned'
                  WHEN now() < event.ends_at THEN 'live' ELSE 'ended' END);

-- RFC 3339 alone: PostgreSQL would also take "tomorrow", and guess a missing offset.
CREATE FUNCTION lastro.time_or_null(given text) RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE WHEN given ~* '^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$'
                THEN given::timestamptz END;
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END
$$;

-- One lock for all budgets, since a refused request must not make a row just to lock it.
CREATE FUNCTION lastro.budgets_lock() RETURNS timestamptz LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock('lastro.budgets'::regclass::integer, 0);
    RETURN clock_timestamp();
END
$$;

-- It prunes faster than it adds. The hour allows for an instance whose clock is behind, and which
-- still takes a token that the database thinks has expired.
CREATE FUNCTION lastro.budgets_store(keys uuid[], fulls bigint[], expiries bigint[], now_ns bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO lastro.budgets SELECT * FROM unnest(keys, fulls, expiries)
    ON CONFLICT (key) DO UPDATE SET full_ns = excluded.full_ns, expires_ns = excluded.expires_ns;
    DELETE FROM lastro.budgets WHERE key = ANY (ARRAY(
        SELECT key FROM lastro.budgets WHERE expires_ns < now_ns - 3600000000000
        ORDER BY expires_ns LIMIT 4 * cardinality(keys)));
END
$$;

-- For each applicant, a row for each event that its address is a venue of, and at least one.
CREATE FUNCTION lastro.standings(
    places bigint[], accounts text[], hosts text[], pass_events uuid[], venues_max bigint
) RETURNS TABLE (
    place bigint, epoch integer, user_id uuid, password_hash text, pass_is_live boolean,
    venue uuid, size integer, ends_at timestamptz
) LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    RETURN QUERY
    WITH live AS MATERIALIZED (
        SELECT * FROM lastro.venue_events e
        WHERE e.starts_at <= now() AND e.ends_at > now() AND NOT e.cancelled
    )
    SELECT a.place, u.epoch, u.id, u.password_hash, a.pass_event IN (SELECT id FROM live),
           v.id, v.size, v.ends_at
    FROM unnest(places, accounts, hosts, pass_events) a (place, account, host, pass_event)
    LEFT JOIN LATERAL (SELECT * FROM lastro.users WHERE email = a.account LIMIT 1) u ON true
    LEFT JOIN LATERAL (
        SELECT * FROM live WHERE a.host::inet <<= ANY (networks)
        ORDER BY starts_at DESC, id LIMIT venues_max
    ) v ON true;
END
$$;

CREATE TYPE lastro.entered AS (id uuid, epoch integer, email text);

-- The three functions after this one end here, with a user or, if they deny, with NULL.
CREATE FUNCTION lastro.session_open(session uuid, expiry timestamptz, person lastro.users)
RETURNS SETOF lastro.entered LANGUAGE plpgsql AS $$
BEGIN
    IF person.id IS NOT NULL THEN
        DELETE FROM lastro.sessions WHERE id = ANY (ARRAY(
            SELECT id FROM lastro.sessions WHERE expires_at < now()
            ORDER BY expires_at LIMIT 4 FOR UPDATE SKIP LOCKED));
        INSERT INTO lastro.sessions VALUES (session, person.id, person.epoch, expiry);
        RETURN NEXT (person.id, person.epoch, person.email)::lastro.entered;
    END IF;
END
$$;

CREATE FUNCTION lastro.user_sign_up(
    session uuid, expiry timestamptz, hash text, new_email text, new_name text, new_tax_id text
) RETURNS SETOF lastro.entered LANGUAGE plpgsql AS $$
DECLARE
    person lastro.users;
BEGIN
    INSERT INTO lastro.users (email, name, tax_id, password_hash)
    VALUES (new_email, new_name, new_tax_id, hash)
    ON CONFLICT (email) DO NOTHING RETURNING * INTO person;
    RETURN QUERY SELECT * FROM lastro.session_open(session, expiry, person);
END
$$;

-- The password was checked against that epoch's, which a reset may since have ended.
CREATE FUNCTION lastro.user_log_in(
    session uuid, expiry timestamptz, new_hash text, who uuid, checked_epoch bigint
) RETURNS SETOF lastro.entered LANGUAGE plpgsql AS $$
DECLARE
    person lastro.users;
BEGIN
    IF new_hash IS NULL THEN
        SELECT * INTO person FROM lastro.users WHERE id = who AND epoch = checked_epoch;
    ELSE
        UPDATE lastro.users SET password_hash = new_hash, epoch = epoch + 1
        WHERE id = who AND epoch = checked_epoch RETURNING * INTO person;
    END IF;
    RETURN QUERY SELECT * FROM lastro.session_open(session, expiry, person);
END
$$;

CREATE FUNCTION lastro.user_finish_reset(
    session uuid, expiry timestamptz, new_hash text, who uuid, reset uuid
) RETURNS SETOF lastro.entered LANGUAGE plpgsql AS $$
DECLARE
    person lastro.users;
BEGIN
    UPDATE lastro.users SET password_hash = new_hash, reset_id = NULL
    WHERE id = who AND reset_id = reset RETURNING * INTO person;
    RETURN QUERY SELECT * FROM lastro.session_open(session, expiry, person);
END
$$;
