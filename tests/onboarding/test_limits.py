"""Budgets, through the public listener and through the decision API, which hashes nothing. The
arithmetic of refills is in policy_test.c."""

import csv
import io
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.http_client import HttpLedger
from harness.process import wait_until
from harness.public import (
    create_event,
    in_seconds,
    new_address,
    new_email,
    passes_of,
    public_settings,
)


def decide(operator, action, address, **fields):
    if action == "login":
        fields.setdefault("account", new_email())
    body = {"action": action, "address": address, **fields}
    response = operator.post("/v1/limits/decisions", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def assert_budget(allowed, per_minute, extra=0):
    """Calls `allowed` until it is false, allowing for what refills meanwhile."""
    started = time.monotonic()
    count = next(count for count in range(1000) if not allowed())
    refilled = (time.monotonic() - started) * per_minute / 60
    assert per_minute + extra <= count <= per_minute + extra + refilled


def test_a_network_gets_five_sign_ups_a_minute_and_is_told_when_to_return(arrive):
    person, answers = arrive(), []

    def sign_up():
        answers.append(person.sign_up(email=new_email(), device_token=f"ld1_{new_email()}"))
        return answers[-1].status_code == 201

    assert_budget(sign_up, 5)
    first, refusal = answers[0], answers[-1]
    assert first.headers["RateLimit-Policy"] == '"network-signups";q=5;w=60'
    assert first.headers["RateLimit"] == '"network-signups";r=4;t=12'
    wait = int(refusal.headers["Retry-After"])
    assert 1 <= wait <= 12 and refusal.headers["RateLimit"] == f'"network-signups";r=0;t={wait}'
    assert (refusal.status_code, refusal.json()["code"]) == (429, "rate_limited")
    assert "the device token is not valid" in refusal.json()["detail"]
    assert arrive().sign_up().status_code == 201


def test_asking_whether_an_email_is_taken_spends_a_sign_up(ana, arrive):
    person = arrive()
    assert_budget(lambda: person.sign_up(email=ana.email).status_code == 409, 5)
    device = person.http.post("/devices").json()["device_token"]
    asked = [person.sign_up(email=ana.email, device_token=device).status_code for _ in range(6)]
    assert asked == [409] * 5 + [429]


@pytest.mark.parametrize(("action", "per_minute"), [("device", 5), ("signup", 5), ("login", 20)])
def test_rotating_forged_tokens_gains_nothing(operator, action, per_minute):
    address = new_address()

    def allowed():
        forged = {"device_token": f"ld1_{new_email()}", "pass": f"lp1_{new_email()}"}
        return decide(operator, action, address, **forged)["allowed"]

    assert_budget(allowed, per_minute)


def test_a_refused_request_leaves_no_row(operator, public_database):
    address, account = new_address(), new_email()
    for _ in range(2):
        decide(operator, "login", address, account=account)
    keys = "SELECT key FROM lastro.budgets"
    before = set(public_database.query(keys))
    assert not decide(operator, "login", new_address(), account=account)["allowed"]
    assert set(public_database.query(keys)) <= before  # Those that expired may have gone.


def test_a_device_token_makes_one_account_whatever_its_network_has_spent(arrive, operator):
    address = new_address()
    person = arrive(address=address)
    token = person.http.post("/devices").json()["device_token"]
    assert_budget(lambda: decide(operator, "signup", address)["allowed"], 5)
    assert person.sign_up(device_token=token).status_code == 201
    again = arrive().sign_up(device_token=token)
    assert again.status_code == 429 and again.headers["RateLimit-Policy"] == '"device-accounts";q=1'


def test_a_known_device_helps_only_its_own_account(ana, operator):
    def budget(action, **fields):
        fields["device_token"] = ana.device_token
        return decide(operator, action, new_address(), **fields)["budget"]

    assert budget("login", account=ana.email) == "known-device-logins"
    assert budget("login") == "network-logins"
    assert budget("signup") == "network-signups"
    assert budget("device") == "network-devices"
    operator.post(f"/v1/users/{ana.id}/revoke-sessions")
    assert budget("login", account=ana.email) == "network-logins"


def test_strangers_share_an_accounts_failures_and_cannot_lock_out_its_known_device(ana, arrive):
    guesses = [arrive().log_in(email=ana.email, password="a wrong guess") for _ in range(3)]
    assert [guess.status_code for guess in guesses] == [401, 401, 429]
    assert guesses[2].headers["RateLimit-Policy"] == '"account-failures";q=2;w=3600'
    assert ana.log_in().status_code == 429
    assert ana.log_in(device_token=ana.device_token).status_code == 200


def test_successful_logins_are_not_failures(ana):
    assert [ana.log_in().status_code for _ in range(3)] == [200] * 3


def test_guesses_made_at_once_cannot_overdraw_the_failures(ana, arrive):
    with ThreadPoolExecutor(6) as threads:
        guesses = threads.map(
            lambda each: each.log_in(email=ana.email, password="a wrong guess").status_code,
            [arrive() for _ in range(6)],
        )
        assert sorted(guesses) == [401] * 2 + [429] * 4


def test_pass_holders_get_in_beside_a_flood_and_each_pass_makes_one_account(ana, arrive, operator):
    address = new_address()
    first, second, _ = passes_of(operator, create_event(operator))
    assert_budget(lambda: decide(operator, "signup", address)["allowed"], 5)
    person = arrive(address=address)
    assert person.sign_up(email=ana.email, **{"pass": first}).status_code == 409
    assert person.sign_up(**{"pass": first}).status_code == 201
    assert "pass-logins" in person.log_in(**{"pass": first}).headers["RateLimit"]
    assert arrive().sign_up(**{"pass": first}).status_code == 429
    assert arrive(address=address).sign_up(**{"pass": second}).status_code == 201


def test_a_pass_counts_only_while_its_event_is_on(operator):
    def budget(event):
        ticket = passes_of(operator, event)[0]
        return decide(operator, "login", new_address(), **{"pass": ticket})["budget"]

    planned = create_event(operator, starts_at=in_seconds(1800))
    assert (planned["state"], budget(planned)) == ("planned", "network-logins")
    live = create_event(operator)
    assert (live["state"], budget(live)) == ("live", "pass-logins")
    assert operator.post(f"/v1/venue-events/{live['id']}/cancel").json()["state"] == "cancelled"
    assert budget(live) == "network-logins"
    assert planned in operator.get("/v1/venue-events").json()["venue_events"]


def test_an_event_that_has_ended_raises_nothing(operator, public_database):
    address = new_address()
    event = create_event(operator, networks=[address])
    ticket = passes_of(operator, event)[0]
    public_database.query(
        f"UPDATE lastro.venue_events SET ends_at = now() WHERE id = '{event['id']}'"
    )
    assert operator.get(f"/v1/venue-events/{event['id']}").json()["state"] == "ended"
    assert_budget(lambda: decide(operator, "signup", address, **{"pass": ticket})["allowed"], 5)


def test_events_add_their_sizes_to_their_venues_networks_alone(operator):
    inside, outside = new_address(), new_address()
    create_event(operator, size=3, networks=[f"{inside}/128", "::ffff:198.51.100.0/120"])
    create_event(operator, size=4, networks=[inside])
    assert_budget(lambda: decide(operator, "signup", inside)["allowed"], 5, extra=7)
    assert_budget(lambda: decide(operator, "signup", outside)["allowed"], 5)
    assert_budget(lambda: decide(operator, "device", "198.51.100.9")["allowed"], 5, extra=3)


def test_passes_come_as_csv_and_are_the_same_each_time(operator):
    path = f"/v1/venue-events/{create_event(operator, size=1000)['id']}/passes"
    rows = list(csv.DictReader(io.StringIO(operator.get(path).text)))
    assert [row["number"] for row in rows] == [str(number) for number in range(1, 1001)]
    assert len({row["pass"] for row in rows}) == 1000
    part = operator.get(path, params={"from": 999, "count": 2})
    assert list(csv.DictReader(io.StringIO(part.text))) == rows[998:]
    assert operator.get(path, params={"from": 999, "count": 3}).status_code == 400


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"ends_at": "tomorrow"}, "offset"),
        ({"ends_at": in_seconds(3600)[:19]}, "offset"),
        ({"starts_at": "2027-02-30T10:00:00Z"}, "offset"),
        ({"ends_at": in_seconds(-1)}, "future"),
        ({"ends_at": in_seconds(32 * 86400)}, "31 days"),
        ({"size": 0}, "size"),
        ({"networks": ["192.0.2.1/24"]}, "bits set beyond its prefix"),
        ({"networks": [7]}, "no network"),
        ({"networks": "192.0.2.0/24"}, "must list"),
    ],
)
def test_a_bad_event_is_told_why(operator, fields, cause):
    body = {"name": "Festival", "ends_at": in_seconds(3600), "size": 3, **fields}
    response = operator.post("/v1/venue-events", json=body)
    assert response.status_code == 400 and cause in response.json()["detail"]


def test_an_outside_edge_reports_outcomes_and_gets_known_devices(operator):
    login = {"action": "login", "address": new_address(), "account": new_email()}

    def attempt(succeeded, **fields):
        if not decide(operator, **login, **fields)["allowed"]:
            return None
        outcome = {**login, **fields, "succeeded": succeeded}
        return operator.post("/v1/limits/outcomes", json=outcome).json()

    token = [attempt(True) for _ in range(3)][-1]["device_token"]
    assert [attempt(False) for _ in range(3)] == [{}, {}, None]
    assert attempt(True, device_token=token)["device_token"]
    refusal = decide(operator, **login)
    assert refusal["headers"]["Retry-After"] == str(refusal["retry_after_s"]) != "0"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"action": "pay", "address": "192.0.2.1"}, "action"),
        ({"action": "call"}, "principal"),
        ({"action": "signup", "address": "192.0.2.1:80"}, "address"),
        ({"action": "login", "address": "192.0.2.1"}, "account"),
    ],
)
def test_a_bad_question_is_told_why(operator, body, cause):
    response = operator.post("/v1/limits/decisions", json=body)
    assert response.status_code == 400 and cause in response.json()["detail"]


@pytest.mark.parametrize("route", ["decisions", "outcomes"])
def test_a_huge_question_is_refused_unparsed(operator, route):
    response = operator.post(f"/v1/limits/{route}", content=b"[" + b"{}," * 400_000)
    assert (response.status_code, response.json()["code"]) == (413, "body_too_large")


@pytest.mark.threaded
def test_instances_share_budgets_sessions_and_tokens(start_serve, arrive, stack):
    servers = [start_serve(**public_settings(LIMIT_CALLS=3)) for _ in range(2)]
    operators = [stack.enter_context(HttpLedger(server)).http for server in servers] * 12
    address = new_address()
    started = time.monotonic()
    with ThreadPoolExecutor(8) as threads:
        admitted = sum(
            threads.map(lambda each: decide(each, "signup", address)["allowed"], operators)
        )
    assert 5 <= admitted <= 5 + (time.monotonic() - started) / 12

    here, there, neighbour = arrive(servers[0]), arrive(servers[1]), arrive(servers[0])
    here.sign_up()
    there.http.headers = here.http.headers
    assert there.is_signed_in and there.http.post("/logout").status_code == 200
    assert not here.is_signed_in

    # Signed-in calls count by person, and not by address.
    neighbour.http.headers["X-Forwarded-For"] = here.http.headers["X-Forwarded-For"]
    neighbour.sign_up()
    assert_budget(lambda: neighbour.http.get("/me").status_code != 429, 3)
    assert here.log_in().status_code == 200 and here.is_signed_in
    call = {"action": "call", "principal": "partner"}
    assert_budget(lambda: operators[0].post("/v1/limits/decisions", json=call).json()["allowed"], 3)


@pytest.mark.threaded
def test_a_persons_sessions_calling_at_once_share_one_budget(start_serve, arrive):
    server = start_serve(**public_settings(LIMIT_CALLS=3))
    first, *others = people = [arrive(server) for _ in range(3)]
    first.sign_up()
    assert [each.log_in(email=first.email).status_code for each in others] == [200, 200]
    started = time.monotonic()
    with ThreadPoolExecutor(9) as threads:
        answers = list(threads.map(lambda each: each.http.get("/me"), people * 3))
    refused = [each for each in answers if each.status_code != 200]
    assert 3 <= 9 - len(refused) <= 3 + (time.monotonic() - started) / 20
    assert all(each.status_code == 429 and "Retry-After" in each.headers for each in refused)


def test_a_budget_refills(start_serve, stack):
    operator = stack.enter_context(HttpLedger(start_serve(LIMIT_SIGNUPS=60))).http
    address = new_address()
    assert_budget(lambda: decide(operator, "signup", address)["allowed"], 60)
    wait_until(lambda: decide(operator, "signup", address)["allowed"], "the next sign-up")
