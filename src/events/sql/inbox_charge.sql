-- Charges an attempt to each message in $1 and returns their totals, in order. Each call also
-- forgets some counts that are a month old.
WITH given AS (
    SELECT sha256(payload) AS fingerprint, place
    FROM unnest($1) WITH ORDINALITY AS given (payload, place)
), charged AS (
    INSERT INTO lastro.inbox_attempts AS old
    SELECT DISTINCT fingerprint, 1, now() FROM given ORDER BY fingerprint
    ON CONFLICT (fingerprint) DO UPDATE SET attempts = old.attempts + 1, charged_at = now()
    RETURNING fingerprint, attempts
), forgotten AS (
    DELETE FROM lastro.inbox_attempts WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM lastro.inbox_attempts
        WHERE charged_at < now() - interval '30 days'
          AND fingerprint NOT IN (SELECT fingerprint FROM given)
        LIMIT 2048 FOR UPDATE SKIP LOCKED
    ))
)
SELECT attempts FROM given JOIN charged USING (fingerprint) ORDER BY place
