"""Verdicts in any order, and faults that other ledgers have been reported to have."""

import random
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.money import refusal

ENDS = {"settled": "settled", "rejected": "failed"}


@pytest.mark.parametrize("seed, threads", [(1, 1), pytest.param(2, 8, marks=pytest.mark.threaded)])
def test_whatever_the_order_one_verdict_wins_and_the_others_move_nothing(bank, seed, threads):
    chance = random.Random(seed)
    wallet = bank.open_wallet("1000.00")
    payments = [bank.pay(wallet, f"{n}.00", chance.choice(["pix", "ted"])) for n in range(1, 17)]
    told = [
        (payment, verdict)
        for payment in payments
        for verdict in chance.choices(["accepted", *ENDS], k=chance.randrange(7))
    ]
    chance.shuffle(told)
    with ThreadPoolExecutor(threads) as pool:
        answers = list(pool.map(lambda pair: bank.try_judge(*pair).json(), told))

    spent = held = 0
    for reais, payment in enumerate(payments, 1):
        heard = [
            (ENDS[verdict], answer.get("outcome") or answer["code"])
            for (subject, verdict), answer in zip(told, answers, strict=True)
            if subject is payment and verdict in ENDS
        ]
        winners = [end for end, outcome in heard if outcome == "applied"]
        assert len(winners) == min(len(heard), 1)
        assert threads > 1 or winners == [end for end, _ in heard[:1]]
        state = bank.payment(payment)["state"]
        assert [state] == (winners or ["processing"])
        for end, outcome in heard:
            assert (outcome == "contradictory_verdict") == (end != state)
        events = Counter(event["event"] for event in bank.events(payment["id"]))
        assert events[f"{payment['kind']}.{state}"] == 1
        assert (events["alert.raised"] > 0) == any(end != state for end, _ in heard)
        spent += reais * (state == "settled")
        held += reais * (state == "processing")
    assert bank.balance(wallet) == (f"{1000 - spent - held}.00", f"{held}.00")


def test_no_verdict_moves_a_payment_that_never_went_to_the_rail(bank):
    wallet, other = bank.open_wallet("10.00"), bank.open_wallet()
    internal = bank.pay(wallet, "1.00", "internal", creditor={"wallet_id": other["id"]})
    sql = """SELECT id::text FROM lastro.payments
             WHERE inbound AND wallet = (SELECT serial FROM lastro.wallets WHERE id = %s)"""
    for id in internal["id"], bank.database.value(sql, wallet["id"]), str(uuid.uuid4()):
        for verdict in "accepted", *ENDS:
            assert refusal(bank.try_judge({"id": id}, verdict)) == (422, "unknown_payment")
    assert [bank.balance(wallet), bank.balance(other)] == [("9.00", "0.00"), ("1.00", "0.00")]


def test_a_verdict_for_another_amount_leaves_the_hold_to_a_review(bank):
    wallet = bank.open_wallet("10.00")
    payment = bank.pay(wallet, "4.00")
    answer = bank.try_judge(payment, "rejected", amount="0.04")
    assert refusal(answer) == (422, "contradictory_verdict")
    bank.wait_for(payment, "review")
    assert bank.balance(wallet) == ("6.00", "4.00")
    bank.judge(payment, "settled", amount="4.00")
    assert bank.balance(wallet) == ("6.00", "0.00")


@pytest.mark.threaded
def test_a_hundred_holds_at_once_on_two_instances_take_only_what_is_there(start_bank):
    """Blnk once took six holds of 1,000 against 5,000."""
    banks = [start_bank(), start_bank()]
    wallet = banks[0].open_wallet("5000.00")
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda i: banks[i % 2].try_pay(wallet, "1000.00"), range(100)))
    codes = Counter(answer.json().get("code") for answer in answers)
    assert codes == {None: 5, "insufficient_balance": 95}
    assert banks[1].balance(wallet) == ("0.00", "5000.00")
    banks[0].audit()


def test_one_centavo_is_scaled_once_on_its_way_out(bank):
    """Blnk once scaled minor units twice."""
    wallet = bank.open_wallet("1.00")
    for amount in {"amount": "0.01"}, {"amount": None, "amount_centavos": 1}:
        payment = bank.pay(wallet, **amount)
        bank.judge(payment, "settled", amount_centavos=1)
        assert {event["amount"] for event in bank.events(payment["id"])} == {"0.01"}
        hold = uuid.UUID(payment["id"]).int
        assert [each["amount"] for each in bank.lookup_transfers([hold, hold | 128])] == [100, 100]
    assert bank.balance(wallet) == ("0.98", "0.00")


def test_a_hold_that_was_ended_behind_our_back_raises_one_alert_however_often_it_is_tried(
    start_bank,
):
    bank = start_bank()
    wallet = bank.open_wallet("10.00")
    payment = bank.pay(wallet, "4.00", description='"ledger_fault":')
    void = {"id": uuid.uuid4().int, "pending_id": uuid.UUID(payment["id"]).int}
    bank.create_transfers([{**void, "flags": ["void_pending_transfer"]}])
    for _ in range(3):
        assert refusal(bank.try_judge(payment, "settled")) == (503, "not_finished")
    shown = bank.payment(payment)
    assert (shown["state"], shown["ledger_fault"]) == ("review", "chain_refused")
    assert [event["event"] for event in bank.events(payment["id"])].count("alert.raised") == 1
    assert refusal(bank.try_pay(wallet, "6.01")) == (422, "insufficient_balance")
