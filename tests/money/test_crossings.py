"""Where one feature of the money path meets another."""

from concurrent.futures import ThreadPoolExecutor

from harness.keys import KEY, look_up, pay_by, resolve
from harness.money import accepted, new_end_to_end_id, pix_credit, refusal
from harness.process import wait_until
from harness.proxy import Proxy
from harness.rules import (
    account_of,
    audit_claims,
    balance_of,
    pix_return,
    receive,
    set_limits,
    told,
)
from harness.wallets import act, place, try_capture

IN_FLIGHT = "SELECT count(*) FROM lastro.payments WHERE next_state IS NOT NULL"


def try_block(bank, credit):
    return bank.try_post("/v1/blocks", {"payment_id": credit["id"], "reason": "a notice"})


def spent_credit(bank, wallet, amount):
    credit = receive(bank, wallet, amount)
    bank.judge(bank.pay(wallet, amount), "settled")
    return credit


def test_an_escrow_is_no_way_round_the_limits(bank):
    wallet, other = bank.open_wallet("100.00"), bank.open_wallet()
    set_limits(bank, wallet, per_payment="30.00", per_day="40.00")
    escrow = place(bank, wallet, "50.00")
    assert refusal(try_capture(bank, escrow, other)) == (422, "payment_limit_exceeded")
    for _ in range(2):
        assert accepted(try_capture(bank, escrow, other, amount="30.00"))["state"] == "captured"
    assert bank.try_pay(wallet, "10.01").json().get("remaining") == "10.00"
    second = place(bank, wallet, "10.01")
    assert refusal(try_capture(bank, second, other)) == (422, "daily_limit_exceeded")


def test_a_payment_that_has_been_returned_can_no_longer_be_voided(bank):
    wallet = bank.open_wallet("10.00")
    paid = bank.pay(wallet, "10.00")
    assert told(bank, pix_return(paid, "10.00"))["state"] == "received"
    assert refusal(bank.try_judge(paid, "rejected")) == (422, "contradictory_verdict")
    release = bank.try_post(f"/v1/stuck-payments/{paid['id']}/release", {"reason": "it is stuck"})
    assert refusal(release) == (409, "settled_by_rail")
    assert bank.balance(wallet) == ("10.00", "10.00")
    bank.judge(paid, "settled")
    assert bank.balance(wallet) == ("10.00", "0.00")


def test_a_refund_that_the_rail_rejected_is_shown_again_for_its_key(bank):
    block = accepted(try_block(bank, receive(bank, bank.open_wallet(), "10.00")), 201)
    request = f"/v1/blocks/{block['id']}/refund", {"reason": "upheld"}, block["id"]
    bank.judge(accepted(bank.try_post(*request), 201), "rejected")
    assert accepted(bank.try_post(*request), 201)["state"] == "failed"


def test_a_closed_wallet_comes_to_owe_nothing(bank):
    wallet = bank.open_wallet()
    credit = spent_credit(bank, wallet, "10.00")
    act(bank, wallet, "close")
    assert refusal(try_block(bank, credit)) == (422, "wallet_closed")
    lent = bank.http.put(
        f"/v1/wallets/{wallet['id']}/overdraft", json={"limit": "5.00", "reason": "approved"}
    )
    assert refusal(lent) == (422, "wallet_closed")


def test_a_block_takes_a_credit_that_was_in_flight_as_it_opened(start_bank, embedded_server, stack):
    link = stack.enter_context(Proxy(int(embedded_server.native_address.rpartition(":")[2])))
    bank = start_bank(TB_ADDRESSES=f"127.0.0.1:{link.port}")
    wallet = bank.open_wallet()
    credit = spent_credit(bank, wallet, "10.00")
    with ThreadPoolExecutor() as pool, link.holding("requests"):
        pool.submit(bank.try_tell, pix_credit(wallet, "14.00"))
        wait_until(lambda: bank.database.value(IN_FLIGHT), "the credit to be in flight")
        assert accepted(try_block(bank, credit), 201)["owed"] == "10.00"
    wanted = ("4.00", "10.00", "0.00")
    names = "available", "blocked", "withheld"
    wait_until(lambda: balance_of(bank, wallet, *names) == wanted, "the block to be filled")
    audit_claims(bank)


def test_a_number_with_no_branch_finds_the_one_wallet_that_has_it(start_bank):
    bank = start_bank()
    wallet, payer, twin = bank.open_wallet(), bank.open_wallet("9.00"), bank.open_wallet()
    creditor = {"number": "00" + wallet["number"]}
    notice = pix_credit(wallet, "5.00", creditor=creditor, event="pix.notice")
    bank.tell(notice)
    assert bank.events(notice["end_to_end_id"])[0]["answer"] == "accept"
    event = notice | {"event": "pix.credited"}
    assert told(bank, event).get("wallet_id") == wallet["id"]
    assert bank.tell(event) == "duplicate"
    account = account_of(wallet) | {"branch": None}
    assert bank.pay(payer, "1.00", creditor=account)["state"] == "settled"
    by_key = pay_by(bank, payer, pix_key=KEY, amount="2.00")
    assert resolve(bank, by_key, creditor=account)["state"] == "settled"
    assert bank.balance(wallet)[0] == "8.00"

    # As an import can make it: the same number, at branch 0002.
    twinning = """UPDATE lastro.wallets SET branch = '0002', (number, account) = (
        SELECT number, overlay(account::text PLACING '2' FROM 6)::uuid FROM lastro.wallets
        WHERE id = %s) WHERE id = %s"""
    bank.database.query(twinning, wallet["id"], twin["id"])
    assert told(bank, event | {"end_to_end_id": new_end_to_end_id()})["state"] == "suspended"
    bank.audit()


def test_a_wallet_takes_no_more_than_its_balance_can_count(start_bank):
    bank = start_bank()
    wallet, payer = bank.open_wallet(), bank.open_wallet("1.00")
    nearly_full = "UPDATE lastro.wallets SET settled = %s WHERE id = %s"
    bank.database.query(nearly_full, 2**63 - 100, wallet["id"])
    assert receive(bank, wallet, "1.00")["reason"] == "wallet_full"
    inside = bank.try_pay(payer, "1.00", creditor=account_of(wallet))
    assert refusal(inside) == (422, "creditor_unavailable")


def test_look_ups_are_forgotten_a_day_after_they_expire(start_bank):
    bank = start_bank()
    wallet = bank.open_wallet("5.00")
    old = resolve(bank, look_up(bank, wallet, pix_key=KEY))
    paid = pay_by(bank, wallet, key="once", lookup_id=old["id"], amount="1.00")
    bank.move_clock("2027-03-02T12:00:00Z")
    recent = look_up(bank, wallet, pix_key=KEY)
    bank.move_clock("2027-03-02T16:00:00Z")
    path = f"/v1/key-lookups/{old['id']}"
    wait_until(lambda: bank.http.get(path).status_code == 404, "the look-up to be forgotten")
    assert bank.get(f"/v1/key-lookups/{recent['id']}")["state"] == "failed"
    assert pay_by(bank, wallet, key="once", lookup_id=old["id"], amount="1.00")["id"] == paid["id"]
