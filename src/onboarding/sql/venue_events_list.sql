SELECT json_build_object('venue_events', ARRAY(
    SELECT lastro.venue_event_json(e) FROM lastro.venue_events e ORDER BY ends_at DESC, id LIMIT 1000
))
