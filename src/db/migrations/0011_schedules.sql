-- Scheduled payments, and the dates on which an operator has overruled the calendar.

-- Days count from 1970-01-01, and minutes from midnight in São Paulo. A business day's NULL hours
-- are the usual ones.
CREATE TABLE lastro.calendar_overrides (
    day integer PRIMARY KEY,
    business_day boolean NOT NULL,
    opens_minute integer,
    closes_minute integer CHECK (closes_minute > opens_minute),
    reason text NOT NULL
);

CREATE INDEX schedules_due ON lastro.payments (due_at, id) WHERE state = 'scheduled';
CREATE INDEX schedules_by_wallet ON lastro.payments (wallet, id) WHERE state = 'scheduled';
CREATE INDEX schedules_under_way ON lastro.payments (wallet)
WHERE state IN ('resolving', 'pending') AND 'scheduled' = ANY (past_states);

-- The head of the queue, less the wallets that wait for an earlier schedule's key or hold. The plan
-- is pinned, since statistics do not foresee that a day's schedules all fall due at once.
CREATE FUNCTION lastro.due_schedules(instant timestamptz, most bigint)
RETURNS TABLE (id uuid, version bigint, details text, due_at timestamptz) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT id, version, details, due_at FROM lastro.payments
    WHERE state = 'scheduled' AND due_at <= instant AND (SELECT halted IS NULL FROM lastro.books)
        AND wallet NOT IN (SELECT wallet FROM lastro.payments
                           WHERE state IN ('resolving', 'pending') AND 'scheduled' = ANY (past_states))
    ORDER BY due_at, id LIMIT most;
END
$$;
