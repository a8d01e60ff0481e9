SELECT lastro.describe_dead_letter(letter), state, source, target, event_id, event_type, event_key,
       reason, detail, attempts, payload
FROM lastro.dead_letters AS letter WHERE id = $1
