-- What lastro keeps about its exchanges with the rail connector.

-- The payments, among these, that hold their money and have no verdict.
CREATE FUNCTION lastro.payments_awaiting_verdict(ids uuid[]) RETURNS SETOF uuid
LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_indexscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT id FROM lastro.payments
    WHERE id = ANY (ids) AND state IN ('processing', 'review') AND next_state IS NULL;
END
$$;

-- An event from before `recent_from` may have come out of a backup: no connection is older than the
-- server or the database that it reached.
CREATE FUNCTION lastro.request_conditions(OUT is_halted boolean, OUT recent_from timestamptz)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    is_halted := NOT lastro.books_are_open();
    SELECT backend_start INTO recent_from FROM pg_stat_get_activity(pg_backend_pid());
END
$$;

-- Payments whose request or verdict has become a dead letter. A row commits with its letter, and is
-- deleted by the transaction that moves its payment to review.
CREATE TABLE lastro.dead_lettered_payments (
    letter uuid PRIMARY KEY,
    payment uuid NOT NULL,
    is_verdict boolean NOT NULL
);

CREATE FUNCTION lastro.note_dead_lettered_payment() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO lastro.dead_lettered_payments VALUES (NEW.id, NEW.event_key::uuid, NEW.source = 'inbox');
    RETURN NULL;
END
$$;

CREATE TRIGGER note_payment AFTER INSERT ON lastro.dead_letters FOR EACH ROW
WHEN (CASE NEW.source WHEN 'inbox' THEN NEW.event_type IN ('payment.settled', 'payment.rejected')
                      ELSE NEW.event_type IN ('payment_request', 'transfer_request') END
      AND NEW.event_key COLLATE "C" ~* '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$')
EXECUTE FUNCTION lastro.note_dead_lettered_payment();

-- The answer that each pix.notice got, kept for ever so that a repeat gets the same.
CREATE TABLE lastro.notices (
    end_to_end_id text COLLATE "C" PRIMARY KEY,
    amount bigint NOT NULL,
    account uuid,  -- As in lastro.wallets. NULL if the creditor's could not be read.
    reason text,   -- The SPI's code for a rejection. NULL if it was accepted.
    repeats bigint NOT NULL DEFAULT 0,
    answered_at timestamptz NOT NULL
);

-- Stores the answers of those that are new, and gives each id's row, in the order of the ids.
-- Callers give them sorted, so that two batches cannot wait for each other.
CREATE FUNCTION lastro.answer_notices(answered timestamptz, ids text[], amounts bigint[],
                                      accounts uuid[], reasons text[])
RETURNS SETOF lastro.notices LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan
SET enable_nestloop = off SET jit = off AS $$
BEGIN
    RETURN QUERY
    WITH stored AS (
        INSERT INTO lastro.notices AS old (end_to_end_id, amount, account, reason, answered_at)
        SELECT unnest(ids), unnest(amounts), unnest(accounts), unnest(reasons), answered
        ON CONFLICT (end_to_end_id) DO UPDATE SET repeats = old.repeats + 1
        RETURNING *
    )
    SELECT stored.* FROM unnest(ids) WITH ORDINALITY AS given (id, place)
    JOIN stored ON end_to_end_id = given.id ORDER BY place;
END
$$;
