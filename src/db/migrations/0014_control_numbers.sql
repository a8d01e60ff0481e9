-- The rail gives a TED out its control number with the verdict. It is kept among the details, and
-- not as the rail id, so that one which the rail repeats cannot keep a payment from settling.
CREATE FUNCTION lastro.control_number(details text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN substring(details FROM '"control_number":"([0-9A-Za-z]{1,35})"');

CREATE INDEX payments_by_control_number ON lastro.payments (lastro.control_number(details), id)
WHERE kind = 'ted' AND NOT inbound AND state = 'settled';
