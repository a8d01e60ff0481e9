"""From JetStream to the inbox."""

import signal
from contextlib import suppress

import pytest
from nats.js.errors import ServerError

from harness.lastro import Lastro
from harness.process import free_port, wait_until
from harness.rail import (
    CONSUMER,
    STREAM,
    SUBJECT,
    Rail,
    announced,
    break_effects,
    echo,
    echoed,
    publish,
    unacknowledged,
    wait_for_acknowledgements,
    wait_for_consumer,
)


@pytest.fixture
def nats(start_nats):
    return start_nats()


@pytest.fixture
def start_inbox(start_serve, nats):
    def start(**settings):
        server = start_serve(**{"NATS_URL": nats.url, "INBOX_RETRY_MS": 20, **settings})
        wait_for_consumer(server)
        return server

    return start


def names(count):
    return [f"id-{number:04}" for number in range(count)]


def letters(database):
    return database.query("SELECT reason, attempts, payload FROM lastro.dead_letters ORDER BY 1, 3")


@pytest.mark.threaded
def test_bad_messages_fail_none_of_their_batch(start_inbox, nats, database):
    server = start_inbox(NATS_INBOX_ACK_WAIT_MS=3_600_000)  # A redelivery would be counted.
    break_effects(database, "id-0100", "23514")
    server.stop()
    refused, conflict, no_event = echo("id-0100"), echo("id-0007", text="x"), b'{"amount": "1.00"}'
    large = b"x" * 1_000_000
    publish(nats, [*map(echo, names(200)), refused, conflict, echo("id-0007"), conflict])
    publish(nats, [no_event, no_event, b"", *[large] * 12])
    server.start()
    wait_for_acknowledgements(nats)

    assert echoed(database) == [id for id in names(200) if id != "id-0100"]
    # Two batches are at work at once, so either of the pair may have come first.
    [winner] = [each for each in announced(database, "rail.echoed") if each["id"] == "id-0007"]
    assert letters(database) == [
        ("conflicting_duplicate", 1, echo("id-0007") if winner.get("text") else conflict),
        ("constraint_violated", 1, refused),
        ("malformed_json", 1, b""),
        ("message_too_large", 1, large),
        ("missing_event", 1, no_event),
    ]
    assert len(announced(database, "dead_letter.created")) == len(server.logged("dead_letter")) == 5
    for outcome, count in {"applied": 199, "duplicate": 1, "dead": 19, "retry": 0}.items():
        assert server.metric("lastro_inbox_messages_total", via="nats", outcome=outcome) == count
    assert server.metric("lastro_db_batch_jobs_count", queue="inbox") < 50
    assert server.logged("inbox_disconnected") == []


def test_a_poison_message_ends_in_one_dead_letter_and_one_terminal_event(
    start_inbox, nats, database
):
    server = start_inbox()
    break_effects(database, "id-0001", "XX000")
    publish(nats, map(echo, names(3)))
    wait_for_acknowledgements(nats)
    assert echoed(database) == ["id-0000", "id-0002"]
    assert letters(database) == [("database_error", 5, echo("id-0001"))]
    [terminal] = announced(database, "dead_letter.created")
    assert (terminal["event_type"], terminal["event_key"]) == ("rail.echo", "id-0001")
    assert [line["attempts"] for line in server.logged("inbox_attempt_failed")] == [1, 2, 3, 4]


def test_a_database_outage_uses_no_attempt_and_acknowledges_nothing(
    start_inbox, nats, start_postgres
):
    postgres = start_postgres()
    server = start_inbox(DATABASE_URL=postgres.admin.url, INBOX_ATTEMPTS=1)
    postgres.crash()
    publish(nats, [*map(echo, names(5)), b"{}"])

    def retries():
        return server.metric("lastro_inbox_messages_total", via="nats", outcome="retry")

    wait_until(lambda: retries() >= 6 * 10, "ten deliveries of each")
    with Rail(server) as rail:
        answer = rail.send(echo("over-http"))
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")
    assert unacknowledged(nats) == 6
    wait_until(lambda: server.metric("lastro_inbox_backlog") == 6, "the gauge")

    postgres.start()
    wait_for_acknowledgements(nats)
    assert echoed(postgres.admin) == names(5)
    assert letters(postgres.admin) == [("missing_event", 1, b"{}")]


def test_another_instance_takes_what_a_killed_one_had_not_committed(start_inbox, nats, database):
    doomed = start_inbox(NATS_INBOX_ACK_WAIT_MS=500)
    with database.connect() as blocker:
        blocker.execute("LOCK lastro.inbox_receipts")
        publish(nats, map(echo, names(50)))
        wait_until(lambda: doomed.metric("lastro_db_workers_busy"), "a batch to start")
        doomed.kill()
    assert (unacknowledged(nats), echoed(database)) == (50, [])
    start_inbox()
    wait_for_acknowledgements(nats)
    assert echoed(database) == names(50)


@pytest.mark.threaded
def test_nats_may_be_down_at_boot_and_may_lose_its_store(start_serve, nats, database):
    nats.kill()
    server = start_serve(NATS_URL=nats.url)
    with Rail(server) as rail:
        assert rail.send(echo("id-0000")).status_code == 200
    assert server.metric("lastro_inbox_connected") == 0

    for count in 10, 20:
        nats.start()
        wait_for_consumer(server)
        publish(nats, map(echo, names(count)))
        wait_for_acknowledgements(nats)
        assert echoed(database) == names(count)
        nats.kill()
        nats.wipe()
        wait_until(lambda: server.metric("lastro_inbox_connected") == 0, "the loss to be seen")
    assert server.logged("inbox_disconnected")


def test_events_that_nats_lost_are_replayed_from_postgresql(start_inbox, nats, database):
    server = start_inbox()
    publish(nats, map(echo, names(20)))
    before = [message.data for message in nats.messages(20)]
    cursor = "SELECT position FROM lastro.sinks WHERE name = 'jetstream'"
    wait_until(lambda: database.value(cursor) == 20, "the sink to know that they are stored")
    nats.kill()
    nats.wipe()
    nats.start()
    with Rail(server) as rail:
        request = {"sink": "jetstream", "from_position": 1}
        assert rail.http.post("/v1/events/replay", json=request).json() == {**request, "events": 20}
    assert [message.data for message in nats.messages(20)] == before
    assert echoed(database) == names(20)


def test_a_stop_finishes_and_acknowledges_the_batch_in_hand(start_inbox, nats, database):
    server = start_inbox(NATS_INBOX_ACK_WAIT_MS=3_600_000)
    with database.connect() as blocker:
        blocker.execute("LOCK lastro.inbox_receipts")
        publish(nats, [echo("a")])
        wait_until(lambda: server.metric("lastro_db_workers_busy"), "a batch to start")
        server.signal(signal.SIGTERM)
        wait_until(lambda: server.logged("stopped"), "the drain")
    assert server.child.wait(timeout=30) == 0
    wait_for_acknowledgements(nats)
    assert echoed(database) == ["a"]


@pytest.mark.parametrize(
    "setting", [{"NATS_INBOX_SUBJECT": "rail.>.events"}, {"NATS_INBOX_CONSUMER": "lastro.inbox"}]
)
def test_a_name_that_nats_would_refuse_stops_start_up(tmp_path, database, setting):
    settings = {"DATABASE_URL": database.url, "NATS_URL": f"nats://127.0.0.1:{free_port()}"}
    server = Lastro(tmp_path, "serve", LASTRO_ISPB="12345678", **settings, **setting)
    assert next(iter(setting)) in server.refusal(2)


def test_a_consumer_that_could_lose_messages_is_not_used(start_serve, nats, database):
    nats.jetstream("add_stream", name=STREAM, subjects=[SUBJECT])
    nats.jetstream("add_consumer", STREAM, durable_name=CONSUMER, max_deliver=5)
    publish(nats, [echo("a")])
    server = start_serve(NATS_URL=nats.url, NATS_INBOX_SUBJECT=SUBJECT)

    def refusals():
        lines = server.logged("inbox_disconnected")
        return [line for line in lines if "no limit on deliveries" in line["cause"]]

    assert len(wait_until(refusals, "the refusal")) == 1
    assert echoed(database) == []

    def delete_consumer():
        # NATS reports an error if anything writes to the consumer's folder while it removes it.
        with server.paused(), suppress(ServerError):
            nats.jetstream("delete_consumer", STREAM, CONSUMER)

    delete_consumer()
    wait_until(lambda: echoed(database) == ["a"], "a consumer of lastro's own")
    assert nats.jetstream("consumer_info", STREAM, CONSUMER).config.max_deliver == -1

    # Deleted under a running inbox, it is made again and reads the stream from its start.
    delete_consumer()
    publish(nats, [echo("b")])
    wait_until(lambda: echoed(database) == ["a", "b"], "the consumer to be made again")
