"""Connections and the pool, through routes that use them."""

import json
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from harness.postgres import PgBouncer
from harness.process import wait_until
from harness.proxy import Proxy
from harness.rail import Rail, echo

pytestmark = pytest.mark.threaded

WRITE = {"sink": "test", "from_position": 1}

# A short deadline passes in a worker's hands, or on a busy machine before a worker has the call.
TOO_LATE = {(503, "database_unavailable", True), (504, "deadline_exceeded", True)}


@pytest.fixture
def start_client(start_serve, stack):
    def start(**settings):
        server = start_serve(**settings)
        return server, stack.enter_context(Rail(server))

    return start


@pytest.fixture
def proxy(database, stack):
    return stack.enter_context(Proxy(database.port))


def read(rail, **options):
    return rail.http.get("/v1/dead-letters", **options)


def write(rail, **options):
    """A call that is one transaction, and adds one to `writes`."""
    return rail.http.post("/v1/events/replay", json=WRITE, **options)


def prepare_writes(database):
    database.query("SELECT lastro.open_sink('test')")
    database.append()
    wait_until(lambda: database.query("SELECT FROM lastro.events"), "an event")


def writes(database):
    return database.value("SELECT replays FROM lastro.sinks WHERE name = 'test'")


def verdict(response):
    return response.status_code, response.json()["code"], response.json()["not_sent"]


def within(milliseconds):
    return {"headers": {"Request-Timeout-Ms": str(milliseconds)}}


@contextmanager
def writes_blocked(database):
    with database.connect() as connection:
        connection.execute("SELECT FROM lastro.sinks WHERE name = 'test' FOR UPDATE")
        yield


@contextmanager
def abandoned_write(server):
    """Its caller resets the connection when the block ends."""
    host, port = server.http_address.split(":")
    body = json.dumps(WRITE)
    with socket.create_connection((host, int(port))) as caller:
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        caller.sendall(
            f"POST /v1/events/replay HTTP/1.1\r\nHost: {host}\r\nContent-Length: {len(body)}\r\n"
            f"Authorization: Bearer {server.token}\r\n\r\n{body}".encode()
        )
        yield


def test_a_commit_whose_answer_is_lost_is_unknown(start_client, database, proxy):
    _, rail = start_client(DATABASE_URL=database.through(proxy.port).url, DATABASE_POOL_SIZE=1)
    prepare_writes(database)
    assert write(rail).status_code == 200
    database.query("""
        CREATE FUNCTION pass_gate() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER gate AFTER UPDATE ON lastro.sinks
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pass_gate()""")
    at_the_gate = """SELECT FROM pg_stat_activity WHERE datname = current_database()
                     AND wait_event = 'advisory' AND query = 'COMMIT'"""
    with ThreadPoolExecutor() as threads, database.connect() as gate:
        gate.execute("SELECT pg_advisory_xact_lock(1)")
        call = threads.submit(write, rail, **within(5000))
        wait_until(lambda: database.query(at_the_gate), "the commit to begin")
        with proxy.holding("replies"):
            gate.rollback()
            assert verdict(call.result()) == (503, "commit_unknown", False)
            wait_until(lambda: writes(database) == 2, "the commit")
            assert verdict(write(rail, **within(1000))) in TOO_LATE
    assert write(rail).status_code == 200
    assert writes(database) == 3


def test_a_hung_database_makes_it_unready_and_cannot_keep_it_from_stopping(
    start_client, database, proxy
):
    server, rail = start_client(DATABASE_URL=database.through(proxy.port).url, DATABASE_POOL_SIZE=1)
    assert read(rail).status_code == 200
    with proxy.holding():
        assert verdict(read(rail, **within(1000))) in TOO_LATE
        wait_until(lambda: "database is not answering" in server.probe("/readyz")[1], "unreadiness")
        assert server.probe("/healthz")[0] == 200
        server.stop()


def test_it_reconnects_after_a_crash_without_failing_a_call(start_client, start_postgres):
    postgres = start_postgres()
    database = postgres.create_database()
    server, rail = start_client(DATABASE_URL=database.url, DATABASE_POOL_SIZE=1)
    prepare_writes(database)
    assert write(rail).status_code == 200
    postgres.crash()
    wait_until(lambda: server.metric("lastro_db_up") == 0, "the crash to show")
    postgres.start()
    assert write(rail).status_code == 200
    assert writes(database) == 2
    wait_until(lambda: server.ready, "readiness")
    database.append()
    wait_until(lambda: len(database.query("SELECT FROM lastro.events")) == 2, "the relay")


def test_it_does_not_stay_on_a_connection_that_cannot_write(
    start_client, database, shared_postgres, proxy
):
    _, rail = start_client(DATABASE_URL=database.through(proxy.port).url, DATABASE_POOL_SIZE=1)
    prepare_writes(database)
    read_only = f"ALTER DATABASE {database.name} SET default_transaction_read_only ="
    shared_postgres.admin.query(f"{read_only} on")
    proxy.reset()
    assert verdict(write(rail)) == (503, "database_unavailable", True)
    shared_postgres.admin.query(f"{read_only} off")
    assert write(rail).status_code == 200


def test_a_statement_that_waits_too_long_is_ended_by_the_server(start_client, database):
    _, rail = start_client()
    prepare_writes(database)
    waiting = "SELECT FROM pg_stat_activity WHERE datname = %s AND wait_event = 'transactionid'"
    with writes_blocked(database):

        def is_cancelled():
            answer = write(rail, **within(1000))
            assert answer.status_code in (503, 504)
            return "SQLSTATE 57014" in answer.json()["detail"] and verdict(answer)

        assert wait_until(is_cancelled, "PostgreSQL's no") == (503, "database_unavailable", True)
        wait_until(lambda: not database.query(waiting, database.name), "the statement to end")
    assert writes(database) == 0


def test_the_wait_queue_is_bounded_and_the_relay_goes_on(start_client, database):
    server, rail = start_client(
        DATABASE_POOL_SIZE=1, DATABASE_QUEUE_MAX=2, DATABASE_DEADLINE_MS=60_000
    )
    prepare_writes(database)

    def wait_for_queue(length):
        wait_until(
            lambda: server.metric("lastro_db_jobs_waiting", queue="routes") == length, length
        )

    with ThreadPoolExecutor() as threads, writes_blocked(database):
        calls = [threads.submit(write, rail)]
        wait_until(lambda: server.metric("lastro_db_workers_busy") == 1, "a busy worker")
        assert verdict(write(rail, **within(200))) == (504, "deadline_exceeded", True)
        with abandoned_write(server):
            wait_for_queue(1)
        wait_for_queue(0)
        calls += [threads.submit(write, rail) for _ in range(2)]
        wait_for_queue(2)
        assert verdict(write(rail)) == (503, "overloaded", True)
        database.append()
        wait_until(lambda: len(database.query("SELECT FROM lastro.events")) == 2, "the relay")
    assert [call.result().status_code for call in calls] == [200] * 3
    assert writes(database) == 3


def test_a_running_call_survives_its_caller_and_a_drain(start_client, database):
    server, _ = start_client(DATABASE_DEADLINE_MS=60_000)
    prepare_writes(database)
    with ThreadPoolExecutor() as threads, writes_blocked(database):
        with abandoned_write(server):
            wait_until(lambda: server.metric("lastro_db_workers_busy") == 1, "a busy worker")
        stopped = threads.submit(server.stop)
        wait_until(lambda: server.logged("stopped"), "the listeners to drain")
    stopped.result()
    assert writes(database) == 1


def test_the_servers_defaults_do_not_weaken_transactions(start_client, database):
    database.query(
        f"ALTER DATABASE {database.name} SET synchronous_commit = off;"
        f"ALTER DATABASE {database.name} SET default_transaction_isolation = serializable"
    )
    _, rail = start_client()
    prepare_writes(database)
    database.query("""
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE '%, %', current_setting('synchronous_commit'),
                current_setting('transaction_isolation') USING DETAIL = 'private';
        END $$;
        CREATE TRIGGER tell BEFORE UPDATE ON lastro.sinks EXECUTE FUNCTION tell()""")
    response = write(rail)
    assert verdict(response) == (500, "database_error", True)
    assert response.json()["detail"] == "on, read committed (SQLSTATE P0001)"


def test_an_error_quotes_no_value(start_client, database):
    server, rail = start_client()
    prepare_writes(database)
    database.query("ALTER TABLE lastro.sinks ADD CHECK (replays = 0 OR name::integer = 0)")
    assert write(rail).json()["detail"] == "a value is malformed or out of range (SQLSTATE 22P02)"
    assert '\\"test\\"' not in server.log


def test_everything_works_through_pgbouncer(
    start_client, start_nats, shared_postgres, database, tmp_path, stack
):
    pooler = stack.enter_context(PgBouncer(tmp_path, shared_postgres))
    pooled = database.through(pooler.port)
    nats = start_nats()
    settings = {"DATABASE_URL": pooled.url, "NATS_URL": nats.url, "EVENTS_POLL_MS": 3_600_000}
    server, rail = start_client(**settings)
    with ThreadPoolExecutor(8) as threads:
        calls = list(threads.map(lambda n: rail.send(echo(str(n))), range(100)))
    assert {call.status_code for call in calls} == {200}
    pooled.append()
    assert len(nats.messages(101)) == 101
    assert verdict(write(rail)) == (404, "sink_not_found", True)
    wait_until(lambda: server.logged("polling_for_events"), "the listener to give up")
    state = """SELECT current_setting('statement_timeout'),
        (SELECT count(*) FROM pg_listening_channels()),
        (SELECT count(*) FROM pg_prepared_statements)"""
    assert {row for _ in range(9) for row in pooled.query(state)} == {("0", 0, 0)}
    server.stop()

    direct, _ = start_client(**settings, DATABASE_LISTEN_URL=database.url)
    wait_until(lambda: direct.metric("lastro_events_listening"), "the listener")
    direct.stop()
