"""What a wallet may send, and the overdraft that it may draw."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.money import STRANGER, accepted, refusal
from harness.rules import (
    audit_claims,
    balance_of,
    codes_of,
    give_back,
    receive,
    set_limits,
    set_term,
)

PERSON = {**STRANGER, "tax_id": "52998224725"}
AT_NIGHT = (422, "night_limit_exceeded")


def spent(bank, wallet):
    return bank.get(f"/v1/wallets/{wallet['id']}/limits")["spent"]


def test_payments_of_every_kind_count_in_flight_and_a_failure_frees_once(bank):
    wallet = bank.open_wallet()
    credit = receive(bank, wallet, "500.00")
    first = bank.pay(wallet, "40.00")
    set_limits(bank, wallet, per_payment="50.00", per_day="100.00")
    assert refusal(bank.try_pay(wallet, "50.01")) == (422, "payment_limit_exceeded")
    bank.pay(wallet, "30.00", "ted")
    bank.pay(wallet, "20.00", "internal", creditor={"wallet_id": bank.open_wallet()["id"]})
    refused = bank.try_pay(wallet, "10.01")
    assert (refusal(refused)[1], refused.json()["remaining"]) == ("daily_limit_exceeded", "10.00")

    for _ in range(2):
        bank.judge(first, "rejected", reason="AB03")
    bank.judge(give_back(bank, credit, "200.00"), "rejected")
    assert spent(bank, wallet)["today"] == "50.00"


def test_concurrent_payments_stop_at_the_limit(bank):
    wallet = bank.open_wallet("100.00")
    set_limits(bank, wallet, per_day="5.00")
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: bank.try_pay(wallet, "1.00").status_code, range(16)))
    assert sorted(answers) == [201] * 5 + [422] * 11


@pytest.mark.parametrize(
    "body", [{"per_day": 5}, {"per_day": "-1.00"}, {"night_starts": "21:00"}, {"daily": "1.00"}]
)
def test_a_limit_that_could_be_misread_is_refused(bank, body):
    answer = bank.http.patch(f"/v1/wallets/{bank.open_wallet()['id']}/limits", json=body)
    assert refusal(answer) == (422, "invalid_field")


def test_the_night_runs_across_midnight_and_by_default_limits_only_individuals(start_bank):
    bank = start_bank(SANDBOX_CLOCK="2027-03-01T19:30:00-03:00")
    wallet = bank.open_wallet("9000.00")
    company = bank.open_wallet("2000.00", holder={"name": "Loja", "tax_id": STRANGER["tax_id"]})
    by_day = bank.pay(wallet, "1500.00", creditor=PERSON)
    bank.move_clock("2027-03-01T23:50:00-03:00")
    before_midnight = bank.pay(wallet, "600.00", creditor=PERSON)
    bank.move_clock("2027-03-02T00:10:00-03:00")
    bank.judge(by_day, "rejected")
    assert refusal(bank.try_pay(wallet, "400.01", creditor=PERSON)) == AT_NIGHT
    bank.pay(wallet, "400.00", creditor=PERSON)
    bank.pay(wallet, "2000.00")
    bank.pay(company, "2000.00", creditor=PERSON)

    bank.judge(before_midnight, "rejected")
    assert spent(bank, wallet) == {
        "today": "2400.00",
        "tonight": "2400.00",
        "tonight_to_individuals": "400.00",
    }
    bank.move_clock("2027-03-02T06:00:00-03:00")
    bank.pay(wallet, "1500.00", creditor=PERSON)
    bank.move_clock("2027-03-02T20:00:00-03:00")
    bank.pay(wallet, "1000.00", creditor=PERSON)
    set_limits(bank, wallet, per_night="0.00")
    assert refusal(bank.try_pay(wallet, "0.01")) == AT_NIGHT
    bank.audit()


def test_a_raise_waits_a_day_and_a_cut_does_not(start_bank):
    bank = start_bank(SANDBOX_CLOCK="2027-03-01T20:30:00-03:00")
    wallet = bank.open_wallet("9000.00")
    set_limits(bank, wallet, per_payment="3000.00", per_day="4000.00")
    raises = {"per_payment": None, "per_day": "9000.00", "per_night": "1200.00"}
    asked = set_limits(bank, wallet, night_starts="22:00", **raises)
    assert {name: asked[name] for name in asked["raises"]} == {
        "per_payment": "3000.00",
        "per_day": "4000.00",
        "per_night": None,
        "night_starts": "20:00",
    }
    bank.move_clock("2027-03-02T20:10:00-03:00")
    assert set_limits(bank, wallet, **raises)["raises"] == asked["raises"]
    assert "per_day" not in set_limits(bank, wallet, per_day="4000.00")["raises"]
    assert refusal(bank.try_pay(wallet, "1000.01", creditor=PERSON)) == AT_NIGHT

    bank.move_clock("2027-03-02T21:00:00-03:00")
    early = bank.pay(wallet, "3500.00", creditor=PERSON)
    assert refusal(bank.try_pay(wallet, "500.01")) == (422, "daily_limit_exceeded")
    bank.move_clock("2027-03-03T01:00:00-03:00")
    bank.pay(wallet, "1200.00", creditor=PERSON)
    bank.judge(early, "rejected")
    assert refusal(bank.try_pay(wallet, "0.01")) == AT_NIGHT


def test_a_schedule_counts_on_its_own_day_and_a_ledger_refusal_frees_the_limit(start_bank):
    bank = start_bank()
    wallet = bank.open_wallet("100.00")
    set_limits(bank, wallet, per_day="10.00")
    first, second = (bank.pay(wallet, "6.00", "ted", scheduled_for="2027-03-02") for _ in range(2))
    bank.tamper(wallet, "-95.00")
    assert refusal(bank.try_pay(wallet, "10.00")) == (422, "insufficient_balance")
    bank.tamper(wallet, "95.00")
    assert spent(bank, wallet)["today"] == "0.00"

    bank.move_clock("2027-03-02T09:00:00-03:00")
    assert bank.wait_for(second, "failed")["reason"] == "daily_limit_exceeded"
    bank.wait_for(first, "processing")
    assert spent(bank, wallet)["today"] == "6.00"
    bank.judge(first, "rejected")
    assert spent(bank, wallet)["today"] == "0.00"


def test_an_overdraft_lends_what_is_lacking_and_is_repaid_by_rejections_and_credits(start_bank):
    bank = start_bank(PIX_OUT_FEE="1.00")
    wallet = bank.open_wallet("10.00")
    set_term(bank, wallet, "overdraft", limit="50.00")

    def position():
        available, overdraft = balance_of(bank, wallet, "available", "overdraft")
        return available, overdraft["used"]

    assert refusal(bank.try_pay(wallet, "59.01")) == (422, "insufficient_balance")
    rejected = bank.pay(wallet, "59.00")
    assert position() == ("0.00", "50.00")
    bank.judge(rejected, "rejected")
    assert codes_of(bank, rejected) == [[4001, 1002, 5051], [1002, 5051, 4002]]
    assert (position(), spent(bank, wallet)["today"]) == (("10.00", "0.00"), "0.00")

    other = bank.open_wallet()
    bank.pay(wallet, "40.00", "internal", creditor={"wallet_id": other["id"]})
    closing = bank.try_post(f"/v1/wallets/{wallet['id']}/close", {"reason": "asked"})
    assert refusal(closing) == (409, "wallet_not_empty")
    bank.pay(other, "5.00", "internal", creditor={"wallet_id": wallet["id"]})
    set_term(bank, wallet, "overdraft", limit="0.00")
    assert refusal(bank.try_pay(wallet, "0.01")) == (422, "insufficient_balance")
    receive(bank, wallet, "26.00")
    assert bank.balance(wallet)[0] == "1.00"
    audit_claims(bank)


def test_concurrent_payments_share_one_credit_line_and_a_block_suspends_it(bank):
    wallet = bank.open_wallet()
    credit = receive(bank, wallet, "2.00")
    set_term(bank, wallet, "overdraft", limit="3.00")
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: bank.try_pay(wallet, "1.00").status_code, range(16)))
    assert sorted(answers) == [201] * 5 + [422] * 11

    set_term(bank, wallet, "overdraft", limit="100.00")
    accepted(bank.try_post("/v1/blocks", {"payment_id": credit["id"], "reason": "a notice"}), 201)
    assert refusal(bank.try_pay(wallet, "0.01")) == (422, "insufficient_balance")
    assert codes_of(bank, receive(bank, wallet, "2.50")) == [[1001, 1018, 1016, 1025, 4002]]
