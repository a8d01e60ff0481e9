-- Reconciliation, the rail's statements, and what mending needs to remember.

INSERT INTO lastro.reserved_event_prefixes VALUES ('adjustment.'), ('funding.');

-- How far reconciliation has come. Whoever holds its lease writes all but the two wishes.
CREATE TABLE lastro.reconciliation (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    started bigint NOT NULL DEFAULT 0,  -- The number of the latest pass to start,
    finished bigint NOT NULL DEFAULT 0, -- and to finish.
    wanted bigint NOT NULL DEFAULT 0,   -- Somebody is waiting for this one,
    wanted_in_full boolean NOT NULL DEFAULT false,  -- over all of history.
    rested_since timestamptz NOT NULL DEFAULT now(),
    started_at timestamptz,
    finished_at timestamptz,
    phase text,  -- NULL between passes.
    wallets bigint NOT NULL DEFAULT 0,  -- These four count what the latest pass has checked.
    busy_wallets bigint NOT NULL DEFAULT 0,
    transfers bigint NOT NULL DEFAULT 0,
    postings bigint NOT NULL DEFAULT 0,
    anchor bigint NOT NULL DEFAULT 0,  -- The anchor account's timestamp, which a rebuild changes.
    ledger_through bigint NOT NULL DEFAULT 0,
    booked_through timestamptz NOT NULL DEFAULT 'epoch',
    posting_through uuid,  -- Among those booked at that instant.
    chart_sums bigint[]    -- What the postings so far add to each account of the chart.
);
INSERT INTO lastro.reconciliation DEFAULT VALUES;

-- Seals all that has been booked. Payments queue behind the lock, so it is not waited for long.
CREATE FUNCTION lastro.seal_postings(OUT through timestamptz) LANGUAGE plpgsql
SET lock_timeout = '100ms' AS $$
BEGIN
    through := coalesce((SELECT max(booked_at) FROM lastro.postings), 'epoch');
    IF through > (SELECT sealed_through FROM lastro.books) THEN
        PERFORM pg_advisory_xact_lock(1819505778, 4);
        UPDATE lastro.books SET sealed_through = through WHERE sealed_through < through;
    END IF;
END
$$;

CREATE TABLE lastro.findings (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    subject uuid NOT NULL,  -- The id of a wallet, a ledger account, a transfer or a payment.
    -- The ledger, or the rail, has moved `amount` more than the records from the one account to the
    -- other, and holds `held` more. Accounts are as in legs, or 0 for one that is not ours.
    debit bigint NOT NULL,
    credit bigint NOT NULL,
    amount bigint NOT NULL,
    held bigint NOT NULL,
    withheld bigint NOT NULL,  -- This finding's part of that column of the wallet `credit`.
    rail_id text,
    found_at timestamptz NOT NULL,
    state text NOT NULL DEFAULT 'open',  -- Then 'mended' or 'cleared'.
    closed_at timestamptz,
    adjustment uuid,  -- The latest payment made to mend it.
    rebuilt boolean NOT NULL DEFAULT false  -- It was about a ledger that has since been replaced.
);
CREATE INDEX findings_by_subject ON lastro.findings (subject);
CREATE UNIQUE INDEX findings_open_once ON lastro.findings (subject, kind) WHERE state = 'open';
CREATE INDEX findings_by_kind ON lastro.findings (kind, number);
CREATE INDEX findings_closed ON lastro.findings (state, number) WHERE state <> 'open';
CREATE INDEX findings_open ON lastro.findings (number) WHERE state = 'open';
CREATE INDEX findings_open_by_account ON lastro.findings (credit) WHERE state = 'open';

CREATE VIEW lastro.shown_findings AS
SELECT number, kind, subject, debit, credit, amount, held, withheld, rail_id, found_at, state,
       closed_at, adjustment,
       (SELECT state FROM lastro.payments WHERE id = adjustment) AS adjustment_state,
       (SELECT id FROM lastro.wallets WHERE serial = debit) AS debit_wallet_id,
       (SELECT id FROM lastro.wallets WHERE serial = credit) AS credit_wallet_id
FROM lastro.findings;

-- Returns the places, from 1, of those that are new. The ledger forgets no transfer, so one that
-- has been dealt with would otherwise be found again.
CREATE FUNCTION lastro.raise_findings(
    found timestamptz, kinds text[], subjects uuid[], debits bigint[], credits bigint[],
    amounts bigint[], helds bigint[], withhelds bigint[], rail_ids text[]
) RETURNS TABLE (place bigint, finding bigint) LANGUAGE sql AS $$
    WITH given AS (
        SELECT * FROM unnest(kinds, subjects, debits, credits, amounts, helds, withhelds, rail_ids)
            WITH ORDINALITY AS given (kind, subject, debit, credit, amount, held, withheld, rail_id, place)
    ), refreshed AS (
        UPDATE lastro.findings AS old SET amount = given.amount, held = given.held FROM given
        WHERE (old.subject, old.kind) = (given.subject, given.kind) AND old.state = 'open'
            AND given.kind IN ('divergent_wallet', 'divergent_account')
            AND (old.amount, old.held) <> (given.amount, given.held)
            AND NOT EXISTS (SELECT FROM lastro.payments WHERE id = adjustment AND state <> 'failed')
    ), raised AS (
        INSERT INTO lastro.findings (kind, subject, debit, credit, amount, held, withheld, rail_id, found_at)
        SELECT kind, subject, debit, credit, amount, held, withheld, rail_id, found FROM given
        WHERE NOT EXISTS (
            SELECT FROM lastro.findings AS old
            WHERE (old.subject, old.kind) = (given.subject, given.kind) AND NOT old.rebuilt
                AND (old.state = 'open' OR old.kind = 'orphan_hold' OR
                     old.state = 'mended' AND old.kind IN ('unrecorded_transfer', 'missing_transfer')))
        ORDER BY place ON CONFLICT DO NOTHING RETURNING number, kind, subject
    )
    SELECT min(place), number FROM raised JOIN given USING (kind, subject) GROUP BY number ORDER BY 1
$$;

-- Leaves one whose adjustment is still in flight.
CREATE FUNCTION lastro.close_findings(closed timestamptz, kinds text[], subjects uuid[])
RETURNS TABLE (wallet bigint, released bigint) LANGUAGE sql AS $$
    UPDATE lastro.findings AS old
    SET closed_at = closed,
        state = CASE (SELECT state FROM lastro.payments WHERE id = adjustment)
                    WHEN 'settled' THEN 'mended' ELSE 'cleared' END
    FROM unnest(kinds, subjects) AS given (kind, subject)
    WHERE (old.subject, old.kind) = (given.subject, given.kind) AND old.state = 'open'
        AND NOT EXISTS (SELECT FROM lastro.payments WHERE id = adjustment AND state = 'pending')
    RETURNING old.credit, old.withheld
$$;

CREATE FUNCTION lastro.begin_reconciling(seen_anchor bigint, begun timestamptz)
RETURNS SETOF lastro.reconciliation LANGUAGE sql AS $$
    SELECT FROM lastro.reconciliation FOR UPDATE;
    UPDATE lastro.findings SET rebuilt = true
    WHERE NOT rebuilt AND kind NOT LIKE '%settle%'
        AND (SELECT anchor NOT IN (0, seen_anchor) FROM lastro.reconciliation);
    UPDATE lastro.reconciliation
    SET anchor = seen_anchor, ledger_through = seen_anchor, booked_through = 'epoch',
        posting_through = NULL, chart_sums = NULL
    WHERE wanted_in_full OR anchor <> seen_anchor;
    UPDATE lastro.reconciliation
    SET started = started + 1, started_at = begun, wanted_in_full = false, phase = 'findings',
        wallets = 0, busy_wallets = 0, transfers = 0, postings = 0
    RETURNING *;
$$;

-- Each time that somebody sends the rail's statement for a day.
CREATE TABLE lastro.statement_uploads (
    id uuid PRIMARY KEY,
    day date NOT NULL,
    as_of timestamptz,  -- For a day that was not over: what was booked later is not judged.
    dry_run boolean NOT NULL,
    state text NOT NULL DEFAULT 'receiving',  -- Then 'matching', 'matched' and 'superseded'.
    line_count bigint NOT NULL DEFAULT 0,
    checked bigint NOT NULL DEFAULT 0,  -- Lines, and then postings.
    summary json,
    created_at timestamptz NOT NULL DEFAULT now(),
    has_lines boolean NOT NULL DEFAULT true,
    counts boolean GENERATED ALWAYS AS (NOT dry_run AND state IN ('matching', 'matched')) STORED
);
CREATE UNIQUE INDEX statement_uploads_by_day ON lastro.statement_uploads (day) WHERE counts;

CREATE TABLE lastro.statement_lines (
    payment uuid,  -- The id that our payment has, or would have.
    upload uuid,
    line bigint NOT NULL,
    amount bigint NOT NULL,  -- Negative for money out.
    rail_id text,
    PRIMARY KEY (payment, upload)
);
CREATE UNIQUE INDEX statement_lines_in_order ON lastro.statement_lines (upload, line);

-- Sending a line again does nothing. Returns the first line that clashes with another, and that
-- one if it names the same payment; or line 0 if the upload is finished.
CREATE FUNCTION lastro.add_statement_lines(target uuid, numbers bigint[], payments uuid[],
                                           amounts bigint[], rail_ids text[])
RETURNS TABLE (clashing bigint, other bigint) LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    added bigint;
BEGIN
    PERFORM FROM lastro.statement_uploads WHERE id = target AND state = 'receiving' FOR UPDATE;
    IF NOT FOUND THEN
        RETURN QUERY SELECT 0::bigint, 0::bigint;
        RETURN;
    END IF;
    -- A Pix out may be known by its EndToEndId alone.
    payments := ARRAY(
        SELECT CASE WHEN amount < 0 AND NOT EXISTS (SELECT FROM lastro.payments WHERE id = payment)
            THEN coalesce((SELECT id FROM lastro.payments
                           WHERE NOT inbound AND rail_id = given.name COLLATE "C"), payment)
            ELSE payment END
        FROM unnest(payments, amounts, rail_ids) WITH ORDINALITY AS given (payment, amount, name, place)
        ORDER BY place);
    INSERT INTO lastro.statement_lines
    SELECT unnest(payments), target, unnest(numbers), unnest(amounts), unnest(rail_ids)
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS added = ROW_COUNT;
    UPDATE lastro.statement_uploads SET line_count = line_count + added WHERE id = target;
    IF added < cardinality(numbers) THEN
        RETURN QUERY
        SELECT given.line, stored.line FROM unnest(numbers, payments, amounts) AS given (line, payment, amount)
        LEFT JOIN lastro.statement_lines AS stored ON (stored.payment, stored.upload) = (given.payment, target)
        WHERE (stored.line, stored.amount) IS DISTINCT FROM (given.line, given.amount)
        ORDER BY 1 LIMIT 1;
    END IF;
END
$$;

CREATE FUNCTION lastro.finish_statement(target uuid) RETURNS void LANGUAGE sql AS $$
    SELECT FROM lastro.reconciliation FOR UPDATE;  -- One at a time.
    UPDATE lastro.statement_uploads SET state = 'superseded'
    WHERE counts AND day = (SELECT day FROM lastro.statement_uploads
                            WHERE id = target AND state = 'receiving' AND NOT dry_run);
    UPDATE lastro.statement_uploads SET state = 'matching' WHERE id = target AND state = 'receiving';
$$;

-- The tie-out of each day with the rail, from its latest statement.
CREATE TABLE lastro.rail_statements (
    day date PRIMARY KEY,
    upload uuid NOT NULL,
    matched_at timestamptz NOT NULL,
    summary json NOT NULL
);

-- Those of these payments for which the rail has settled another amount than the records, given the
-- statements that count, with `trial` in place of its day's.
CREATE FUNCTION lastro.judge_settlements(ids uuid[], trial uuid)
RETURNS TABLE (payment uuid, kind text, account bigint, difference bigint, rail_id text,
               created_at timestamptz, details text)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    uploads uuid[] := ARRAY(
        SELECT id FROM lastro.statement_uploads
        WHERE id = trial OR counts AND day IS DISTINCT FROM
            (SELECT day FROM lastro.statement_uploads WHERE id = trial));
BEGIN
    RETURN QUERY
    SELECT given.id,
           CASE WHEN theirs.amount IS NULL AND ours.inbound THEN 'unsettled_credit'
                WHEN theirs.amount IS NULL THEN 'unsettled_payment'
                WHEN booked.amount + mended.amount = 0 THEN 'missed_settlement'
                ELSE 'mismatched_settlement' END,
           coalesce(ours.wallet, CASE ours.state WHEN 'suspended' THEN -12 ELSE 0 END),
           (coalesce(theirs.amount, 0) - booked.amount - mended.amount)::bigint,
           coalesce(theirs.rail_id, ours.rail_id COLLATE "default"), ours.created_at, ours.details
    FROM unnest(ids) AS given (id)
    LEFT JOIN LATERAL (SELECT * FROM lastro.payments WHERE id = given.id LIMIT 1) AS ours ON true,
    LATERAL (SELECT sum(amount) FILTER (WHERE upload = ANY (uploads)) AS amount,
                    min(lines.rail_id) AS rail_id
             FROM lastro.statement_lines AS lines WHERE lines.payment = given.id) AS theirs,
    -- What adjustments have moved through the reserve. Their legs outlast a restore, and their
    -- findings may not, so those speak only for a payment that we never had.
    LATERAL (SELECT coalesce(sum(amount), 0) AS amount FROM (
        SELECT CASE -1 WHEN leg.debit THEN leg.amount WHEN leg.credit THEN -leg.amount END
        FROM lastro.payments AS sequel,
             LATERAL (SELECT * FROM lastro.legs WHERE posting = sequel.id OFFSET 0) AS leg
        WHERE sequel.origin = given.id AND leg.code = 9116
        UNION ALL
        SELECT amount FROM lastro.findings
        WHERE subject = given.id AND state = 'mended' AND findings.kind LIKE '%settle%'
            AND (SELECT origin FROM lastro.payments WHERE id = adjustment) IS NULL
    ) AS parts (amount)) AS mended,
    LATERAL (SELECT CASE
        WHEN ours.other_wallet IS NULL AND ours.kind NOT IN ('adjustment', 'funding') AND
             coalesce(ours.next_state, ours.state) IN ('settled', 'received', 'suspended')
        THEN CASE WHEN ours.inbound THEN ours.amount ELSE -ours.amount END ELSE 0 END AS amount) AS booked
    WHERE coalesce(theirs.amount, 0) <> booked.amount + mended.amount;
END
$$;

-- A credit in suspense, and the payments made of it. An adjustment may name any of them.
CREATE FUNCTION lastro.suspense_family(credit uuid) RETURNS uuid[] LANGUAGE sql STABLE
RETURN credit || ARRAY(SELECT id FROM lastro.payments WHERE origin = credit);

-- Money on its way out of suspense has gone, and money on its way back has not come.
CREATE FUNCTION lastro.taken_from_suspense(credit uuid) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT coalesce(sum(CASE WHEN NOT inbound AND state <> 'failed' THEN amount
                             WHEN inbound AND state = 'settled' THEN -amount END), 0)::bigint
    FROM lastro.payments WHERE origin = ANY ((SELECT lastro.suspense_family(credit))::uuid[])
$$;

-- One operator's wish to end a stuck payment, until a second agrees.
CREATE TABLE lastro.proposals (
    payment uuid PRIMARY KEY,
    verdict text NOT NULL,
    who text NOT NULL,
    at timestamptz NOT NULL
);

CREATE INDEX payments_funding ON lastro.payments (id) WHERE kind = 'funding';
CREATE INDEX payments_adjusting ON lastro.payments (id) WHERE kind = 'adjustment';
