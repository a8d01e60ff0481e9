-- No row if the times will not do.
INSERT INTO lastro.venue_events AS e (name, starts_at, ends_at, size, networks)
SELECT $1, starts, ends, $4, coalesce($5::text[], '{}')::cidr[]
FROM (SELECT CASE WHEN $2::text IS NULL THEN now() ELSE lastro.time_or_null($2) END,
             lastro.time_or_null($3)) given (starts, ends)
WHERE ends > greatest(starts, now()) AND ends <= starts + interval '744 hours'
  AND ends <= now() + interval '2 years'
RETURNING lastro.venue_event_json(e)
