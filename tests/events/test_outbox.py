"""From a writer's transaction to the event log, and out of it again by age."""

import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg import errors

from harness.postgres import PROGRAMS, append, append_many
from harness.process import wait_until
from harness.rail import Rail, echo

NO_POLL = {"EVENTS_POLL_MS": 3_600_000}


def logged(database, count, column="id::text"):
    """A column of the log, in order, once it has that many events."""
    enough = f"SELECT count(*) >= {count} FROM lastro.events"
    wait_until(lambda: database.value(enough), f"{count} events in the log")
    return [
        row[0] for row in database.query(f"SELECT {column} FROM lastro.events ORDER BY position")
    ]


def start_listening(start_serve, **settings):
    """A server that only a wake-up can make look at the outbox."""
    server = start_serve(**NO_POLL, **settings)
    wait_until(lambda: server.metric("lastro_events_listening"), "the listener")
    return server


def unseen_ranges(database):
    sql = "SELECT unseen FROM lastro.sequencer_steps ORDER BY head DESC LIMIT 1"
    return len(database.value(sql))


@pytest.mark.threaded
def test_a_late_commit_is_delivered_and_a_rollback_is_not(start_serve, database):
    start_listening(start_serve)
    with database.connect() as late, database.connect() as undone:
        first = append(late, key="late")
        append(undone, key="undone")
        prompt = [database.append(key="prompt") for _ in range(5)]
        assert logged(database, 5) == prompt
        undone.rollback()
        late.commit()
    assert logged(database, 6) == [*prompt, first]
    assert logged(database, 6, "position") == [1, 2, 3, 4, 5, 6]


def test_a_writer_waits_for_an_earlier_one_of_its_key(start_serve, database):
    start_serve()
    blocked = "SELECT FROM pg_stat_activity WHERE datname = %s AND wait_event = 'transactionid'"
    for count in (2, 4):  # The key's lock row is new, and then it is not.
        with ThreadPoolExecutor() as threads, database.connect() as connection:
            first = append(connection)
            second = threads.submit(database.append)
            wait_until(lambda: database.query(blocked, database.name), "the second writer to wait")
        assert logged(database, count)[-2:] == [first, second.result()]


@pytest.mark.threaded
def test_racing_writers_and_two_relays_keep_each_keys_order(start_serve, database):
    start_serve()
    start_serve()
    database.query("CREATE SEQUENCE turns")

    def write(seed):
        chance = random.Random(seed)
        committed = []
        with database.connect() as connection:
            for _ in range(60):
                key = f"key{chance.randrange(4)}"
                id = append(connection, key=key)
                turn = connection.execute("SELECT nextval('turns')").fetchone()[0]
                connection.execute("SELECT pg_sleep(%s)", [chance.random() ** 4 / 100])
                if chance.random() < 0.2:
                    connection.rollback()
                else:
                    connection.commit()
                    committed.append((key, turn, id))
        return committed

    with ThreadPoolExecutor(6) as threads:
        written = sorted(event for events in threads.map(write, range(6)) for event in events)
    log = logged(database, len(written), "ARRAY[key, id::text]")
    assert sorted(log, key=lambda event: event[0]) == [[key, id] for key, _, id in written]
    assert logged(database, 0, "position") == list(range(1, len(written) + 1))


def test_many_keys_fill_no_lock_table_and_block_no_other_key(start_serve, database):
    start_serve()
    with database.connect() as connection:
        connection.execute(
            "SELECT count(lastro.append_event('a', n::text, n)) FROM generate_series(1, 2000) n"
        )
        held = "SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()"
        assert connection.execute(held).fetchone()[0] < 50
        assert [database.append(key="unrelated")] == logged(database, 1)
    assert logged(database, 2001, "payload")[1:] == [str(n) for n in range(1, 2001)]


def test_a_long_transaction_does_not_make_the_relay_rescan(start_serve, database):
    start_serve().stop()
    step = "EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT lastro.sequence_events(100000)"
    with database.connect() as long, database.connect(autocommit=True) as relay:
        long.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        late = append(long, key="late")

        def pages_for(count):
            relay.execute(
                "INSERT INTO lastro.outbox (type, key, payload)"
                f" SELECT 'a', 'k', repeat('1', 100) FROM generate_series(1, {count})"
            )
            return relay.execute(step).fetchone()[0][0]["Plan"]["Shared Hit Blocks"]

        pages_for(1)
        before = pages_for(1)
        pages_for(20_000)
        assert pages_for(1) < before + 40  # The dead rows fill 500 pages.
    start_serve()
    assert logged(database, 20_004)[-1] == late


def test_numbers_that_rolled_back_are_forgotten(start_serve, database):
    start_serve()
    with database.connect() as oldest, database.connect() as writer:
        oldest.execute("SELECT pg_current_xact_id()")
        for _ in range(10):
            append(writer)
            writer.rollback()
            database.append()
        logged(database, 10)
        assert unseen_ranges(database) == 11
    wait_until(lambda: database.append() and unseen_ranges(database) == 1, "the gaps to close")


def test_large_events_move_in_bounded_batches(start_serve, database):
    server = start_listening(start_serve)
    largest = json.dumps("x" * (262_144 - 2))
    with database.connect() as connection:
        ids = [append(connection, payload=largest) for _ in range(40)]
    assert logged(database, 40) == ids
    assert server.metric("lastro_events_batch_events_bucket", le="16") >= 2
    assert 8 <= database.value("SELECT count(*) FROM lastro.read_events(0, 100)") <= 16


def test_delivery_goes_on_after_a_dump_and_restore(
    start_serve, start_postgres, start_nats, database
):
    nats = start_nats()
    server = start_serve(NATS_URL=nats.url)
    database.query(
        "DO $$ BEGIN FOR n IN 1..300 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$"
    )
    ids = [database.append() for _ in range(3)]
    nats.messages(3)
    server.stop()
    ids.append(database.append())
    dump = subprocess.run([PROGRAMS / "pg_dump", database.url], check=True, capture_output=True)
    restored = start_postgres().create_database()
    restore = [PROGRAMS / "psql", "-qX", "-v", "ON_ERROR_STOP=1", restored.url]
    subprocess.run(restore, input=dump.stdout, check=True, capture_output=True)

    start_serve(NATS_URL=nats.url, DATABASE_URL=restored.url)
    with restored.connect() as undone:
        append(undone)
        undone.rollback()
    ids.append(restored.append())
    assert [message.headers["Lastro-Id"] for message in nats.messages(5)] == ids
    wait_until(lambda: restored.append() and unseen_ranges(restored) == 1, "the gap to close")


def test_a_copy_that_left_the_sequence_behind_loses_nothing(start_serve, database):
    server = start_serve()
    ids = [database.append() for _ in range(5)]
    logged(database, 5)
    server.stop()
    database.query("ALTER SEQUENCE lastro.outbox_numbers RESTART")
    ids.append(database.append())
    server.start()
    assert logged(database, 6) == ids


def test_a_restarted_sequence_that_passes_the_old_one_at_once_loses_nothing(start_serve, database):
    start_serve().stop()
    append_many(database, 5, "'key'")
    database.query("SELECT lastro.sequence_events(100)")
    database.query("ALTER SEQUENCE lastro.outbox_numbers RESTART")
    database.query("SELECT lastro.sequence_events(100)")
    append_many(database, 10, "'key'", start=6)
    database.query("SELECT lastro.sequence_events(100)")
    assert logged(database, 0, "payload::int") == list(range(1, 16))


def test_its_own_commits_wake_the_relay_and_notify_nobody(start_serve, database):
    server = start_listening(start_serve)
    with Rail(server) as rail, database.connect(autocommit=True) as listener:
        listener.execute("LISTEN lastro_events")
        rail.send(echo("own"))
        assert logged(database, 1, "key") == ["own"]
        listener.execute("NOTIFY lastro_events, 'end'")
        assert next(listener.notifies(timeout=30, stop_after=1)).payload == "end"


def test_its_own_events_skip_the_outbox_unless_they_would_wait_or_overtake(start_serve, database):
    start_serve().stop()
    own = "SELECT lastro.append_own_events('{lastro.own}', '{key}', ARRAY[%s::text])"
    database.query(own, 1)
    with database.connect() as holder:
        holder.execute(own, [2])
        database.query(own, 3)
    database.query(own, 4)
    assert logged(database, 0, "payload") == ["1", "2"]
    database.query("SELECT lastro.sequence_events(10)")
    database.query(own, 5)
    assert logged(database, 0, "ARRAY[position, payload::int]") == [[n, n] for n in range(1, 6)]


def test_its_own_commits_wake_an_instance_that_holds_a_lease(start_serve, database):
    server = start_listening(start_serve)
    database.query("SELECT lastro.hold_lease('jetstream', gen_random_uuid(), 3600000)")
    with Rail(server) as rail, database.connect(autocommit=True) as listener:
        listener.execute("LISTEN lastro_events")
        ids = (f"own-{n}" for n in range(10**6))

        def is_heard():
            rail.send(echo(next(ids)))
            return list(listener.notifies(timeout=0.1, stop_after=1))

        wait_until(is_heard, "a notification")


def test_the_poll_finds_what_sent_no_notification(start_serve, database):
    start_serve(EVENTS_POLL_MS=50)
    database.query("INSERT INTO lastro.outbox (type, key, payload) VALUES ('lastro.quiet', 'k', 1)")
    assert logged(database, 1, "type") == ["lastro.quiet"]


def test_the_listener_comes_back(start_serve, database):
    start_listening(start_serve)
    assert database.query(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
        " WHERE datname = %s AND application_name = 'lastro listener'",
        database.name,
    ) == [(True,)]
    for count in (1, 2):
        assert database.append() == logged(database, count)[-1]


def test_bad_events_are_refused_with_the_cause(start_serve, database):
    start_serve()
    invalid, reserved = errors.InvalidParameterValue, errors.InsufficientPrivilege
    types = (None, "", "a b", "a..b", ".a", "a.", "a.*", "a.>", "a\n", "pedido.ação", "a" * 129)
    own = ("payment.settled", "PIX.credited", "payment_request", "dead_letter.created")
    keys = (None, "", " a", "a ", "a\r\nb", "é" * 129)
    cases = [
        *(({"type": type}, invalid, "event type") for type in types),
        *(({"type": type}, reserved, "reserved") for type in own),
        *(({"key": key}, invalid, "event key") for key in keys),
        ({"payload": None}, invalid, "payload"),
        ({"payload": "{oops"}, errors.InvalidTextRepresentation, "json"),
        ({"payload": ""}, errors.InvalidTextRepresentation, "json"),
        ({"payload": "1" * 262_145}, errors.ProgramLimitExceeded, "limit is 262144"),
    ]
    with database.connect(autocommit=True) as connection:
        for event, error, cause in cases:
            with pytest.raises(error, match=cause):
                append(connection, **event)
        good = append(connection, "payments.sent", "é" * 128)
    assert logged(database, 1) == [good]


def test_another_application_needs_the_grant_and_gets_nothing_more(start_serve, database):
    start_serve()
    role = f"shop_{database.name}"
    with database.connect(autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role}; GRANT USAGE ON SCHEMA lastro TO {role}")
        connection.execute(f"SET ROLE {role}")
        with pytest.raises(errors.InsufficientPrivilege):
            append(connection)
        database.query(f"GRANT EXECUTE ON FUNCTION lastro.append_event TO {role}")
        connection.execute("SELECT lastro.append_event('a', 'k', jsonb_build_object('n', 1))")
        for forbidden in (
            "SELECT lastro.append_own_events('{pix.credited}', '{k}', '{1}')",
            "SELECT lastro.read_events(0, 1)",
            "SELECT lastro.replay_events('jetstream', 1)",
        ):
            with pytest.raises(errors.InsufficientPrivilege):
                connection.execute(forbidden)
    assert logged(database, 1, "payload") == ['{"n": 1}']


def test_a_callers_own_cast_does_not_run_with_lastros_rights(start_serve, database):
    start_serve()
    database.query(
        "CREATE TYPE flag AS ENUM ('true');"
        "CREATE FUNCTION who(flag) RETURNS text RETURN to_json(current_user)::text;"
        "CREATE CAST (flag AS text) WITH FUNCTION who;"
        "SELECT lastro.append_event('a', 'k', 'true'::flag)"
    )
    assert logged(database, 1, "payload") == ["true"]


def test_only_what_is_old_and_delivered_is_pruned(start_serve, database):
    server = start_serve()
    for _ in range(10):
        database.append()
    logged(database, 10)
    server.stop()

    def kept_after(*statements):
        with database.connect() as connection:
            for statement in (*statements, "SELECT lastro.prune_events('1 day', 100)"):
                connection.execute(statement)
        return logged(database, 0, "position")[0]

    age = "UPDATE lastro.events SET created_at = now() - interval '2 days' WHERE position <> 8"
    assert kept_after(age, "DELETE FROM lastro.sinks") == 1
    assert kept_after("INSERT INTO lastro.sinks VALUES ('slow', 2, NULL), ('retrying', 10, 5)") == 3
    assert kept_after("UPDATE lastro.sinks SET position = 10") == 5
    assert kept_after("UPDATE lastro.sinks SET needed_from = NULL") == 8
    with pytest.raises(psycopg.Error, match="holds positions 8 to 10"):
        database.query("SELECT lastro.replay_events('slow', 7)")
