-- Looks before it creates, since even IF NOT EXISTS needs the right to create.
DO $$
BEGIN
    IF current_setting('server_version_num')::integer < 140000 THEN
        RAISE 'lastro needs PostgreSQL 14 or later, not %', current_setting('server_version');
    END IF;
    IF current_setting('server_encoding') <> 'UTF8' THEN
        RAISE 'lastro needs a database with ENCODING UTF8, not %', current_setting('server_encoding');
    END IF;
    -- Advisory locks whose first number is this one, "lstr" in ASCII, are lastro's.
    PERFORM pg_advisory_xact_lock(1819505778, 1);
    -- Running instances queue behind a lock that a migration holds or waits for.
    PERFORM set_config('lock_timeout', '30s', true),
            set_config('idle_in_transaction_session_timeout', '60s', true);
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'lastro') THEN
        CREATE SCHEMA lastro;
    END IF;
    IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'lastro' AND tablename = 'migrations') THEN
        CREATE TABLE lastro.migrations (
            version integer PRIMARY KEY,
            name text NOT NULL,
            applied_at timestamptz NOT NULL DEFAULT now()
        );
    END IF;
END
$$
