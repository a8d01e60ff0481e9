"""Signing up, logging in and out, and passwords."""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.http_client import HttpLedger
from harness.process import wait_until
from harness.public import PASSWORD, create_event, new_email, passes_of, public_settings

NEW_PASSWORD = "uma senha bem mais longa"


def test_signing_up_signs_in_and_the_same_password_logs_in_again(ana, arrive):
    assert ana.http.get("/me").json() == {
        "id": ana.id,
        "email": ana.email,
        "name": "Ana Conceição",
        "tax_id": "39053344705",
    }
    laptop = arrive()
    assert laptop.log_in(email=f" {ana.email.upper()} ", device_token=None).status_code == 200
    assert laptop.id == ana.id and laptop.is_signed_in and ana.is_signed_in


def test_only_an_argon2id_hash_is_kept_and_no_token(ana, public_database, public_server):
    row = public_database.value(f"SELECT u::text FROM lastro.users u WHERE id = '{ana.id}'")
    assert "$argon2id$v=19$m=19456,t=2,p=1$" in row
    assert PASSWORD not in row
    for secret in (PASSWORD, ana.email, "39053344705", ana.http.headers["Authorization"][7:]):
        assert secret not in public_server.log


def test_an_email_has_one_account(ana, arrive):
    taken = arrive().sign_up(email=ana.email.upper(), password=NEW_PASSWORD)
    assert (taken.status_code, taken.json()["code"]) == (409, "email_taken")
    assert ana.log_in().status_code == 200


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"email": "ana"}, "email"),
        ({"email": "ana@example.com\r\nbcc:x"}, "email"),
        ({"email": "a" * 250 + "@example.com"}, "email"),
        ({"password": "ããããããããã"}, "at least 10 characters"),
        ({"password": "x" * 257}, "at most 256 bytes"),
        ({"password": "correct horse\0battery"}, "not JSON"),
        ({"password": 1234567890}, "Expected string"),
        ({"tax_id": "39053344700"}, "tax_id has wrong check digits"),
        ({"name": ""}, "name"),
        ({"name": "x" * 141}, "name"),
        ({"verified": True}, "verified"),
    ],
)
def test_a_bad_sign_up_is_told_why(arrive, fields, cause):
    response = arrive().sign_up(**fields)
    assert (response.status_code, response.json()["code"]) == (400, "invalid_request")
    assert cause in response.json()["detail"]


def test_login_answers_and_hashes_alike_whether_or_not_the_account_exists(
    ana, arrive, public_server
):
    def try_until_refused(email):
        hashes = public_server.metric("lastro_password_hash_ms_count")
        answers = [arrive().log_in(email=email, password="a wrong guess") for _ in range(3)]
        return (
            [(each.status_code, each.text, sorted(each.headers)) for each in answers],
            public_server.metric("lastro_password_hash_ms_count") - hashes,
        )

    answers, hashes = try_until_refused(ana.email)
    assert [status for status, *_ in answers] == [401, 401, 429] and hashes == 2
    assert try_until_refused(new_email()) == (answers, hashes)


def test_an_empty_password_opens_nothing(ana):
    assert ana.log_in(password="").status_code == 400


def test_logout_ends_one_session_or_all(ana, arrive):
    laptop, tablet = arrive(), arrive()
    laptop.log_in(email=ana.email)
    tablet.log_in(email=ana.email)
    assert tablet.http.post("/logout").status_code == 200
    assert [each.is_signed_in for each in (ana, laptop, tablet)] == [True, True, False]
    assert laptop.http.post("/logout", json={"everywhere": True}).status_code == 200
    assert not ana.is_signed_in and not laptop.is_signed_in


def test_a_revoked_session_stops_spending_its_owners_budget(ana, operator):
    assert operator.post(f"/v1/users/{ana.id}/revoke-sessions").status_code == 200
    first, second = ana.http.get("/me"), ana.http.get("/me")
    assert (first.status_code, second.status_code) == (401, 401)
    assert first.headers["WWW-Authenticate"] == second.headers["WWW-Authenticate"]
    assert "RateLimit" in first.headers and "RateLimit" not in second.headers
    assert ana.log_in().status_code == 200 and ana.is_signed_in


def test_an_ended_session_cannot_lock_its_owner_out_by_calls_that_are_never_checked(ana, arrive):
    thief = arrive()
    thief.log_in(email=ana.email)
    assert thief.http.post("/logout").status_code == 200
    assert any(thief.http.post("/logout", content="{").status_code == 429 for _ in range(2000))
    answer = ana.http.get("/me")
    assert answer.status_code == 200
    assert int(re.search(r";r=(\d+)", answer.headers["RateLimit"])[1]) >= 118


def test_a_session_expires(start_serve, arrive):
    person = arrive(start_serve(**public_settings(SESSION_LIFETIME_S=1)))
    assert person.sign_up().status_code == 201
    wait_until(lambda: person.http.get("/me").status_code == 401, "the session to expire")


def test_no_other_token_is_a_session(ana, public_server):
    token = ana.http.headers["Authorization"][7:]
    altered = token[:10] + ("A" if token[10] != "A" else "B") + token[11:]
    for other in (altered, ana.device_token, "ls1_" + ana.device_token[4:], public_server.token):
        response = ana.http.get("/me", headers={"Authorization": f"Bearer {other}"})
        assert (response.status_code, response.json()["code"]) == (401, "unauthenticated")


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(ana, arrive):
    laptop = arrive()
    change = {"email": ana.email, "password": PASSWORD, "new_password": NEW_PASSWORD}
    assert laptop.enter("/password", {**change, "password": "a wrong guess"}).status_code == 401
    assert ana.is_signed_in
    assert laptop.enter("/password", change).status_code == 200
    assert laptop.is_signed_in and not ana.is_signed_in
    assert ana.log_in(password=NEW_PASSWORD).status_code == 200
    assert ana.log_in().status_code == 401


def test_what_an_operator_does_to_an_account_is_on_the_record(ana, operator):
    for verb in "revoke-sessions", "reset-password":
        assert operator.post(f"/v1/users/{ana.id}/{verb}").status_code == 200
    actions = operator.get("/v1/actions", params={"subject": ana.id}).json()["actions"]
    assert [each["action"] for each in actions] == ["user.reset_password", "user.revoke_sessions"]


def test_an_operators_reset_ends_the_password_and_its_token_works_once(ana, operator):
    replaced, token = (
        operator.post(f"/v1/users/{ana.id}/reset-password").json()["reset_token"] for _ in range(2)
    )
    assert not ana.is_signed_in and ana.log_in().status_code == 401
    assert operator.get(f"/v1/users/{ana.id}").json()["has_password"] is False

    def finish(reset_token):
        return ana.enter(
            "/password-reset", {"reset_token": reset_token, "new_password": NEW_PASSWORD}
        )

    assert [finish(each).status_code for each in ("x", replaced, token, token)] == [
        401,
        401,
        200,
        401,
    ]
    assert ana.is_signed_in
    again = ana.log_in(password=NEW_PASSWORD, device_token=ana.device_token)
    assert again.status_code == 200 and "known-device" in again.headers["RateLimit"]


def test_an_operator_finds_and_pages_users(ana, arrive, operator):
    arrive().sign_up()
    found = operator.get("/v1/users", params={"email": ana.email.upper()}).json()
    assert [user["id"] for user in found["users"]] == [ana.id] and found["next_after"] is None
    first = operator.get("/v1/users", params={"limit": 1}).json()
    rest = operator.get("/v1/users", params={"after": first["next_after"], "limit": 1000}).json()
    assert first["users"] + rest["users"] == operator.get("/v1/users?limit=1000").json()["users"]
    assert operator.post("/v1/users/nobody/reset-password").json()["code"] == "user_not_found"


@pytest.mark.threaded
def test_a_full_hash_queue_sheds_calls_and_gives_their_passes_back(start_serve, arrive):
    server = start_serve(**public_settings(PASSWORD_PROCESSES=1, PASSWORD_QUEUE_MAX=1))
    people = [arrive(server) for _ in range(8)]

    def sign_up(person, ticket):
        return person.sign_up(**{"pass": ticket}).status_code

    with HttpLedger(server) as client, ThreadPoolExecutor(len(people)) as threads:

        def rush():
            passes = passes_of(client.http, create_event(client.http, size=len(people)))
            for person in people:
                person.email = new_email()
            statuses = list(threads.map(sign_up, people, passes))
            assert set(statuses) <= {201, 503} and 201 in statuses
            return [(people[i], passes[i]) for i, status in enumerate(statuses) if status == 503]

        person, ticket = wait_until(rush, "a sign-up to be shed")[0]
    assert sign_up(person, ticket) == 201


def idle_child_of(server):
    listed = subprocess.check_output(["ps", "-o", "pid=,cls=", "--ppid", str(server.child.pid)])
    return next((int(line.split()[0]) for line in listed.splitlines() if b"IDL" in line), None)


def test_hashing_yields_to_all_else_yet_outlives_starvation_and_death(start_serve, arrive):
    server = start_serve(**public_settings(PASSWORD_FULL_PRIORITY=None, PASSWORD_PROCESSES=1))
    person = arrive(server)
    assert person.sign_up().status_code == 201
    hasher = wait_until(lambda: idle_child_of(server), "a hasher to lower its priority")

    os.kill(hasher, signal.SIGSTOP)
    assert [person.log_in().status_code for _ in range(2)] == [200, 200]
    assert server.metric("lastro_passwords_starved_total") >= 2
    os.kill(hasher, signal.SIGKILL)
    wait_until(lambda: server.logged("hasher_died"), "its death to be noticed", timeout=90)
    assert person.log_in().status_code == 200


def test_without_its_database_nobody_is_admitted_and_nothing_of_it_shows(
    shared_postgres, database, start_serve, arrive
):
    person = arrive(start_serve(**public_settings()))
    assert person.sign_up().status_code == 201
    shared_postgres.admin.query(f"ALTER DATABASE {database.name} ALLOW_CONNECTIONS false")
    ending = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = %s"
    shared_postgres.admin.query(ending, database.name)
    for response in (person.log_in(), person.http.post("/devices"), person.http.get("/me")):
        assert response.status_code == 503
        assert response.json()["detail"] == "the service cannot answer now"
