WITH saved AS (
    UPDATE lastro.statement_uploads
    SET checked = $2, summary = $3::json, state = CASE WHEN $3 IS NULL THEN state ELSE 'matched' END
    WHERE id = $1 AND state = 'matching' RETURNING *
)
INSERT INTO lastro.rail_statements SELECT day, id, $4, summary FROM saved
WHERE summary IS NOT NULL AND NOT dry_run
ON CONFLICT (day) DO UPDATE
SET upload = excluded.upload, matched_at = excluded.matched_at, summary = excluded.summary
