"""Start-up against a database."""

import signal

import pytest

from harness.lastro import Lastro, run_lastro
from harness.process import ROOT, free_port, wait_until

ISPB = {"LASTRO_ISPB": "1234567A"}
VERSIONS = sorted(int(path.name[:4]) for path in (ROOT / "src/db/migrations").iterdir())


@pytest.fixture
def refusal(tmp_path):
    def run(status=1, **settings):
        off = dict.fromkeys(("GRPC_ADDR", "HTTP_ADDR", "METRICS_ADDR"), "off")
        result = run_lastro("serve", **{"LASTRO_DATA": tmp_path, **ISPB, **off, **settings})
        assert result.returncode == status, result.stderr
        return result.stderr

    return run


def test_instances_that_start_together_migrate_once(database, tmp_path, stack, start_lastro):
    shared = {
        "DATABASE_URL": database.url,
        "TB_ADDRESSES": start_lastro(native=True).native_address,
    }
    servers = [Lastro(tmp_path / name, "serve", **shared, **ISPB) for name in "abc"]
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND wait_event = 'advisory'"
    with database.connect() as gate:
        gate.execute("SELECT pg_advisory_xact_lock(1819505778, 1)")
        for server in servers:
            server.spawn()
            stack.callback(server.stop)
        wait_until(lambda: database.value(waiting, database.name) == 3, "all to reach the lock")
    wait_until(lambda: all(server.ready for server in servers), "all to be ready")
    assert [line["version"] for each in servers for line in each.logged("migrating")] == VERSIONS


def test_every_table_can_be_updated_under_a_publication(start_serve, database):
    start_serve()
    without_a_primary_key = """
        SELECT relname FROM pg_class WHERE relnamespace = 'lastro'::regnamespace AND relkind = 'r'
        AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)"""
    assert database.query(without_a_primary_key) == []


def test_a_newer_schema_is_refused(start_serve, database, refusal):
    start_serve().stop()
    database.query("INSERT INTO lastro.migrations VALUES (9000, 'future')")
    assert "schema version 9000" in refusal(DATABASE_URL=database.url)


def test_a_migration_that_fails_leaves_nothing(database, refusal):
    database.query("CREATE SCHEMA lastro CREATE TABLE leases ()")
    assert '"leases" already exists' in refusal(DATABASE_URL=database.url)
    assert database.query("SELECT tablename FROM pg_tables WHERE schemaname = 'lastro'") == [
        ("leases",)
    ]


def test_a_migration_that_loses_a_deadlock_is_tried_again(start_serve, database):
    database.query("""
        CREATE SEQUENCE tries;
        CREATE FUNCTION lose() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            IF nextval('tries') <= 2 THEN RAISE deadlock_detected; END IF;
        END $$;
        CREATE EVENT TRIGGER lose ON ddl_command_end WHEN TAG IN ('CREATE VIEW')
            EXECUTE FUNCTION lose()""")
    start_serve()
    assert database.value("SELECT max(version) FROM lastro.migrations") == VERSIONS[-1]


def test_the_owner_of_a_schema_needs_no_other_rights(start_serve, database):
    role = f"owner_{database.name}"
    database.query(f"CREATE ROLE {role} LOGIN; CREATE SCHEMA lastro AUTHORIZATION {role}")
    start_serve(DATABASE_URL=database.url.replace("lastro@", f"{role}@"))
    database.append()
    wait_until(lambda: database.query("SELECT FROM lastro.events"), "the event")


def test_a_database_that_is_not_utf8_is_refused(shared_postgres, refusal):
    database = shared_postgres.create_database("ENCODING LATIN1 TEMPLATE template0")
    assert "ENCODING UTF8, not LATIN1" in refusal(DATABASE_URL=database.url)


def test_a_wrong_name_is_refused_without_waiting(database, refusal):
    patient = {"DATABASE_START_TIMEOUT_MS": 3_600_000}
    assert "does not exist" in refusal(DATABASE_URL=database.url + "x", **patient)
    assert "does not exist" in refusal(
        DATABASE_URL=database.url.replace("lastro@", "x@"), **patient
    )


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgres://me:hunter2@127.0.0.1:{port}/db", "Connection refused"),
        ("postgres://me:hunter2%zz@127.0.0.1:{port}/db", "% written as %25"),
        ("postgres://me:a@hunter2@127.0.0.1:{port}/db", "@ as %40"),
        ("postgres://me:hunter2/a@127.0.0.1:{port}/db", "/ as %2F"),
        ("mysql://me:hunter2@127.0.0.1:{port}/db", "must look like"),
    ],
)
def test_no_error_shows_the_password(refusal, url, cause):
    status = 1 if cause == "Connection refused" else 2
    message = refusal(
        status, DATABASE_URL=url.format(port=free_port()), DATABASE_START_TIMEOUT_MS=50
    )
    assert cause in message
    assert "hunter2" not in message


def test_a_signal_ends_the_wait_for_the_database(tmp_path, stack):
    url = f"postgres://me@127.0.0.1:{free_port()}/db"
    server = Lastro(
        tmp_path, "serve", DATABASE_URL=url, DATABASE_START_TIMEOUT_MS=3_600_000, **ISPB
    )
    server.spawn()
    stack.callback(server.kill)
    wait_until(lambda: server.logged("database_failed"), "the first try")
    server.signal(signal.SIGTERM)
    assert server.child.wait(timeout=30) == 0


@pytest.mark.parametrize("ispb", [None, "1234567", "123456789", "1234-678"])
def test_serve_needs_an_ispb(refusal, ispb):
    assert "LASTRO_ISPB" in refusal(2, LASTRO_ISPB=ispb)


def test_serve_needs_a_database(refusal):
    assert "set DATABASE_URL" in refusal(2, LASTRO_DATA=None)
