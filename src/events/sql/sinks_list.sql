SELECT json_build_object(
    'first_position', (SELECT pruned_through + 1 FROM lastro.event_retention),
    'last_position', (SELECT max(head) FROM lastro.sequencer_steps),
    'sinks', ARRAY(SELECT json_build_object('name', name, 'position', position)
                   FROM lastro.sinks ORDER BY name))
