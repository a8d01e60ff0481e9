-- Returns a row once the upload has no lines left.
WITH deleted AS (
    DELETE FROM lastro.statement_lines WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM lastro.statement_lines WHERE upload = $1 ORDER BY line LIMIT $2))
    RETURNING 1
), marked AS (
    UPDATE lastro.statement_uploads
    SET has_lines = (SELECT count(*) FROM deleted) = $2,
        state = CASE state WHEN 'receiving' THEN 'superseded' ELSE state END
    WHERE id = $1 RETURNING has_lines
)
SELECT FROM marked WHERE NOT has_lines
