"""Whatever an operator changes is recorded with who and why, or does not happen."""

import pytest

from harness.books import HEADER
from harness.disasters import command
from harness.money import BANK_SETTINGS, Bank, accepted, refusal
from harness.openapi import DOCUMENT, operation_at
from harness.process import wait_until
from harness.public import Person, in_seconds, public_settings

WHO = "LASTRO_TOKEN"
# It is disabled, so it is never dialled.
HOOK = {"url": "http://127.0.0.1:9/", "event_types": ["rail.echoed"], "enabled": False}


@pytest.fixture
def site(start_bank):
    patient = {"DATABASE_DEADLINE_MS": BANK_SETTINGS["MONEY_DEADLINE_MS"]}
    return start_bank(**public_settings(WEBHOOK_ALLOWED_NETWORKS="127.0.0.0/8", **patient))


def recorded(bank: Bank):
    actions = bank.get("/v1/actions")["actions"]
    assert {each["who"] for each in actions} <= {WHO}
    return [(each["action"], each["subject"], each["reason"]) for each in reversed(actions)]


def bury(bank, name):
    return bank.try_tell({"event": name}).json()["dead_letter_id"]


def logged_position(bank):
    """Of an event that a sink can be sent back to."""
    bank.open_wallet()
    wait_until(lambda: bank.get("/v1/events/sinks")["last_position"] > 0, "an event to be logged")
    return bank.get("/v1/events/sinks")["last_position"]


def test_every_route_that_an_administrator_changes_things_by_takes_a_reason():
    def takes_reason(path, method):
        body = operation_at(path, method).get("requestBody", {})
        schema = body.get("content", {}).get("application/json", {}).get("schema", {})
        return any("reason" in part.get("properties", {}) for part in schema.get("allOf", [schema]))

    assert {
        path
        for path, operations in DOCUMENT["paths"].items()
        for method, operation in operations.items()
        if method != "get" and operation["security"] == [{"token": ["admin"]}]
        if not takes_reason(path, method)
    } == {
        "/v1/rail/statement-uploads",
        "/v1/rail/statement-uploads/{id}/lines",
        "/v1/reconciliation",
        "/v1/sandbox/clock",
    }


def test_a_change_commits_with_its_record_whether_or_not_it_says_why(site, stack):
    hook = accepted(site.http.post("/v1/webhooks", json=HOOK), 201)
    festival = {"name": "Festival", "ends_at": in_seconds(86400), "size": 3}
    venue = accepted(site.http.post("/v1/venue-events", json=festival), 201)["id"]
    person = stack.enter_context(Person(site.server))
    accepted(person.sign_up(), 201)
    wallet = site.open_wallet("1.00")["id"]
    later = site.pay({"id": wallet}, "1.00", scheduled_for="2027-03-10")["id"]
    letter = bury(site, "no.such")
    position = logged_position(site)
    replay = {"sink": hook["sink"], "from_position": position}
    expected = [("webhook.create", hook["id"], ""), ("venue_event.create", venue, "")]

    def state():
        """A deleted webhook's row is cleared away in the background."""
        tables = "webhooks WHERE state <> 'deleted'", "venue_events", "users", "dead_letters"
        return [site.database.query(f"SELECT * FROM lastro.{each} ORDER BY id") for each in tables]

    refuse = "ALTER TABLE lastro.actions ADD CHECK (why <> 'cannot be stored')"
    site.database.query(refuse)
    for action, subject, method, path, body in [
        ("webhook.create", None, "POST", "webhooks", HOOK),
        ("webhook.change", hook["id"], "PATCH", "webhooks/{}", {"description": "new"}),
        ("webhook.rotate_secret", hook["id"], "POST", "webhooks/{}/rotate-secret", {}),
        ("events.replay", f"{hook['sink']} from {position}", "POST", "events/replay", replay),
        ("webhook.delete", hook["id"], "DELETE", "webhooks/{}", {}),
        ("venue_event.create", None, "POST", "venue-events", festival),
        ("venue_event.cancel", venue, "POST", "venue-events/{}/cancel", {}),
        ("user.revoke_sessions", person.id, "POST", "users/{}/revoke-sessions", {}),
        ("user.reset_password", person.id, "POST", "users/{}/reset-password", {}),
        ("dead_letter.discard", letter, "POST", "dead-letters/{}/discard", {}),
        ("wallets.announce", "after 0", "POST", "directory/announcements", {}),
        ("wallet.limits", wallet, "PATCH", "wallets/{}/limits", {"per_day": "5.00"}),
        ("schedule.cancel", later, "POST", "payments/{}/cancel", {}),
        ("wallet.unverify", wallet, "PUT", "wallets/{}/verification", {"verified": False}),
    ]:
        before = state()
        *refused, done = reasons = [
            7,
            "two\nlines",
            "x" * 501,
            "cannot be stored",
            f"{action} às 3",
        ]
        for reason in reasons:
            url = f"/v1/{path.format(subject)}"
            answer = site.http.request(method, url, json={**body, "reason": reason})
            if reason in refused:
                assert answer.is_error, action
                assert (answer.json()["code"] == "invalid_field") == (reason != refused[-1]), action
                assert state() == before, action
        assert answer.is_success, answer.text
        expected.append((action, subject or answer.json()["id"], done))
    assert refusal(site.http.delete(f"/v1/webhooks/{hook['id']}")) == (404, "webhook_not_found")
    assert recorded(site) == expected


def test_a_dead_letter_is_not_discarded_without_a_reason(site):
    first, second = bury(site, "no.such"), bury(site, "nor.this")
    path = f"/v1/dead-letters/{first}/discard"
    for body in None, {"reason": None}, {"reason": " "}, {"note": ""}, {"note": " \n"}:
        assert refusal(site.try_post(path, body)) == (422, "missing_field")
    assert refusal(site.try_post(path, {"reason": "a", "note": "b"})) == (400, "invalid_request")
    bare = command(site.server, "dead-letters", "discard", first)
    assert (bare.returncode, "--reason" in bare.stderr, len(site.letters())) == (2, True, 2)

    assert accepted(site.try_post(path, {"note": "noise"}))["note"] == "noise"
    assert command(site.server, "dead-letters", "discard", second, "--reason", "ok").returncode == 0
    assert recorded(site) == [
        ("dead_letter.discard", first, "noise"),
        ("dead_letter.discard", second, "ok"),
    ]


def test_commands_pass_their_reason_on(site, tmp_path):
    sink = accepted(site.http.post("/v1/webhooks", json=HOOK), 201)["sink"]
    (tmp_path / "rail.csv").write_text(f"{HEADER}\n")
    for words in [
        ("events", "replay", sink, "--from-position", logged_position(site)),
        ("reconcile", "statement", tmp_path / "rail.csv", "--day", "2027-02-26"),
    ]:
        run = command(site.server, *words, "--reason", f"for {words[0]}")
        assert run.returncode == 0, run.stderr
    assert [(action, reason) for action, _, reason in recorded(site)[1:]] == [
        ("events.replay", "for events"),
        ("statement.match", "for reconcile"),
    ]
