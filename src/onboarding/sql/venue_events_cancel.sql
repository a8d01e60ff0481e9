UPDATE lastro.venue_events e SET cancelled = true WHERE id = $1 RETURNING lastro.venue_event_json(e)
