"""`lastro dead-letters` and `lastro events`, and the routes under them."""

import json
import os
import pty
import re
import subprocess
import uuid

import pytest

from harness.lastro import BINARY, environment, run_lastro
from harness.process import free_port, wait_until
from harness.rail import Rail, break_effects, echo, echoed, mend_effects


@pytest.fixture
def serve(start_serve):
    return start_serve()


@pytest.fixture
def rail(serve):
    with Rail(serve) as client:
        yield client


def access(server):
    return {"HTTP_ADDR": server.http_address, "LASTRO_TOKEN": server.token}


def letters(server, *words):
    return run_lastro("dead-letters", *words, **access(server))


def bury(rail, message):
    return rail.send(message).json()["dead_letter_id"]


def test_the_list_is_paged_and_filtered(serve, rail):
    empty = letters(serve, "list")
    assert (empty.returncode, empty.stdout) == (0, "No dead letters.\n")
    ids = [bury(rail, json.dumps({"event": f"a&b={n % 2}", "n": n})) for n in range(5)]
    other = bury(rail, b"{}")

    def listed(*words):
        page = json.loads(letters(serve, "list", "--json", *words).stdout)
        return [letter["id"] for letter in page["dead_letters"]], page["next"]

    first, after = listed("--limit", 3)
    assert (first, listed("--limit", 3, "--after", after)) == (ids[:3], ([*ids[3:], other], None))
    assert listed("--event-type", "a&b=1")[0] == ids[1::2]
    assert listed("--reason", "missing_event", "--source", "inbox")[0] == [other]
    assert listed("--source", "jetstream")[0] == []

    text = letters(serve, "list", "--limit", 3)
    assert text.returncode == 3
    assert [line.split()[0] for line in text.stdout.splitlines()[:3]] == first
    assert text.stdout.endswith(f"add --after {after}\n")
    wrong = letters(serve, "list", "--state", "closed")
    assert (wrong.returncode, "state must be open" in wrong.stderr) == (2, True)


def test_stored_bytes_never_drive_the_terminal(serve, rail):
    message = "João \x1b]0;title\x07 \x9b2J \u202e\r\n".encode() + b"\xff\0"
    id = bury(rail, message)
    assert letters(serve, "discard", id, "--note", "seen \x1b[2J").returncode == 0
    for options in [], ["--json"]:
        assert re.fullmatch("[ -~\nã]+", letters(serve, "show", id, *options).stdout)
    shown = letters(serve, "show", id).stdout
    assert r"João \x1b]0;title\x07" in shown and r"seen \x1b[2J" in shown

    command, env = [BINARY, "dead-letters", "show", id, "--raw"], environment(access(serve))
    assert subprocess.run(command, env=env, capture_output=True).stdout == message
    terminal = pty.openpty()
    assert subprocess.run(command, env=env, stdout=terminal[1]).returncode == 2
    for end in terminal:
        os.close(end)


def test_a_replay_applies_a_letter_once_its_cause_is_mended(serve, rail, database):
    break_effects(database, "a", "23514")
    id, hopeless = bury(rail, echo("a")), bury(rail, b"{}")
    early = letters(serve, "replay", id)
    assert (early.returncode, "stays open: constraint_violated" in early.stderr) == (3, True)

    mend_effects(database)
    everything = letters(serve, "replay", "--all", "--limit", 1, "--note", "mended")
    assert (everything.returncode, everything.stdout.split()) == (3, [id, "replayed"])
    assert hopeless in everything.stderr and "1 of 2 stay open" in everything.stderr
    letter = rail.letter(id)
    assert (letter["closed_by"], letter["note"]) == ("LASTRO_TOKEN", "mended")
    assert letter["payload"] == echo("a").decode()
    assert [each["id"] for each in rail.letters(state="all")] == [id, hopeless]
    assert rail.send(echo("a")).json() == {"outcome": "duplicate"}
    assert echoed(database) == ["a"]


def test_a_letter_is_closed_once_and_kept(serve, rail, database):
    break_effects(database, "a", "23514")
    id = bury(rail, echo("a"))
    mend_effects(database)
    discarded = letters(serve, "discard", id, "--reason", "noise", "--json")
    assert json.loads(discarded.stdout)["state"] == "discarded"
    for verb in "replay", "discard":
        again = letters(serve, verb, id, "--reason", "again")
        assert (again.returncode, "dead_letter_closed" in again.stderr) == (1, True)
    assert echoed(database) == []
    assert letters(serve, "list", "--state", "discarded").returncode == 0
    assert [line["id"] for line in serve.logged("dead_letter_closed")] == [id]
    for unknown in uuid.uuid4(), "a/b":
        missing = letters(serve, "show", unknown)
        assert (missing.returncode, "dead_letter_not_found" in missing.stderr) == (1, True)


def test_events_are_replayed_to_a_sink_from_a_position(start_serve, start_nats, database):
    nats = start_nats()
    server = start_serve(NATS_URL=nats.url)
    for number in range(3):
        database.append(payload=str(number))

    def events(*words):
        return run_lastro("events", *words, **access(server))

    wait_until(lambda: "jetstream has reached 3" in events("sinks").stdout, "the sink")
    assert events("sinks").stdout.startswith("The log holds positions 1 to 3.\n")
    for sink, position, cause in ("nobody", 1, "sink_not_found"), ("jetstream", 4, "1 to 3"):
        refused = events("replay", sink, "--from-position", position)
        assert (refused.returncode, cause in refused.stderr) == (1, True)
    assert events("replay", "jetstream", "--from-position", 2).stdout.endswith("again: 2\n")
    assert [int(message.data) for message in nats.messages(5)] == [0, 1, 2, 1, 2]


def test_a_data_directory_is_all_that_its_user_needs(start_lastro):
    server = start_lastro(command="serve", LASTRO_ISPB="12345678", LASTRO_TOKEN=None)
    server.token = (server.data / "token").read_text().strip()
    with Rail(server) as rail:
        id = bury(rail, b"{}")
    words = "discard", id, "--reason", "noise"
    run = run_lastro("dead-letters", "--data", server.data, "--url", server.url, *words)
    assert (run.returncode, run.stdout.split()) == (0, [id, "discarded"])


def test_mistakes_are_named():
    nobody = {"HTTP_ADDR": f"127.0.0.1:{free_port()}"}
    for words in [], ["show"], ["replay"], ["discard", "--all"], ["replay", "id", "--all"]:
        run = run_lastro("dead-letters", *words, **nobody, LASTRO_TOKEN="t")
        assert (run.returncode, "expected list, show ID" in run.stderr) == (2, True)
    assert run_lastro("events", "replay", "jetstream", **nobody, LASTRO_TOKEN="t").returncode == 2
    assert "no token" in run_lastro("dead-letters", "list", **nobody).stderr
    down = run_lastro("dead-letters", "list", **nobody, LASTRO_TOKEN="t")
    assert (down.returncode, "no answer from lastro serve" in down.stderr) == (1, True)
