-- Batches that overlap, and cost the same for each row whatever their size.

-- The wallets that are named and those of the payments that are named, each once.
CREATE FUNCTION lastro.named_wallets(serials bigint[], ids uuid[], accounts uuid[],
                                     ledger_accounts uuid[], payment_ids uuid[], keys uuid[])
RETURNS TABLE (serial bigint) LANGUAGE sql STABLE AS $$
    SELECT unnest(serials)
    UNION SELECT serial FROM lastro.wallets WHERE id = ANY (ids)
    UNION SELECT serial FROM lastro.wallets WHERE account = ANY (accounts)
    UNION SELECT serial FROM lastro.wallets WHERE ledger_account = ANY (ledger_accounts)
    UNION SELECT unnest(ARRAY[wallet, other_wallet]) FROM lastro.payments WHERE id = ANY (payment_ids)
    UNION SELECT unnest(ARRAY[wallet, other_wallet]) FROM lastro.payments WHERE key = ANY (keys)
$$;

-- Locks them in one order.
CREATE OR REPLACE FUNCTION lastro.lock_wallets(serials bigint[], ids uuid[], accounts uuid[],
                                               ledger_accounts uuid[], payment_ids uuid[], keys uuid[])
RETURNS SETOF lastro.wallets LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    -- A look-up for each row. With = ANY, each row that another transaction had changed meanwhile
    -- would have the whole array sorted again.
    RETURN QUERY
    SELECT locked.* FROM (
        SELECT serial FROM lastro.named_wallets(serials, ids, accounts, ledger_accounts, payment_ids, keys)
        ORDER BY serial
    ) AS named, LATERAL (
        SELECT * FROM lastro.wallets WHERE serial = named.serial FOR NO KEY UPDATE
    ) AS locked;
END
$$;

CREATE VIEW lastro.tried_wallets AS SELECT *, false AS is_busy FROM lastro.wallets;

-- Waits for nobody, and so needs no order. A wallet that another transaction holds comes unlocked
-- and marked as busy.
CREATE FUNCTION lastro.try_wallets(serials bigint[], ids uuid[], accounts uuid[],
                                   ledger_accounts uuid[], payment_ids uuid[], keys uuid[])
RETURNS SETOF lastro.tried_wallets LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT tried.*
    FROM lastro.named_wallets(serials, ids, accounts, ledger_accounts, payment_ids, keys) AS named,
    LATERAL (
        SELECT *, false FROM (
            SELECT * FROM lastro.wallets WHERE serial = named.serial FOR NO KEY UPDATE SKIP LOCKED
        ) AS locked
        UNION ALL SELECT *, true FROM lastro.wallets WHERE serial = named.serial
        LIMIT 1
    ) AS tried;
END
$$;

-- Whether the tables were copied without their sequence, as logical replication does.
CREATE FUNCTION lastro.outbox_was_renumbered(unseen int8multirange) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT max(lower(span)) - 1 FROM unnest(unseen) AS span)
           > (SELECT last_value FROM lastro.outbox_numbers);
END
$$;

-- Takes the sequencer's turn and writes straight to the log, unless that would mean waiting or
-- overtaking. An earlier event of these keys has committed, so it is in the outbox or the log.
CREATE OR REPLACE FUNCTION lastro.append_own_events(types text[], keys text[], payloads text[])
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    step lastro.sequencer_steps;
    created timestamptz := clock_timestamp();
BEGIN
    SELECT * INTO step FROM lastro.sequencer_steps ORDER BY head DESC LIMIT 1;
    IF NOT EXISTS (SELECT FROM lastro.outbox_front(step.unseen, 1))
        AND NOT lastro.outbox_was_renumbered(step.unseen) THEN
        IF pg_try_advisory_xact_lock(1819505778, 2) THEN
            SELECT * INTO step FROM lastro.sequencer_steps ORDER BY head DESC LIMIT 1;
            INSERT INTO lastro.events
            SELECT generate_series(step.head + 1, step.head + cardinality(types)), created,
                   gen_random_uuid(), unnest(types), unnest(keys), unnest(payloads);
            INSERT INTO lastro.sequencer_steps VALUES (step.head + cardinality(types), step.unseen,
                                                       step.settling_transaction, step.settling_number);
            RETURN;
        END IF;
    END IF;
    INSERT INTO lastro.outbox (type, key, payload) SELECT unnest(types), unnest(keys), unnest(payloads);
END
$$;

-- It saves a fresh start at once, since one batch can now take the new sequence past the old.
CREATE OR REPLACE FUNCTION lastro.sequence_events(most bigint, OUT head bigint, OUT moved bigint, OUT more boolean)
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
    IF lastro.outbox_was_renumbered(step.unseen) THEN
        step := ROW(head, '{[1,9223372036854775807)}'::int8multirange, NULL, NULL);
        UPDATE lastro.sequencer_steps AS steps
        SET unseen = step.unseen, settling_transaction = NULL, settling_number = NULL
        WHERE steps.head = step.head;
    END IF;
    SELECT max(lower(span)) - 1 INTO highest_seen FROM unnest(step.unseen) AS span;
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

-- In the next four, a row's array is the slice of `numbers` from its `first` to its `last`.
-- PL/pgSQL keeps an array in a form that is copied whole for each slice. (SELECT numbers[:]) is not.

CREATE OR REPLACE FUNCTION lastro.save_wallets(serials bigint[], settleds bigint[], reserveds bigint[],
                                    withhelds bigint[], in_flights bigint[], bookings timestamptz[],
                                    verifieds boolean[], states text[], firsts bigint[],
                                    lasts bigint[], numbers bigint[])
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    UPDATE lastro.wallets
    SET settled = given.settled, reserved = given.reserved, withheld = given.withheld,
        in_flight = given.in_flight, booked_at = coalesce(given.booked_at, wallets.booked_at),
        verified = given.verified, state = given.state, standing = (SELECT numbers[:])[first:last],
        version = version + 1
    FROM (SELECT unnest(serials), unnest(settleds), unnest(reserveds), unnest(withhelds),
                 unnest(in_flights), unnest(bookings), unnest(verifieds), unnest(states),
                 unnest(firsts), unnest(lasts))
        AS given (serial, settled, reserved, withheld, in_flight, booked_at, verified, state, first,
                  last)
    WHERE wallets.serial = given.serial;
END
$$;

CREATE OR REPLACE FUNCTION lastro.insert_payments(
    ids uuid[], wallets bigint[], other_wallets bigint[], amounts bigint[], fees bigint[],
    versions bigint[], attempt_counts bigint[], changes timestamptz[], dues timestamptz[],
    states text[], next_states text[], reasons text[], rail_ids text[], detail_texts text[],
    firsts bigint[], lasts bigint[], numbers bigint[],
    keys uuid[], digests uuid[], origins uuid[], inbounds boolean[], kinds text[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO lastro.payments (id, wallet, other_wallet, amount, fee, version, attempts, created_at,
                                 changed_at, due_at, state, next_state, reason, rail_id, details, legs,
                                 key, digest, origin, inbound, kind)
    SELECT unnest(ids), nullif(unnest(wallets), 0), nullif(unnest(other_wallets), 0), unnest(amounts),
           unnest(fees), unnest(versions), unnest(attempt_counts), unnest(changes), unnest(changes),
           unnest(dues), unnest(states), unnest(next_states), unnest(reasons), unnest(rail_ids),
           unnest(detail_texts), (SELECT numbers[:])[unnest(firsts):unnest(lasts)], unnest(keys), unnest(digests),
           unnest(origins), unnest(inbounds), unnest(kinds);
END
$$;

CREATE OR REPLACE FUNCTION lastro.update_payments(
    ids uuid[], wallets bigint[], other_wallets bigint[], amounts bigint[], fees bigint[],
    versions bigint[], attempt_counts bigint[], changes timestamptz[], dues timestamptz[],
    states text[], next_states text[], reasons text[], rail_ids text[], detail_texts text[],
    firsts bigint[], lasts bigint[], numbers bigint[]
) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    updated bigint;
BEGIN
    UPDATE lastro.payments AS old
    SET wallet = nullif(given.wallet, 0), other_wallet = nullif(given.other_wallet, 0),
        amount = given.amount, fee = given.fee, version = given.version, attempts = given.attempts,
        changed_at = given.changed_at, due_at = given.due_at, state = given.state,
        next_state = given.next_state, reason = given.reason, rail_id = given.rail_id,
        details = coalesce(given.details, old.details), legs = (SELECT numbers[:])[first:last],
        past_states = CASE given.state WHEN old.state THEN past_states ELSE past_states || old.state END,
        past_times = CASE given.state WHEN old.state THEN past_times ELSE past_times || old.changed_at END
    FROM (SELECT unnest(ids), unnest(wallets), unnest(other_wallets), unnest(amounts), unnest(fees),
                 unnest(versions), unnest(attempt_counts), unnest(changes), unnest(dues),
                 unnest(states), unnest(next_states), unnest(reasons), unnest(rail_ids),
                 unnest(detail_texts), unnest(firsts), unnest(lasts))
        AS given (id, wallet, other_wallet, amount, fee, version, attempts, changed_at, due_at, state,
                  next_state, reason, rail_id, details, first, last)
    WHERE old.id = given.id AND old.version = given.version - 1;
    GET DIAGNOSTICS updated = ROW_COUNT;
    IF updated < cardinality(ids) THEN
        RAISE serialization_failure USING MESSAGE = 'another transaction changed a payment first';
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION lastro.book_postings(
    booked timestamptz, ids uuid[], payments uuid[], timestamps bigint[], firsts bigint[],
    lasts bigint[], numbers bigint[],
    wallets bigint[], codes bigint[], amounts bigint[], balances bigint[], entry_payments uuid[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO lastro.postings
    SELECT unnest(ids), unnest(payments), booked, unnest(timestamps),
           (SELECT numbers[:])[unnest(firsts):unnest(lasts)];
    INSERT INTO lastro.entries
    SELECT unnest(wallets), booked, generate_series(1, cardinality(wallets)), unnest(codes),
           unnest(amounts), unnest(balances), unnest(entry_payments);
END
$$;

-- As insert_wallets(), for those that have just been found free: ON CONFLICT would look each up in
-- four indexes again.
CREATE FUNCTION lastro.insert_new_wallets(
    created timestamptz, ids uuid[], ledger_accounts uuid[], accounts uuid[], in_flights bigint[],
    cut_overs bigint[], digests uuid[], verifieds boolean[], states text[], ispbs text[],
    branches text[], numbers text[], names text[], tax_ids text[]
) RETURNS TABLE (new_id uuid, new_serial bigint) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    INSERT INTO lastro.wallets (created_at, id, ledger_account, account, in_flight, cut_over, digest,
                                verified, state, ispb, branch, number, name, tax_id)
    SELECT created, unnest(ids), unnest(ledger_accounts), unnest(accounts), unnest(in_flights),
           unnest(cut_overs), unnest(digests), unnest(verifieds), unnest(states), unnest(ispbs),
           unnest(branches), unnest(numbers), unnest(names), unnest(tax_ids)
    RETURNING id, serial;
END
$$;
