-- Finding wallets, their statements, and the books: checkpoints and closed days.

-- A name without case or accents, the same in every locale.
CREATE FUNCTION lastro.fold(name text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    -- translate() is slow, and most names need none.
    SELECT lower(CASE WHEN length(name) = octet_length(name) THEN btrim(name)
                 ELSE translate(btrim(name), 'áàâãäéèêëíìîïóòôõöúùûüçñÁÀÂÃÄÉÈÊËÍÌÎÏÓÒÔÕÖÚÙÛÜÇÑ',
                                'aaaaaeeeeiiiiooooouuuucnaaaaaeeeeiiiiooooouuuucn') END COLLATE "C")
$$;

-- A payment changes none of these columns, so it touches none of these indexes.
CREATE INDEX wallets_by_name ON lastro.wallets ((lastro.fold(name) COLLATE "C"), serial);
CREATE INDEX wallets_by_tax_id ON lastro.wallets (tax_id, serial);
CREATE INDEX wallets_not_active ON lastro.wallets (state, serial) WHERE state <> 'active';
CREATE INDEX wallets_not_verified ON lastro.wallets (serial) WHERE NOT verified;

-- An account less its branch, as id_of_account() packs that.
CREATE FUNCTION lastro.number_of(account uuid) RETURNS uuid LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN overlay(account::text PLACING '400000' FROM 1)::uuid;
CREATE INDEX wallets_by_number ON lastro.wallets (lastro.number_of(account));

-- Those of these numbers that exactly one wallet has.
CREATE FUNCTION lastro.find_numbers(numbers uuid[]) RETURNS TABLE (packed uuid, wallet bigint)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_indexscan = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT lastro.number_of(account), min(serial) FROM lastro.wallets
                 WHERE lastro.number_of(account) = ANY (numbers) GROUP BY 1 HAVING count(*) = 1;
END
$$;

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

-- Checkpoints. Each sums all that was booked before its instant, and is made only once that has
-- been sealed, so it stays true. In the books all wallets are one account, numbered 0.

CREATE TABLE lastro.checkpoints (until timestamptz PRIMARY KEY);
INSERT INTO lastro.checkpoints VALUES ('epoch');

CREATE TABLE lastro.checkpoint_totals (
    until timestamptz,
    code bigint,
    debit bigint,
    credit bigint,
    legs bigint NOT NULL,
    amount numeric NOT NULL,
    PRIMARY KEY (until, code, debit, credit)
);

-- Each wallet's sum in the journal, as of the last checkpoint that it had moved before.
CREATE TABLE lastro.wallet_checkpoints (
    wallet bigint PRIMARY KEY,
    until timestamptz NOT NULL,
    balance bigint NOT NULL
) WITH (fillfactor = 70);

-- The holds that were open at the latest checkpoint, or at some midnight in São Paulo.
CREATE TABLE lastro.lasting_holds (
    payment uuid,
    slot bigint,
    amount bigint NOT NULL,
    held_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL DEFAULT 'infinity',
    PRIMARY KEY (payment, slot)
);
CREATE INDEX lasting_holds_by_end ON lastro.lasting_holds (ended_at);

CREATE FUNCTION lastro.sao_paulo_day(instant timestamptz) RETURNS date LANGUAGE sql IMMUTABLE AS $$
    SELECT ((instant AT TIME ZONE 'UTC') - interval '3 hours')::date
$$;

-- From its commit on, nothing is booked before `until`. New desks wait while it waits for the open
-- ones, so it soon gives up, and says false.
CREATE FUNCTION lastro.seal(until timestamptz) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '250ms' AS $$
DECLARE
    through timestamptz := until - interval '1 microsecond';
BEGIN
    IF through > (SELECT sealed_through FROM lastro.books) THEN
        PERFORM pg_advisory_xact_lock(1819505778, 4);
        UPDATE lastro.books SET sealed_through = greatest(sealed_through, through);
    END IF;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END
$$;

-- What to seal now, or NULL: the hours that are over or, if `most` postings have yet to be summed,
-- all so far. An instance whose clock runs ahead cannot seal past the hour of the last posting.
CREATE FUNCTION lastro.find_due_seal(now timestamptz, most bigint) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    summed timestamptz := (SELECT max(until) FROM lastro.checkpoints);
    first timestamptz := (SELECT min(booked_at) FROM lastro.postings WHERE booked_at >= summed);
    last timestamptz := (SELECT max(booked_at) FROM lastro.postings);
BEGIN
    IF first < date_trunc('hour', now, 'UTC') THEN
        RETURN date_trunc('hour', least(now, last + interval '1 hour'), 'UTC');
    END IF;
    RETURN (SELECT least(now, last) FROM lastro.postings WHERE booked_at >= summed
            ORDER BY booked_at OFFSET most LIMIT 1);
END
$$;

-- Adds the checkpoint at `stop` to the one at `start`, reading each posting between them once.
CREATE FUNCTION lastro.add_checkpoint(start timestamptz, stop timestamptz) RETURNS void
LANGUAGE sql SET enable_seqscan = off SET jit = off SET work_mem = '32MB' AS $$
    INSERT INTO lastro.checkpoints VALUES (stop);
    WITH piece AS MATERIALIZED (
        SELECT payment, booked_at, code, mode, debit, credit, amount,
               CASE mode WHEN 'hold' THEN slot ELSE hold_slot END AS slot
        FROM lastro.legs WHERE booked_at >= start AND booked_at < stop
    ), totals AS (
        INSERT INTO lastro.checkpoint_totals
        SELECT stop, code, debit, credit, sum(legs), sum(amount)
        FROM (SELECT code, least(debit, 0), least(credit, 0), count(*), sum(amount) FROM piece
              WHERE mode NOT IN ('hold', 'void') GROUP BY 1, 2, 3
              UNION ALL
              SELECT code, debit, credit, legs, amount FROM lastro.checkpoint_totals WHERE until = start)
            AS parts (code, debit, credit, legs, amount)
        GROUP BY code, debit, credit
    ), wallets AS (
        INSERT INTO lastro.wallet_checkpoints AS old
        SELECT side.wallet, stop, sum(side.amount)
        FROM piece, LATERAL (VALUES (debit, -amount), (credit, amount)) AS side (wallet, amount)
        WHERE mode NOT IN ('hold', 'void') AND (debit > 0 OR credit > 0) AND side.wallet > 0
        GROUP BY side.wallet
        ON CONFLICT (wallet) DO UPDATE SET until = stop, balance = old.balance + excluded.balance
    ), unpaired AS MATERIALIZED (
        SELECT payment, slot, min(amount) AS amount, min(booked_at) AS at, bool_or(mode = 'hold') AS opens
        FROM piece WHERE mode IN ('hold', 'post', 'void') GROUP BY payment, slot HAVING count(*) = 1
    ), opened AS (
        INSERT INTO lastro.lasting_holds SELECT payment, slot, amount, at FROM unpaired WHERE opens
    ), forgotten AS (
        DELETE FROM lastro.lasting_holds AS hold USING unpaired
        WHERE (hold.payment, hold.slot) = (unpaired.payment, unpaired.slot) AND NOT opens
          AND lastro.sao_paulo_day(held_at) = lastro.sao_paulo_day(at)
    )
    UPDATE lastro.lasting_holds AS hold SET ended_at = at FROM unpaired
    WHERE (hold.payment, hold.slot) = (unpaired.payment, unpaired.slot) AND NOT opens
      AND lastro.sao_paulo_day(held_at) < lastro.sao_paulo_day(at);
$$;

-- Makes the next checkpoint, over about `most` sealed postings of one hour, and returns its
-- instant: NULL once all that is sealed and was booked before `goal` has been summed.
CREATE FUNCTION lastro.advance_checkpoints(goal timestamptz, most bigint) RETURNS timestamptz
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    tick constant interval := '1 microsecond';
    start timestamptz;
    first timestamptz;
    stop timestamptz;
BEGIN
    PERFORM pg_advisory_xact_lock(1819505778, 60);
    start := (SELECT max(until) FROM lastro.checkpoints);
    stop := (SELECT least(sealed_through + tick, goal) FROM lastro.books);
    first := (SELECT min(booked_at) FROM lastro.postings WHERE booked_at >= start);
    IF first IS NULL OR first >= stop THEN
        RETURN NULL;
    END IF;
    stop := least(stop, date_trunc('hour', first, 'UTC') + interval '1 hour',
                  (SELECT booked_at + tick FROM lastro.postings WHERE booked_at >= start
                   ORDER BY booked_at OFFSET most LIMIT 1));
    PERFORM lastro.add_checkpoint(start, stop);
    RETURN stop;
END
$$;

-- Rows that add up to all that was booked before an instant: a checkpoint's, and the legs since.
CREATE FUNCTION lastro.totals_before(instant timestamptz)
RETURNS TABLE (debit bigint, credit bigint, legs bigint, amount numeric)
LANGUAGE sql STABLE SET enable_seqscan = off SET jit = off AS $$
    WITH base AS (SELECT max(until) FROM lastro.checkpoints WHERE until <= instant)
    SELECT debit, credit, legs, amount FROM lastro.checkpoint_totals WHERE until = (TABLE base)
    UNION ALL
    SELECT least(debit, 0), least(credit, 0), count(*), sum(amount) FROM lastro.legs
    WHERE booked_at >= (TABLE base) AND booked_at < instant AND mode NOT IN ('hold', 'void')
    GROUP BY 1, 2
$$;

-- For each pair of accounts: what had moved before a period, and what moved in it.
CREATE FUNCTION lastro.movements(start timestamptz, stop timestamptz)
RETURNS TABLE (debit bigint, credit bigint, before numeric, legs numeric, amount numeric)
LANGUAGE sql STABLE AS $$
    SELECT debit, credit, sum(before), sum(legs), sum(amount)
    FROM (SELECT debit, credit, 0 AS before, legs, amount FROM lastro.totals_before(stop)
          UNION ALL
          SELECT debit, credit, amount, -legs, -amount FROM lastro.totals_before(start)) AS ends
    GROUP BY debit, credit
$$;

-- Closed days.

INSERT INTO lastro.reserved_event_prefixes VALUES ('day.');

CREATE TABLE lastro.days (
    day date PRIMARY KEY,
    report json NOT NULL  -- As the API shows it, with its own "version".
);

-- What was in flight at a closed day's end.
CREATE TABLE lastro.day_items (
    day date,
    payment uuid,
    since timestamptz NOT NULL,
    amount bigint NOT NULL,
    held bigint NOT NULL,  -- Zero for one whose first chain was still not booked at the closing.
    inbound boolean NOT NULL,
    kind text NOT NULL,
    wallet uuid,
    rail_id text,
    PRIMARY KEY (day, payment)
);

CREATE FUNCTION lastro.refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'a closed day never changes';
END
$$;
CREATE TRIGGER frozen BEFORE UPDATE OR DELETE OR TRUNCATE ON lastro.days
EXECUTE FUNCTION lastro.refuse_change();
CREATE TRIGGER frozen BEFORE UPDATE OR DELETE OR TRUNCATE ON lastro.day_items
EXECUTE FUNCTION lastro.refuse_change();
