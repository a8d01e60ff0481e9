-- What tells a restored database, or a replaced ledger, from the ones that belong together.

-- Apart from lastro.books, which every payment reads, because this changes each second.
CREATE TABLE lastro.ledger_watch (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- These three are the ledger's timestamps.
    anchored_at bigint NOT NULL DEFAULT 0,      -- The anchor of the ledger that a server last ran on.
    rebuilt_at bigint NOT NULL DEFAULT 0,       -- The anchor of the latest one rebuilt from here.
    checked_through bigint NOT NULL DEFAULT 0,  -- The records know each of our chains up to this.
    -- Until then, a chain whose intent was lost with another server may still be on its way.
    wary_until timestamptz NOT NULL DEFAULT 'epoch'
);
INSERT INTO lastro.ledger_watch DEFAULT VALUES;

INSERT INTO lastro.reserved_event_prefixes VALUES ('opening.');

CREATE INDEX wallets_nameless ON lastro.wallets (serial) WHERE tax_id = '';

-- Of these chains, by their first legs' ids, those that are not booked.
CREATE FUNCTION lastro.unbooked_chains(ids uuid[], payment_ids uuid[])
RETURNS TABLE (first_id uuid, is_in_flight boolean) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT chain.id,
           (SELECT next_state IS NOT NULL AND legs[1] >> 24 & 255 = get_byte(uuid_send(chain.id), 15)
            FROM lastro.payments WHERE payments.id = chain.payment) IS TRUE
    FROM unnest(ids, payment_ids) AS chain (id, payment)
    WHERE (SELECT true FROM lastro.postings WHERE postings.id = chain.id) IS NULL;
END
$$;
