-- The baseline of ./dev bench payments: a double-entry ledger in PostgreSQL alone.
CREATE TABLE accounts (
    id bigint PRIMARY KEY,
    balance bigint NOT NULL CHECK (balance >= 0),
    version bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

CREATE TABLE transfers (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    debit bigint NOT NULL,
    credit bigint NOT NULL,
    amount bigint NOT NULL CHECK (amount > 0),
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE entries (
    account bigint,
    version bigint,
    transfer bigint NOT NULL,
    amount bigint NOT NULL,
    balance bigint NOT NULL,
    PRIMARY KEY (account, version)
);

CREATE FUNCTION transfer(debit bigint, credit bigint, amount bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    made bigint;
    sign bigint := CASE WHEN debit < credit THEN -1 ELSE 1 END;
    low accounts;
    high accounts;
BEGIN
    -- Each update locks its account, the lower id first.
    UPDATE accounts SET balance = balance + sign * amount, version = version + 1
    WHERE id = least(debit, credit) RETURNING * INTO STRICT low;
    UPDATE accounts SET balance = balance - sign * amount, version = version + 1
    WHERE id = greatest(debit, credit) RETURNING * INTO STRICT high;
    INSERT INTO transfers (debit, credit, amount) VALUES (debit, credit, amount) RETURNING id INTO made;
    INSERT INTO entries VALUES (low.id, low.version, made, sign * amount, low.balance),
                               (high.id, high.version, made, -sign * amount, high.balance);
    RETURN made;
END
$$;
