"""Adjustments by hand, the reserve, suspense and stuck payments."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.books import FEES, RESERVE, SINK, SUSPENSE, TREASURY
from harness.money import accepted, pix_credit, refusal
from harness.process import wait_until
from harness.proxy import Proxy
from harness.rules import pix_return

NOBODY = {"branch": "0001", "number": "999"}
TOKENS = {"ana": "admin", "bia": "admin", "shop": "write"}


def actions(books):
    return books.database.query("SELECT action, who, why FROM lastro.actions ORDER BY number")


def test_an_adjustment_is_in_the_books_once_and_out_of_the_payment_lists(books):
    bank = books.bank
    wallet = bank.open_wallet("10.00")
    crediting = {"wallet_id": wallet["id"], "entry": "credit", "amount": "2.50"}
    made = books.adjust(key="once", **crediting)
    assert made["system_reconstitution"] is True
    assert books.adjust(key="once", **crediting) == made
    debiting = {**crediting, "entry": "debit", "amount": "12.51"}
    assert refusal(books.try_adjust(key="once", **debiting)) == (409, "idempotency_conflict")
    assert refusal(books.try_adjust(**debiting)) == (422, "insufficient_balance")
    assert refusal(books.try_adjust(**crediting, reason=None)) == (422, "missing_field")
    assert refusal(books.try_adjust(**crediting, account="fees")) == (422, "invalid_field")

    words = ["adjust", "--account", "fees", "--debit", "1.00", "--reason", "refund"]
    assert books.command(*words).returncode == 2
    assert books.command(*words, "--idempotency-key", "T-2").returncode == 0
    assert [books.in_ledger(each) for each in (wallet, FEES, SINK)] == [12.5, -1, -1.5]
    assert [(action, why) for action, _, why in actions(books)] == [
        ("books.adjust", "a test"),
        ("books.adjust", "refund"),
    ]
    assert len(json.loads(books.command("adjust", "list", "--json").stdout)["payments"]) == 2
    assert [each["kind"] for each in bank.get("/v1/payments")["payments"]] == ["pix"]
    assert books.reconcile() == []
    bank.audit()


def test_only_what_was_funded_can_be_defunded(books):
    bank = books.bank
    bank.open_wallet("500.00")
    words = ["reserve", "fund", "100.00", "--reason", "cushion"]
    assert "dry run" in books.command(*words, "--dry-run").stdout
    for _ in range(2):
        assert books.command(*words, "--idempotency-key", "F-1").returncode == 0
    assert (books.in_ledger(RESERVE), books.in_ledger(TREASURY)) == (-600, 100)

    def defund(_):
        body = {"direction": "out", "amount": "30.00", "reason": "surplus"}
        return bank.try_post("/v1/reserve/fundings", body).status_code

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(defund, range(8))) == [201] * 3 + [422] * 5
    assert (books.in_ledger(RESERVE), books.in_ledger(TREASURY)) == (-510, 10)
    page = bank.get("/v1/reserve/fundings", limit=3)
    assert len(bank.get("/v1/reserve/fundings", after=page["next"])["payments"]) == 1
    assert books.reconcile() == []
    bank.audit()


def test_a_credit_leaves_suspense_once_to_a_wallet_or_to_its_payer(books):
    bank = books.bank
    wallet = bank.open_wallet()
    events = [pix_credit(NOBODY, amount) for amount in ("1.00", "2.00", "4.00")]
    for event in events:
        bank.tell(event)
    items = {each["amount"]: each["id"] for each in bank.get("/v1/suspense")["payments"]}

    words = ["suspense", "assign", items["1.00"], "--wallet", wallet["id"], "--reason", "typo"]
    assert (books.command(*words, "--dry-run").returncode, bank.balance(wallet)[0]) == (0, "0.00")
    assert [books.command(*words).returncode for _ in range(2)] == [0, 0]
    assigned = bank.payment({"id": items["1.00"]})
    assert (assigned["state"], assigned["suspended_for"]) == ("received", "wallet_not_found")
    assert (bank.tell(events[0]), bank.balance(wallet)[0]) == ("duplicate", "1.00")

    def dispose(verb, amount):
        body = {"reason": "asked", **({"wallet_id": wallet["id"]} if verb == "assign" else {})}
        return bank.try_post(f"/v1/suspense/{items[amount]}/{verb}", body)

    refused = accepted(dispose("return", "2.00"), 201)
    assert bank.events(refused["id"])[-1]["original_end_to_end_id"] == events[1]["end_to_end_id"]
    assert refusal(dispose("assign", "2.00")) == (409, "not_in_suspense")
    bank.judge(refused, "rejected")
    assert items["2.00"] in books.command("suspense", "list").stdout
    bank.judge(accepted(dispose("return", "2.00"), 201), "settled")

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(dispose, ["return", "assign"] * 3, ["4.00"] * 6))
    [winner] = {answer.json()["id"] for answer in answers if answer.is_success}
    if winner != items["4.00"]:
        bank.judge({"id": winner}, "settled")
    assert (books.in_ledger(SUSPENSE), bank.get("/v1/suspense")["payments"]) == (0, [])
    assert books.reconcile() == []
    bank.audit()


@pytest.fixture
def tokens_file(tmp_path):
    file = tmp_path / "tokens.ini"
    sections = (
        f"[{name}]\ntoken = {name * 8}\nscope = {scope}\n" for name, scope in TOKENS.items()
    )
    file.write_text("".join(sections))
    return file


def test_a_stuck_payment_ends_only_when_two_operators_ask_for_the_same(start_books, tokens_file):
    books = start_books(LASTRO_TOKENS_FILE=tokens_file, RAIL_INQUIRY_MS=100)
    bank = books.bank
    wallet = bank.open_wallet("10.00")
    first, second = bank.pay(wallet, "1.00"), bank.pay(wallet, "2.00")
    wait_until(lambda: len(bank.get("/v1/stuck-payments")["payments"]) == 2, "both to be stuck")

    def ask(who, verb, payment, *options):
        words = ["stuck", verb, payment["id"], "--reason", f"says {who}", *options]
        return books.command(*words, token=who * 8).returncode

    assert ask("shop", "release", first) == 1
    assert [ask("ana", "release", first) for _ in range(2)] == [3, 3]
    shared = bank.try_post(f"/v1/stuck-payments/{first['id']}/release", {"reason": "ana again"})
    assert refusal(shared) == (422, "operator_not_named")
    assert (ask("bia", "release", first, "--dry-run"), bank.balance(wallet)[1]) == (0, "3.00")
    assert ask("bia", "release", first) == 0
    assert bank.payment(first)["reason"] == "released_by_operators"
    assert ask("ana", "settle", first) == 1
    assert actions(books)[-2:] == [
        ("payment.propose_release", "ana", "says ana"),
        ("payment.release", "bia", "says bia"),
    ]

    assert [ask("ana", "release", second), ask("bia", "settle", second)] == [3, 3]
    bank.move_clock("2027-03-02T16:00:00Z")
    assert [ask("ana", "settle", second), ask("bia", "settle", second)] == [3, 0]
    assert (bank.judge(second, "settled"), bank.balance(wallet)) == ("duplicate", ("8.00", "0.00"))
    bank.audit()


def test_a_request_waits_through_a_refused_one_and_no_longer_once_it_is_seconded(
    start_bank, tokens_file, embedded_server, stack
):
    link = stack.enter_context(Proxy(int(embedded_server.native_address.rpartition(":")[2])))
    bank = start_bank(LASTRO_TOKENS_FILE=tokens_file, RAIL_INQUIRY_MS=100, TB_ADDRESSES=link.port)
    wallet = bank.open_wallet("10.00")
    paid = bank.pay(wallet, "4.00")

    def ask(who, verb):
        path = f"/v1/stuck-payments/{paid['id']}/{verb}"
        headers = {"Authorization": f"Bearer {who * 8}"}
        return bank.http.post(path, json={"reason": f"says {who}"}, headers=headers)

    def stuck():
        return wait_until(lambda: bank.get("/v1/stuck-payments")["payments"], "it to be stuck")[0]

    accepted(ask("ana", "settle"), 202)
    bank.tell(pix_return(paid, "1.00"))
    assert refusal(ask("bia", "release")) == (409, "settled_by_rail")
    waiting = stuck()["proposal"]
    assert (waiting["to"], waiting["who"], waiting["reason"]) == ("settle", "ana", "says ana")

    with ThreadPoolExecutor() as pool, link.holding(once_sent=bank.bytes_of_write(1002)):
        pool.submit(ask, "bia", "settle")
        in_flight = "SELECT FROM lastro.payments WHERE next_state = 'settled'"
        wait_until(lambda: bank.database.query(in_flight), "the second request to count")
        assert "proposal" not in stuck()
    wait_until(lambda: bank.balance(wallet) == ("7.00", "0.00"), "the payment to settle")
