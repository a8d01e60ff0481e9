"""Escrow holds: placing, capturing and releasing."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.money import accepted, refusal
from harness.wallets import act, place, try_act, try_capture, try_place, try_release


@pytest.mark.parametrize("amount, paid, left", [("2.50", "2.50", "7.50"), (None, "6.00", "4.00")])
def test_a_capture_pays_once_and_frees_the_rest(bank, amount, paid, left):
    buyer, seller = bank.open_wallet("10.00"), bank.open_wallet()
    escrow = place(bank, buyer, "6.00", key=buyer["id"])
    assert (escrow["state"], bank.balance(buyer)) == ("held", ("4.00", "6.00"))
    assert place(bank, buyer, "6.00", key=buyer["id"]) == escrow
    assert refusal(try_place(bank, buyer, "1.00", key=buyer["id"])) == (409, "idempotency_conflict")
    captured = accepted(try_capture(bank, escrow, seller, amount=amount))
    assert (captured["state"], captured["captured_amount"]) == ("captured", paid)
    assert accepted(try_capture(bank, escrow, seller, amount=paid)) == captured
    assert refusal(try_capture(bank, escrow, seller, amount="1.00")) == (409, "escrow_ended")
    assert refusal(try_release(bank, escrow)) == (409, "escrow_ended")
    assert (bank.balance(buyer), bank.balance(seller)) == ((left, "0.00"), (paid, "0.00"))
    entries = bank.get(f"/v1/wallets/{buyer['id']}/statement")["entries"]
    assert [each["amount"] for each in entries] == [f"-{paid}", "10.00"]
    told = [each["event"] for each in bank.events(escrow["id"])]
    assert told == ["escrow.held", "escrow.captured"]


def test_a_released_hold_can_never_be_captured(bank):
    buyer, seller = bank.open_wallet("10.00"), bank.open_wallet()
    escrow = place(bank, buyer, "10.00")
    assert refusal(try_act(bank, buyer, "close")) == (409, "wallet_busy")
    assert [accepted(try_release(bank, escrow))["state"] for _ in range(2)] == ["released"] * 2
    assert refusal(try_capture(bank, escrow, seller)) == (409, "escrow_ended")
    assert bank.balance(buyer) == ("10.00", "0.00")


def test_a_refused_capture_leaves_the_hold(bank):
    buyer, seller, shut = bank.open_wallet("10.00"), bank.open_wallet(), bank.open_wallet()
    act(bank, shut, "close")
    escrow = place(bank, buyer, "6.00")
    for creditor, amount, code in [
        (seller, "6.01", "capture_exceeds_hold"),
        (seller, "0.00", "invalid_field"),
        (buyer, None, "same_wallet"),
        (shut, None, "creditor_unavailable"),
        (escrow, None, "creditor_not_found"),
    ]:
        assert refusal(try_capture(bank, escrow, creditor, amount=amount)) == (422, code)
    assert refusal(try_release(bank, bank.pay(buyer, "1.00"))) == (404, "escrow_not_found")
    assert refusal(bank.try_judge(escrow, "settled")) == (422, "unknown_payment")
    act(bank, buyer, "block")
    assert refusal(try_capture(bank, escrow, seller)) == (422, "wallet_blocked")
    assert bank.payment(escrow) == escrow
    accepted(try_release(bank, escrow))


def test_concurrent_holds_never_pass_the_balance_and_each_ends_one_way(bank):
    buyer, seller = bank.open_wallet("5000.00"), bank.open_wallet()
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda _: try_place(bank, buyer, "1000.00"), range(100)))
        assert Counter(each.status_code for each in answers) == {201: 5, 422: 95}
        races = [
            (pool.submit(try_capture, bank, held, seller), pool.submit(try_release, bank, held))
            for held in (each.json() for each in answers if each.is_success)
        ]
    ends = [[call.result().status_code for call in race] for race in races]
    assert all(sorted(each) == [200, 409] for each in ends)
    paid = 1000 * ends.count([200, 409])
    assert bank.balance(buyer) == (f"{5000 - paid}.00", "0.00")
    assert bank.balance(seller) == (f"{paid}.00", "0.00")


def test_a_halt_stops_captures_and_not_releases(start_bank):
    bank = start_bank()
    buyer, seller = bank.open_wallet("10.00"), bank.open_wallet()
    escrow = place(bank, buyer, "6.00")
    bank.database.query("UPDATE lastro.books SET halted = 'a drill'")
    assert refusal(try_capture(bank, escrow, seller)) == (503, "books_halted")
    accepted(try_release(bank, escrow))
    bank.audit()
