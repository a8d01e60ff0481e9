"""What each release stored opens whole, for ever."""

import pytest
from standardwebhooks import Webhook

from db import stored_state as stored
from harness.books import Books
from harness.money import accepted, pix_credit
from harness.process import wait_until
from harness.public import Person
from harness.receiver import Receiver
from harness.rules import audit_claims

ARCHIVES = sorted(stored.RELEASES.iterdir())
assert ARCHIVES
PAYMENTS = "SELECT count(*) FROM lastro.payments"

pytestmark = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)


@pytest.fixture
def record(archive):
    return stored.record_of(archive)


@pytest.fixture
def bank(archive, tmp_path, database):
    with stored.opened(stored.unpack(archive), tmp_path, database) as bank:
        yield bank


def as_known_to(old, new):
    """A new answer, less the members that the old one lacks."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_known_to(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_known_to, old, new))
    return new


def test_a_released_migration_is_never_changed(record):
    assert as_known_to(record["migrations"], stored.migration_digests()) == record["migrations"]


def test_the_answers_are_the_same_and_a_repeat_is_still_a_repeat(bank, record):
    for path, old in record["answers"].items():
        assert as_known_to(old, stored.answer_to(bank, path)) == old, path

    count = bank.database.value(PAYMENTS)
    for event in record["rail_events"]:
        assert bank.tell(event) == "duplicate", event
    for made in record["requests"]:
        answer = bank.try_post(made["path"], made["body"], made["key"])
        assert accepted(answer, 201)["id"] == made["id"], made

    user, paid = record["user"], record["user"]["payment"]
    with Person(bank.server) as person:
        accepted(person.log_in(email=user["email"]))
        assert accepted(person.http.get("/wallet"))["id"] == user["wallet"]
        headers = {"Idempotency-Key": paid["key"]}
        repeated = person.http.post("/payments", json=paid["body"], headers=headers)
        assert accepted(repeated, 201)["id"] == paid["id"]
    assert bank.database.value(PAYMENTS) == count


def test_what_was_left_open_ends_as_it_would_have(bank, record):
    books, hook = Books(bank, bank), record["webhook"]
    known = [finding["number"] for finding in record["answers"]["/v1/findings"]["findings"]]
    assert [finding["number"] for finding in books.reconcile(full=True)] == known

    assert as_known_to(record["finished"], stored.finish(bank)) == record["finished"]
    newcomer = bank.open_wallet("5.00")
    assert bank.tell(pix_credit(newcomer, "1.00")) == "applied"
    audit_claims(bank)
    assert books.reconcile(full=True) == []
    for wallet in record["finished"]["balances"]:
        assert bank.get(f"/v1/wallets/{wallet}/audit", full="true")["agrees"]

    with Receiver() as receiver:
        accepted(bank.http.patch(hook["path"], json={"url": receiver.url, "enabled": True}))
        [letter] = bank.letters(source="webhook")
        accepted(bank.http.post(f"/v1/dead-letters/{letter['id']}/replay"))
        owed = {*hook["owed"], letter["event_id"]}
        wait_until(lambda: owed <= {each.id for each in receiver.requests}, "the backlog", 60)
    for request in receiver.requests:
        Webhook(hook["secret"]).verify(request.body, request.headers)
        assert request.key != "delivered"
