"""From the event log to JetStream."""

import json
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest

from harness.certificates import Authority
from harness.lastro import run_lastro
from harness.postgres import append_many
from harness.process import wait_until
from harness.rail import Rail

STREAM = "LASTRO_EVENTS"
EMPTY = "SELECT count(*) = 0 FROM lastro.outbox"
DELIVERED = """SELECT position = (SELECT max(position) FROM lastro.events)
               FROM lastro.sinks WHERE name = 'jetstream'"""


@pytest.fixture
def nats(start_nats):
    return start_nats()


@pytest.fixture
def start_sink(start_serve, nats):
    return lambda **settings: start_serve(**{"NATS_URL": nats.url, **settings})


def by_key(messages):
    keys = defaultdict(list)
    for message in messages:
        keys[message.headers["Lastro-Key"]].append(json.loads(message.data))
    return keys


def wait_for_cause(server, words, event="jetstream_failed"):
    """It need not be the first: on a busy machine a try may time out."""
    wait_until(lambda: any(words in line["cause"] for line in server.logged(event)), words)


def wait_for_cursor(database):
    wait_until(lambda: database.value(DELIVERED), "the cursor")


def fill(database, count):
    database.query(
        "INSERT INTO lastro.outbox (type, key, payload)"
        f" SELECT 'order.placed', mod(n, 7), n FROM generate_series(1, {count}) n;"
        "NOTIFY lastro_events"
    )


def settle_in(nats, database):
    """Gets the sink past its first batch, after which it asks for one answer to a whole batch."""
    for count, total in (1, 1), (4200, 4201):
        fill(database, count)
        wait_until(lambda total=total: nats.count() >= total, "the first events")
    wait_for_cursor(database)
    nats.jetstream("purge_stream", STREAM)


@pytest.mark.threaded
def test_a_message_carries_the_exact_payload_and_the_id(start_sink, nats, database):
    start_sink(EVENTS_POLL_MS=3_600_000)
    payload = '{"z": 1.10,  "a":"São \\u00e9", "z": 18446744073709551617}\n'
    id = database.append("order.placed", "order 7", payload)
    [message] = nats.messages(1)
    assert (message.subject, message.data) == ("lastro.events.order.placed", payload.encode())
    assert message.headers == {
        "Nats-Msg-Id": id,
        "Lastro-Id": id,
        "Lastro-Type": "order.placed",
        "Lastro-Key": "order 7",
        "Lastro-Position": "1",
    }


def test_a_key_cannot_pass_for_a_header(start_sink, nats, database):
    start_sink()
    keys = [f"{name}: x" for name in ("Nats-Msg-Id", "Nats-Expected-Stream", "Nats-Rollup")]
    keys = [*keys, "ação 100%"] * 8
    for key in keys:
        database.append(key=key)
    received = [unquote(message.headers["Lastro-Key"]) for message in nats.messages(len(keys))]
    assert sorted(received) == sorted(keys)


@pytest.mark.threaded
def test_busy_keys_keep_their_order(start_sink, nats, database):
    start_sink()
    settle_in(nats, database)
    append_many(database, 900, "'key' || mod(n, 3)")
    assert by_key(nats.messages(900)) == {f"key{n % 3}": list(range(n, 901, 3)) for n in (1, 2, 3)}


def test_a_backlog_goes_out_whole_and_in_the_order_of_each_key(start_sink, nats, database):
    start_sink()
    settle_in(nats, database)
    fill(database, 13000)
    assert by_key(nats.messages(13000)) == {
        str(n % 7): list(range(n, 13001, 7)) for n in range(1, 8)
    }


def test_subjects_follow_the_rules(start_sink, nats, database):
    rules = "order.paid=shop.paid, order.*=shop.all.{type}, shop.{type}"
    start_sink(NATS_EVENTS_SUBJECTS=rules, NATS_EVENTS_STREAM="SHOP")
    for type in ("order.paid", "order.paid.late", "orders"):
        database.append(type)
    subjects = [message.subject for message in nats.messages(3, "SHOP")]
    assert subjects == ["shop.paid", "shop.all.order.paid.late", "shop.orders"]


@pytest.mark.threaded
def test_a_failing_key_delays_no_other_and_keeps_its_order(start_sink, nats, database):
    nats.jetstream("add_stream", name=STREAM, subjects=["lastro.events.>"], max_msg_size=1000)
    server = start_sink(NATS_PUBLISH_RETRY_MS=1, NATS_PUBLISH_ATTEMPTS=1000)
    settle_in(nats, database)
    database.query(
        "INSERT INTO lastro.outbox (type, key, payload) SELECT 'order.placed', 'stuck',"
        " n || repeat(' ', 2000 * (n = 3)::int) FROM generate_series(1, 10000) n"
    )
    append_many(database, 2000, "'healthy' || mod(n, 1000)")
    keys = by_key(nats.messages(2002))
    assert keys.pop("stuck") == [1, 2]
    assert keys == {f"healthy{n % 1000}": [n, n + 1000] for n in range(1, 1001)}
    wait_for_cause(server, "size", "publish_failed")

    nats.jetstream("update_stream", name=STREAM, subjects=["lastro.events.>"], max_msg_size=-1)
    append_many(database, 10, "'stuck'", start=10001)
    assert by_key(nats.messages(12010))["stuck"] == list(range(1, 10011))


def test_an_event_that_keeps_failing_is_a_dead_letter_that_outlives_the_log(
    start_sink, nats, database
):
    stream = {"name": STREAM, "subjects": ["lastro.events.>"]}
    nats.jetstream("add_stream", **stream, max_msg_size=2000)
    server = start_sink(NATS_PUBLISH_ATTEMPTS=3, NATS_PUBLISH_RETRY_MS=1, EVENTS_RETENTION_S=0)
    payload = json.dumps("é" * 2000, ensure_ascii=False)
    id = database.append(payload=payload)
    follower = database.append()
    messages = {message.headers["Lastro-Type"]: message for message in nats.messages(2)}
    assert messages["order.placed"].headers["Lastro-Id"] == follower
    assert id in messages["dead_letter.created"].data.decode()
    with Rail(server) as client:
        [letter] = client.letters()
        assert (letter["source"], letter["event_id"], letter["attempts"]) == ("jetstream", id, 3)

        wait_until(lambda: not database.query("SELECT FROM lastro.events"), "an empty log")
        nats.jetstream("update_stream", **stream, max_msg_size=-1)
        assert client.http.post(f"/v1/dead-letters/{letter['id']}/replay").status_code == 200
    [message] = wait_until(lambda: [m for m in nats.messages() if m.headers["Lastro-Id"] == id], id)
    assert message.data.decode() == payload


def test_an_event_past_the_servers_limit_fails_alone(start_serve, start_nats, database):
    nats = start_nats("max_payload: 4096")
    server = start_serve(NATS_URL=nats.url)
    settle_in(nats, database)
    database.query(
        "SELECT count(lastro.append_event('a', CASE n WHEN 0 THEN 'large' ELSE 'key' END,"
        " n || repeat(' ', 5000 * (n = 0)::int))) FROM generate_series(0, 100) n"
    )
    assert by_key(nats.messages(100)) == {"key": list(range(1, 101))}
    wait_for_cause(server, "max_payload", "publish_failed")
    wait_until(lambda: server.metric("lastro_events_backlog", stage="jetstream_retry") == 1, "one")


def test_another_publisher_on_the_stream_costs_no_event_and_no_order(start_sink, nats, database):
    start_sink()
    settle_in(nats, database)

    def ours():
        return [message for message in nats.messages() if "Lastro-Id" in message.headers]

    async def interfere(client):
        number = 0
        while not (writer.done() and database.value(EMPTY) and database.value(DELIVERED)):
            for _ in range(20):
                number += 1
                await client.publish("lastro.events.other", headers={"Nats-Msg-Id": str(number)})
                await client.flush()

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(append_many, database, 2000, "'key' || mod(n, 10)")
        nats.run(interfere)
    assert by_key(ours()) == {f"key{n % 10}": list(range(n, 2001, 10)) for n in range(1, 11)}


@pytest.mark.parametrize(
    ("permissions", "subjects", "cause"),
    [
        ('permissions: {publish: {deny: "lastro.events.secret"}}', ">", "may not publish"),
        ("", "order.>", "no stream takes"),
    ],
)
def test_an_event_that_gets_no_answer_holds_back_its_key_alone(
    start_serve, start_nats, database, permissions, subjects, cause
):
    nats = start_nats(
        f"authorization {{users: [{{user: me, password: word, {permissions}}}]}}",
        user="me",
        password="word",
    )
    nats.jetstream("add_stream", name=STREAM, subjects=[f"lastro.events.{subjects}"])
    server = start_serve(NATS_URL=nats.url, NATS_USER="me", NATS_PASSWORD="word")
    type = "CASE n WHEN 3 THEN 'secret' ELSE 'order.placed' END"
    append_many(database, 8, "'key' || mod(n, 2)", type)
    wait_for_cause(server, cause, "publish_failed")
    assert by_key(nats.messages(5)) == {"key0": [2, 4, 6, 8], "key1": [1]}


@pytest.mark.threaded
def test_events_wait_while_nats_is_down_at_boot_or_later(start_sink, nats, database):
    nats.kill()
    server = start_sink(NATS_PUBLISH_ATTEMPTS=1, EVENTS_RETENTION_S=0)
    append_many(database, 50, "'key'")
    wait_for_cause(server, "cannot connect")
    wait_until(lambda: server.metric("lastro_events_backlog", stage="jetstream") == 50, "a backlog")
    wait_until(
        lambda: server.metric("lastro_events_oldest_age_ms", stage="jetstream") > 0, "its age"
    )
    nats.start().messages(50)
    nats.kill()
    append_many(database, 50, "'key'", start=51)
    assert by_key(nats.start().messages(100)) == {"key": list(range(1, 101))}
    wait_until(lambda: server.metric("lastro_events_backlog", stage="jetstream") == 0, "no backlog")


def test_a_full_stream_uses_up_no_attempts(start_sink, nats, database):
    stream = {"name": STREAM, "subjects": ["lastro.events.>"], "discard": "new"}
    nats.jetstream("add_stream", **stream, max_msgs=10)
    server = start_sink(NATS_PUBLISH_ATTEMPTS=1)
    append_many(database, 30, "'key' || mod(n, 2)")
    wait_for_cause(server, "maximum messages")
    nats.jetstream("update_stream", **stream, max_msgs=-1)
    assert by_key(nats.messages(30)) == {f"key{n % 2}": list(range(n, 31, 2)) for n in (1, 2)}


def test_a_replay_restores_what_nats_lost_and_gets_past_its_deduplication(
    start_sink, nats, database
):
    start_sink(EVENTS_LEASE_MS=500)
    append_many(database, 20, "'key'")
    ids = [message.headers["Lastro-Id"] for message in nats.messages(20)]
    wait_for_cursor(database)
    nats.kill()
    nats.wipe()
    nats.start()
    assert database.value("SELECT lastro.replay_events('jetstream', 1)") == 20
    wait_for_cursor(database)
    assert database.value("SELECT lastro.replay_events('jetstream', 16)") == 5
    nats.messages(25)
    fresh = database.append()
    headers = [message.headers for message in nats.messages(26)]
    assert [each["Lastro-Id"] for each in headers] == [*ids, *ids[15:], fresh]
    assert [each["Nats-Msg-Id"] for each in headers[19:21]] == [f"{ids[19]}:1", f"{ids[15]}:2"]
    assert headers[-1]["Nats-Msg-Id"] == fresh


@pytest.mark.threaded
def test_another_instance_takes_over_and_a_frozen_one_is_fenced(start_sink, nats, database):
    first = start_sink(EVENTS_LEASE_MS=500)
    append_many(database, 10, "'key'")
    nats.messages(10)
    second = start_sink(EVENTS_LEASE_MS=500)
    with first.paused():
        wait_until(lambda: second.logged("lease_taken"), "the takeover")
    append_many(database, 10, "'key'", start=11)
    nats.messages(20)
    second.kill()
    append_many(database, 10, "'key'", start=21)
    assert by_key(nats.messages(30)) == {"key": list(range(1, 31))}
    stale = "SELECT lastro.check_lease(name, holder, fence - 1) FROM lastro.leases"
    with pytest.raises(Exception, match="has passed to another"):
        database.query(f"{stale} WHERE name = 'jetstream'")


def test_a_cursor_from_one_server_is_never_saved_on_another(start_sink, start_postgres, nats):
    postgres = start_postgres()
    database = postgres.create_database()
    server = start_sink(DATABASE_URL=database.url, EVENTS_LEASE_MS=3_600_000)
    append_many(database, 5, "'key'")
    nats.messages(5)
    with server.paused():
        postgres.crash()
        postgres.start()
        with pytest.raises(Exception, match="another instance or server"):
            database.query("SELECT lastro.check_lease(name, holder, fence) FROM lastro.leases")
        # As on a promoted standby that had received none of them.
        database.query(
            "DELETE FROM lastro.events; DELETE FROM lastro.sequencer_steps WHERE head > 0;"
            "INSERT INTO lastro.sequencer_steps VALUES (0, '{[1,1000)}') ON CONFLICT DO NOTHING;"
            "UPDATE lastro.sinks SET position = 0"
        )
        append_many(database, 7, "'key'", start=6)
    assert by_key(nats.messages(12)) == {"key": list(range(1, 13))}
    wait_for_cursor(database)


def test_an_instance_that_stops_hands_over_at_once(start_sink, nats, database):
    first = start_sink(EVENTS_LEASE_MS=3_600_000)
    database.append()
    nats.messages(1)
    first.stop()
    start_sink()
    database.append()
    assert len(nats.messages(2)) == 2


def test_a_stream_for_other_subjects_is_a_clear_error(start_sink, nats):
    nats.jetstream("add_stream", name=STREAM, subjects=["other.>"])
    wait_for_cause(start_sink(), "LASTRO_EVENTS does not take the subject lastro.events.>")


def test_a_wrong_password_is_reported_and_kept_out_of_the_log(start_serve, start_nats, database):
    nats = start_nats("authorization {token: right-secret}", token="right-secret")
    server = start_serve(NATS_URL=nats.url.replace("//", "//wrong-secret@"))
    wait_for_cause(server, "Authorization")
    assert "secret" not in server.log
    start_serve(NATS_URL=nats.url, NATS_TOKEN="right-secret")
    database.append()
    assert len(nats.messages(1)) == 1


def test_tls_checks_the_server_and_shows_a_certificate(start_serve, start_nats, database, tmp_path):
    authority = Authority(tmp_path, "authority")
    cert, key = authority.issue("both")
    nats = start_nats(
        f'tls {{cert_file: "{cert}", key_file: "{key}", ca_file: "{authority.cert}", verify: true}}'
    )
    url = f"tls://127.0.0.1:{nats.port}"
    wait_for_cause(start_serve(NATS_URL=url), "issuer")
    trusting = {"NATS_CA": authority.cert, "NATS_CERT": cert, "NATS_KEY": key}
    wait_for_cause(start_serve(NATS_URL=f"tls://localhost:{nats.port}", **trusting), "mismatch")
    server = start_serve(NATS_URL=url, **trusting)
    database.append()
    wait_until(lambda: server.metric("lastro_jetstream_publishes_total", result="stored"), "a send")


def test_a_tls_url_refuses_a_plain_server(start_serve, nats):
    wait_for_cause(start_serve(NATS_URL=nats.url.replace("nats:", "tls:")), "ecure")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"NATS_URL": "nats://127.0.0.1,nats://broker.invalid"}, "needs credentials"),
        ({"NATS_URL": "nats://127.0.0.1.invalid:4222"}, "needs credentials"),
        ({"NATS_URL": "http://127.0.0.1"}, "NATS_URL must be"),
        ({"NATS_URL": "nats://me:hunter2,x@127.0.0.1"}, "NATS_PASSWORD"),
        ({"NATS_USER": "me"}, "NATS_USER goes with NATS_PASSWORD"),
        ({"NATS_CREDS": "/nonexistent"}, "NATS_CREDS: /nonexistent"),
        ({"NATS_CA": "/nonexistent"}, "NATS_CA"),
    ],
)
def test_bad_connection_settings_are_refused(settings, message):
    # With no ledger it could not start anyway, so nothing is ever contacted.
    needed = {"LASTRO_ISPB": "12345678", "DATABASE_URL": "host=/nonexistent"}
    result = run_lastro("serve", **{**needed, "NATS_URL": "nats://127.0.0.1", **settings})
    assert result.returncode == (1 if "/nonexistent" in settings.values() else 2)
    assert message in result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"NATS_EVENTS_SUBJECTS": "events.>"}, "is not a subject"),
        ({"NATS_EVENTS_SUBJECTS": "{type}.events"}, "only the last word"),
        ({"NATS_EVENTS_SUBJECTS": "order.*=orders"}, "every other type"),
        ({"NATS_EVENTS_SUBJECTS": "events, order.*=orders"}, "only the last has no TYPE="),
        ({"NATS_EVENTS_STREAM": "my.stream"}, "NATS_EVENTS_STREAM"),
    ],
)
def test_bad_subjects_and_stream_names_are_refused(start_sink, settings, message):
    with pytest.raises(AssertionError, match=message):
        start_sink(**settings)


def test_keys_keep_their_order_while_two_instances_send_the_same_events(start_sink, nats, database):
    for _ in range(2):
        start_sink(EVENTS_LEASE_MS=100)
    fence = "SELECT max(fence) FROM lastro.leases WHERE name = 'jetstream'"
    for turn in range(4):
        held = wait_until(lambda: database.value(fence), "a holder")
        # The holder waits on NATS past its lease, and the other then sends the same batch.
        with nats.paused():
            append_many(database, 1000, "mod(n, 50)::text", start=turn * 1000)
            deadline = time.monotonic() + 2
            while database.value(fence) == held and time.monotonic() < deadline:
                time.sleep(0.01)
            time.sleep(0.1)
        wait_until(lambda turn=turn: nats.count() >= (turn + 1) * 1000, "the batch")
    keys = by_key(nats.messages(4000))
    assert keys == {str(key): list(range(key, 4000, 50)) for key in range(50)}
