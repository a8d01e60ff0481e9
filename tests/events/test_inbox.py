"""The inbox's pipeline, through its HTTP door."""

import base64
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from psycopg import errors

from harness.process import wait_until
from harness.proxy import Proxy
from harness.rail import Rail, announced, break_effects, echo, echoed, mend_effects

TAX_ID = "39053344705"


@pytest.fixture
def start_rail(start_serve, stack):
    def start(**settings):
        server = start_serve(**settings)
        return server, stack.enter_context(Rail(server))

    return start


def verdict(response):
    body = response.json()
    return response.status_code, body.get("outcome") or body["code"]


def test_a_message_is_applied_once_however_it_is_spelt_and_across_a_restart(start_rail, database):
    server, rail = start_rail()
    assert verdict(rail.send(echo("a", text="olá"))) == (200, "applied")
    server.kill()
    server.start()
    respelt = '\ufeff{ "text": "olá",\r\n "id": "a", "event": "rail.echo" }\n'.encode()
    assert verdict(rail.send(respelt)) == (200, "duplicate")
    assert verdict(rail.send(echo("a", text="other"))) == (422, "conflicting_duplicate")
    assert announced(database, "rail.echoed") == [
        {"event": "rail.echoed", "id": "a", "text": "olá"}
    ]
    assert [letter["event_key"] for letter in rail.letters()] == ["a"]


BAD = [
    (b"", "malformed_json"),
    (b'{"tax_id": "%s" oops' % TAX_ID.encode(), "malformed_json"),
    (b'\xff\xfe{\x00"\x00\x1b[2J', "malformed_json"),
    (b"[" * 60_000, "malformed_json"),
    (b"[%s]" % echo("in-a-list"), "malformed_json"),
    (b'{"event": "rail.echo", "id": "a", "id": "b"}', "malformed_json"),
    (b'{"event": "rail.echo", "id": "a\\u0000b"}', "malformed_json"),
    (b'{"amount": "10.00", "tax_id": "%s"}' % TAX_ID.encode(), "missing_event"),
    (b'{"event": null}', "missing_event"),
    (b'{"event": 7}', "unknown_event"),
    (b'{"event": "no.such.event", "tax_id": "%s"}' % TAX_ID.encode(), "unknown_event"),
    (b'{"event": "rail.echo"}', "missing_field"),
    (echo("x" * 129), "invalid_field"),
    (echo("a\nb"), "invalid_field"),
    (echo("a", text=1), "invalid_field"),
    (echo("a").ljust(65_537), "message_too_large"),
]


def test_a_bad_message_is_stored_announced_logged_and_counted_once(start_rail, database):
    server, rail = start_rail()
    ids = []
    for message, reason in BAD:
        first, again = rail.send(message), rail.send(message)
        assert verdict(first) == (422, reason), message[:60]
        assert again.json() == first.json()
        letter = rail.letter(first.json()["dead_letter_id"])
        assert base64.b64decode(letter["payload_base64"]) == message
        assert (letter["reason"], letter["state"], letter["attempts"]) == (reason, "open", 1)
        ids.append(letter["id"])

    assert [letter["id"] for letter in rail.letters()] == ids
    terminal = announced(database, "dead_letter.created")
    assert sorted(event["id"] for event in terminal) == sorted(ids)
    lines = server.logged("dead_letter")
    assert [(line["id"], line["level"]) for line in lines] == [(id, "error") for id in ids]
    assert TAX_ID not in server.log + json.dumps(terminal)
    assert server.metric("lastro_dead_letters_total", source="inbox") == len(BAD)
    wait_until(lambda: server.metric("lastro_dead_letters_open") == len(BAD), "the gauge")
    assert verdict(rail.send(echo("a").ljust(65_536))) == (200, "applied")


def test_mangled_messages_are_each_applied_or_stored(start_rail, database):
    _, rail = start_rail()
    chance = random.Random(5)
    stored, applied = set(), 0
    for number in range(150):
        message = bytearray(echo(f"id-{number}", text="ação"))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(message))
            message[at : at + chance.randint(0, 2)] = chance.randbytes(chance.randint(0, 2))
        status, outcome = verdict(rail.send(bytes(message)))
        assert status in (200, 422)
        applied += outcome == "applied"
        stored |= {bytes(message)} if status == 422 else set()
    assert {row for (row,) in database.query("SELECT payload FROM lastro.dead_letters")} == stored
    assert len(echoed(database)) == applied > 0


def test_a_dead_letter_commits_only_with_its_terminal_event(start_rail, database):
    server, rail = start_rail()
    database.query("ALTER TABLE lastro.outbox ADD CONSTRAINT mute CHECK (type !~ '^dead_letter')")
    assert rail.send(b"{}").status_code == 503
    assert rail.letters() == server.logged("dead_letter") == []
    database.query("ALTER TABLE lastro.outbox DROP CONSTRAINT mute")
    assert verdict(rail.send(b"{}")) == (422, "missing_event")


def test_a_terminal_event_that_comes_back_and_dies_is_not_announced(start_rail, database):
    _, rail = start_rail()
    rail.send(b"{}")
    [terminal] = announced(database, "dead_letter.created")
    assert verdict(rail.send(json.dumps(terminal))) == (422, "unknown_event")
    assert announced(database, "dead_letter.created") == [terminal]


@pytest.mark.parametrize(
    ("sqlstate", "answers", "attempts"),
    [
        ("23514", [(422, "constraint_violated")] * 4, [1]),
        ("40P01", [(503, "database_unavailable")] * 4, []),
        ("P0001", [(503, "database_error")] * 2 + [(422, "database_error")] * 2, [4]),
    ],
    ids=["permanent", "infrastructure", "uncatalogued"],
)
def test_the_catalogue_decides_how_many_tries(start_rail, database, sqlstate, answers, attempts):
    server, rail = start_rail(INBOX_ATTEMPTS=3)
    break_effects(database, "a", sqlstate)
    seen = [verdict(rail.send(echo("a"))) for _ in range(2)]
    server.kill()
    server.start()
    seen += [verdict(rail.send(echo("a"))) for _ in range(2)]
    assert seen == answers
    assert [letter["attempts"] for letter in rail.letters()] == attempts

    # The receipt was rolled back with the effect.
    mend_effects(database)
    assert verdict(rail.send(echo("a"))) == (200, "applied")


def test_a_commit_whose_answer_is_lost_is_unknown_and_then_a_duplicate(start_rail, database, stack):
    proxy = stack.enter_context(Proxy(database.port))
    _, rail = start_rail(DATABASE_URL=database.through(proxy.port).url)
    with database.connect() as blocker, ThreadPoolExecutor() as pool:

        def lock_both():
            """Never waiting for one while it has the other, which the relay may want."""
            with suppress(errors.LockNotAvailable), blocker.transaction():
                return blocker.execute("LOCK lastro.outbox, lastro.events IN SHARE MODE NOWAIT")

        blocker.execute("SELECT")  # Begins the transaction that will hold them.
        wait_until(lock_both, "the tables to be free")
        sending = pool.submit(rail.send, echo("a"))
        waiting = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                     AND wait_event_type = 'Lock' AND query ~ 'append_own_events'"""
        wait_until(lambda: database.value(waiting), "the effect to wait for the lock")
        with proxy.holding("replies"):
            blocker.rollback()
            wait_until(lambda: echoed(database), "the commit")
            proxy.reset()
        answer = sending.result()
    assert verdict(answer) == (503, "commit_unknown")
    assert not answer.json()["not_sent"]
    wait_until(lambda: verdict(rail.send(echo("a"))) == (200, "duplicate"), "a duplicate")
    assert (echoed(database), rail.letters()) == (["a"], [])


@pytest.mark.threaded
def test_two_instances_that_race_for_an_id_apply_it_once(start_rail, database):
    rails = [start_rail()[1] for _ in range(2)]
    ids = [f"id-{number:03}" for number in range(60)]
    sends = [(rail, echo(id, text=text)) for id in ids for text in "ab" for rail in rails]
    with ThreadPoolExecutor(12) as pool:
        verdicts = list(pool.map(lambda send: verdict(send[0].send(send[1]))[1], sends))
    for start in range(0, len(sends), 4):
        assert sorted(verdicts[start : start + 4]) == [
            "applied",
            *["conflicting_duplicate"] * 2,
            "duplicate",
        ]
    assert echoed(database) == ids == sorted(each["event_key"] for each in rails[0].letters())


def test_messages_need_the_rail_scope_and_changes_need_admin(start_rail, tmp_path):
    scopes = ["read", "write", "rail", "admin"]
    tokens = tmp_path / "tokens.ini"
    tokens.write_text("".join(f"[{s}-team]\ntoken = {s}-secret\nscope = {s}\n" for s in scopes))
    _, rail = start_rail(LASTRO_TOKENS_FILE=tokens)
    letter = f"/v1/dead-letters/{rail.send(b'{}').json()['dead_letter_id']}"

    def allowed(method, path, body=None):
        def status(scope):
            headers = {"Authorization": f"Bearer {scope}-secret"}
            return rail.http.request(method, path, content=body, headers=headers).status_code

        assert status("wrong") == 401
        return [scope for scope in scopes if status(scope) != 403]

    assert allowed("POST", "/v1/rail/events", echo("a")) == ["rail"]
    for path in "/v1/dead-letters", "/v1/events/sinks":
        assert allowed("GET", path) == ["read", "write", "admin"]
    assert allowed("GET", letter) == ["admin"]
    for path in f"{letter}/replay", f"{letter}/discard", "/v1/events/replay":
        assert allowed("POST", path, b'{"reason": "a test"}') == ["admin"]
    hook = "/v1/webhooks/none"
    for method, paths in {
        "GET": ["/v1/webhooks", hook, f"{hook}/deliveries"],
        "POST": ["/v1/webhooks", f"{hook}/rotate-secret"],
        "PATCH": [hook],
        "DELETE": [hook],
    }.items():
        assert [allowed(method, path) for path in paths] == [["admin"]] * len(paths)
    assert rail.http.get(letter).json()["closed_by"] == "admin-team"
