"""Money out: the hold, the rail's verdict, and the guard."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.money import ISPB, STRANGER, refusal
from harness.process import wait_until


def names(bank, payment):
    return [event["event"] for event in bank.events(payment["id"])]


@pytest.mark.parametrize("kind, request_name", [("pix", "payment"), ("ted", "transfer")])
def test_a_payment_is_held_asked_for_and_posted_on_settlement(bank, kind, request_name):
    wallet = bank.open_wallet("100.00")
    payment = bank.pay(wallet, "30.01", kind)
    assert (payment["state"], bank.balance(wallet)) == ("processing", ("69.99", "30.01"))
    request = bank.events(payment["id"])[1]
    assert request["event"] == f"{request_name}_request"
    assert (request["creditor"], request["sender_ispb"]) == (STRANGER, ISPB)
    assert [bank.judge(payment, "settled") for _ in range(2)] == ["applied", "duplicate"]
    assert bank.balance(wallet) == ("69.99", "0.00")
    assert names(bank, payment) == [f"{kind}.processing", request["event"], f"{kind}.settled"]


@pytest.mark.parametrize(
    "first, second, state, left",
    [("settled", "rejected", "settled", "6.00"), ("rejected", "settled", "failed", "10.00")],
)
def test_a_contradictory_verdict_moves_nothing_and_raises_an_alert(
    bank, first, second, state, left
):
    wallet = bank.open_wallet("10.00")
    payment = bank.pay(wallet, "4.00")
    bank.judge(payment, first, reason="AB03")
    assert refusal(bank.try_judge(payment, second)) == (422, "contradictory_verdict")
    assert bank.judge(payment, "accepted") == "duplicate"
    assert (bank.payment(payment)["state"], bank.balance(wallet)) == (state, (left, "0.00"))
    assert names(bank, payment)[-1] == "alert.raised"


def test_a_key_is_permanent_and_holds_to_its_body(bank):
    wallet = bank.open_wallet("10.00")
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda _: bank.pay(wallet, "1.00", key=wallet["id"]), range(8)))
    assert len({payment["id"] for payment in made}) == 1
    assert refusal(bank.try_pay(wallet, "2.00", key=wallet["id"])) == (409, "idempotency_conflict")
    assert bank.balance(wallet) == ("9.00", "1.00")


def test_a_pix_to_one_of_our_wallets_never_reaches_the_rail(bank):
    wallet, other = bank.open_wallet("10.00"), bank.open_wallet()
    creditor = {key: other[key] for key in ("ispb", "branch", "number", "account_type")}
    pix = bank.pay(wallet, "3.00", creditor={**creditor, **other["holder"]})
    internal = bank.pay(wallet, "2.00", "internal", creditor={"wallet_id": other["id"]})
    assert names(bank, pix) + names(bank, internal) == ["pix.settled", "internal.settled"]
    assert [bank.balance(wallet)[0], bank.balance(other)[0]] == ["5.00", "5.00"]


def test_an_inflated_ledger_pays_only_what_the_records_have_across_instances(start_bank):
    banks = [start_bank(), start_bank()]
    wallet = banks[0].open_wallet("100.00")
    banks[0].tamper(wallet, "900.00")
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda i: banks[i % 2].try_pay(wallet, "100.00"), range(50)))
    assert Counter(answer.json().get("code") for answer in answers) == {
        None: 1,
        "insufficient_balance": 49,
    }
    assert banks[0].balance(wallet) == ("0.00", "100.00")
    assert banks[0].server.metric("lastro_money_divergences_total") > 0


def test_a_drained_ledger_refuses_what_the_records_would_allow(start_bank):
    bank = start_bank()
    wallet = bank.open_wallet("100.00")
    bank.tamper(wallet, "-60.00")
    assert refusal(bank.try_pay(wallet, "40.01")) == (422, "insufficient_balance")
    assert bank.balance(wallet) == ("40.00", "0.00")
    assert bank.pay(wallet, "40.00")["state"] == "processing"


def test_fees_are_held_with_the_payment_and_freed_once_on_rejection(start_bank):
    bank = start_bank(PIX_OUT_FEE="1.00", FEE_SPLITS="50%")
    wallet = bank.open_wallet("10.00")
    assert refusal(bank.try_pay(wallet, "9.01")) == (422, "insufficient_balance")
    rejected = bank.pay(wallet, "9.00")
    assert bank.balance(wallet) == ("0.00", "10.00")
    assert [bank.judge(rejected, "rejected", reason="AB03") for _ in range(2)][1] == "duplicate"
    assert bank.payment(rejected)["rail_reason"] == "AB03"
    bank.judge(bank.pay(wallet, "2.00"), "settled")
    assert bank.balance(wallet) == ("7.00", "0.00")
    bank.audit()


def test_a_payment_with_no_verdict_keeps_its_hold_and_is_asked_about(start_bank):
    bank = start_bank()
    wallet = bank.open_wallet("10.00")
    payment = bank.pay(wallet, "10.00")
    bank.move_clock("2027-03-01T16:00:00Z")
    wait_until(lambda: "rail.inquiry" in names(bank, payment), "an inquiry")
    assert bank.payment(payment)["stuck"]
    assert bank.balance(wallet) == ("0.00", "10.00")


def test_a_ted_outside_the_hours_is_told_when_it_can_go_whatever_its_funds(start_bank):
    bank = start_bank(SANDBOX_CLOCK="2027-02-05T17:30:00-03:00")
    answer = bank.try_pay(bank.open_wallet(), "1.00", "ted")
    assert refusal(answer) == (422, "outside_ted_hours")
    assert answer.json()["next_available_at"] == "2027-02-10T09:30:00.000Z"  # After Carnival.
