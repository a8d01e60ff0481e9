"""MED blocks: what they take, what they are owed, and how they end."""

import random
from concurrent.futures import ThreadPoolExecutor

from harness.disasters import back_up, reconcile_restore, restore
from harness.money import accepted, pix_credit, refusal
from harness.process import wait_until
from harness.rules import (
    account_of,
    audit_claims,
    balance_of,
    codes_of,
    give_back,
    pix_return,
    receive,
    set_term,
    told,
    try_return,
)


def try_block(bank, credit, amount=None, key=None):
    body = {"payment_id": credit["id"], "amount": amount, "reason": "a notice"}
    return bank.try_post("/v1/blocks", body, key)


def block(bank, credit, amount=None, key=None):
    return accepted(try_block(bank, credit, amount, key), 201)


def try_act(bank, one, verb, key=None, **fields):
    return bank.try_post(f"/v1/blocks/{one['id']}/{verb}", {"reason": "decided", **fields}, key)


def refund(bank, one, key=None, **fields):
    return accepted(try_act(bank, one, "refund", key, **fields), 201)


def shown(bank, one, *names):
    now = bank.get(f"/v1/blocks/{one['id']}")
    return tuple(now[name] for name in names)


def money(bank, wallet):
    return balance_of(bank, wallet, "available", "blocked", "withheld")


def block_on(bank, credit):
    [only] = bank.get("/v1/blocks", payment_id=credit["id"])["blocks"]
    return only


def drained(bank, amount, left):
    """A wallet, and a Pix to it of which it has spent all but `left`."""
    wallet = bank.open_wallet()
    credit = receive(bank, wallet, f"{amount}.00")
    paid = bank.pay(wallet, f"{amount - left}.00")
    bank.judge(paid, "settled")
    return wallet, credit, paid


def test_a_cautionary_block_is_in_the_chain_of_its_credit(bank):
    wallet = bank.open_wallet("1.00")
    credit = receive(bank, wallet, "50.00", cautionary_block=True)
    assert codes_of(bank, credit) == [[1001, 1018, 1016, 1022]]
    assert money(bank, wallet) == ("1.00", "50.00", "0.00")
    assert refusal(bank.try_pay(wallet, "1.01")) == (422, "insufficient_balance")

    caution = block_on(bank, credit)
    for _ in range(2):
        assert accepted(try_act(bank, caution, "release"))["state"] == "released"
    assert money(bank, wallet) == ("51.00", "0.00", "0.00")
    assert [e["event"] for e in bank.events(caution["id"])] == ["block.opened", "block.released"]
    assert refusal(try_act(bank, caution, "refund")) == (409, "block_ended")


def test_a_flagged_wallet_has_each_pix_blocked_and_may_still_return_it(bank):
    payer, wallet = bank.open_wallet("9.00"), bank.open_wallet()
    set_term(bank, wallet, "caution", enabled=True)
    inside = bank.pay(payer, "9.00", creditor=account_of(wallet))
    outside = receive(bank, wallet, "5.00")
    assert codes_of(bank, inside) == [[3001, 1023]]
    assert money(bank, wallet) == ("0.00", "14.00", "0.00")

    give_back(bank, inside)
    assert (block_on(bank, inside)["state"], bank.balance(payer)[0]) == ("refunded", "9.00")
    bank.judge(give_back(bank, outside), "rejected")
    assert money(bank, wallet) == ("0.00", "5.00", "0.00")
    set_term(bank, wallet, "caution", enabled=False)
    receive(bank, wallet, "2.00")
    assert money(bank, wallet) == ("2.00", "5.00", "0.00")


def test_a_fraud_block_takes_what_is_there_and_credits_of_any_kind_fill_the_rest(bank):
    wallet, credit, paid = drained(bank, 100, left=40)
    held = bank.pay(wallet, "10.00")
    fraud = block(bank, credit, key=credit["id"])
    assert (fraud["blocked"], fraud["owed"]) == ("30.00", "70.00")
    assert block(bank, credit, key=credit["id"]) == fraud
    assert refusal(try_block(bank, credit, "1.00", credit["id"])) == (409, "idempotency_conflict")
    assert refusal(try_block(bank, credit)) == (409, "already_blocked")

    bank.judge(held, "rejected")
    told(bank, pix_return(paid, "20.00"))
    bank.pay(bank.open_wallet("15.00"), "15.00", "internal", creditor={"wallet_id": wallet["id"]})
    assert money(bank, wallet) == ("0.00", "75.00", "25.00")
    assert codes_of(bank, receive(bank, wallet, "26.00")) == [[1001, 1018, 1016, 1025]]
    assert money(bank, wallet) == ("1.00", "100.00", "0.00")


def test_refunds_repeat_until_the_block_is_paid_and_a_rejected_one_is_blocked_again(bank):
    wallet, credit, _ = drained(bank, 100, left=40)
    fraud = block(bank, credit, "90.00")
    assert refusal(try_act(bank, fraud, "refund", amount="40.01")) == (422, "too_little_blocked")
    first = refund(bank, fraud, key=fraud["id"])
    assert refund(bank, fraud, key=fraud["id"]) == first
    assert (first["amount"], first["return_reason"]) == ("40.00", "FR01")
    assert refusal(try_act(bank, fraud, "refund")) == (422, "too_little_blocked")
    bank.judge(first, "rejected")
    assert codes_of(bank, first) == [[1030, 1031], [1031, 1025]]
    assert money(bank, wallet) == ("0.00", "40.00", "50.00")

    bank.judge(refund(bank, fraud), "settled")
    receive(bank, wallet, "55.00")
    bank.judge(refund(bank, fraud), "settled")
    assert shown(bank, fraud, "state", "refunded") == ("refunded", "90.00")
    assert money(bank, wallet) == ("5.00", "0.00", "0.00")
    assert refusal(try_block(bank, credit, "10.01")) == (422, "return_exceeds_original")


def test_a_block_whose_whole_claim_is_being_refunded_is_still_its_pixs_only_one(bank):
    wallet = bank.open_wallet()
    credit = receive(bank, wallet, "100.00")
    fraud = block(bank, credit, "90.00")
    sent = refund(bank, fraud)
    assert refusal(try_block(bank, credit)) == (409, "already_blocked")
    bank.judge(sent, "rejected")
    assert block_on(bank, credit)["blocked"] == "90.00"


def test_a_fraud_block_takes_over_a_cautionary_one_and_frees_the_excess(bank):
    wallet = bank.open_wallet()
    credit = receive(bank, wallet, "50.00", cautionary_block=True)
    fraud = block(bank, credit, "20.00")
    assert block_on(bank, credit) == fraud
    assert (fraud["kind"], *money(bank, wallet)) == ("fraud", "30.00", "20.00", "0.00")


def test_what_one_block_frees_fills_the_next(bank):
    wallet = bank.open_wallet()
    credits = [receive(bank, wallet, "10.00") for _ in range(2)]
    bank.judge(bank.pay(wallet, "8.00"), "settled")
    older, newer = (block(bank, credit) for credit in credits)
    assert refusal(try_return(bank, credits[1], "2.01")) == (422, "insufficient_balance")
    accepted(try_act(bank, older, "release"))
    assert shown(bank, newer, "blocked", "owed") == ("10.00", "0.00")
    assert money(bank, wallet) == ("2.00", "10.00", "0.00")
    active = bank.get("/v1/blocks", wallet_id=wallet["id"], state="active")["blocks"]
    assert [one["id"] for one in active] == [newer["id"]]


def test_a_wallet_with_a_block_can_be_frozen_and_refunded_but_not_closed(bank):
    payer, wallet = bank.open_wallet("7.00"), bank.open_wallet()
    fraud = block(bank, bank.pay(payer, "7.00", creditor=account_of(wallet)))
    path = f"/v1/wallets/{wallet['id']}"
    assert refusal(bank.try_post(f"{path}/close", {"reason": "asked"})) == (409, "wallet_not_empty")
    accepted(bank.try_post(f"{path}/block", {"reason": "fraud"}))
    assert codes_of(bank, refund(bank, fraud)) == [[1030, 1032]]
    assert bank.balance(payer)[0] == "7.00"


def test_each_block_expires_at_its_own_deadline(start_bank):
    bank = start_bank()
    wallet = bank.open_wallet()
    caution = block_on(bank, receive(bank, wallet, "1.00", cautionary_block=True))
    fraud, upheld = (block(bank, receive(bank, wallet, f"{n}.00")) for n in (2, 4))
    accepted(try_act(bank, upheld, "confirm"))
    for now, available in (("03-04", "1.00"), ("03-12", "3.00"), ("05-30", "7.00")):
        bank.move_clock(f"2027-{now}T15:30:00Z")
        wait_until(lambda want=available: money(bank, wallet)[0] == want, "a block to expire")
    ended = [bank.get(f"/v1/blocks/{one['id']}") for one in (caution, fraud, upheld)]
    assert [(one["state"], one["expires_at"][5:13]) for one in ended] == [
        ("expired", f"{day}T15") for day in ("03-04", "03-12", "05-30")
    ]
    audit_claims(bank)


def test_blocks_follow_the_ledger_when_the_records_have_forgotten_or_disagree(start_bank, database):
    bank = start_bank()
    wallet = bank.open_wallet()
    event = pix_credit(wallet, "10.00")
    bank.tell({**event, "cautionary_block": True})
    database.alter("TRUNCATE lastro.payments, lastro.postings, lastro.entries, lastro.blocks")
    database.query("UPDATE lastro.wallets SET settled = 0, standing = NULL")
    assert block_on(bank, told(bank, event))["blocked"] == "10.00"

    credit = receive(bank, wallet, "5.00")
    bank.tamper(wallet, "-1.00")
    fraud = block(bank, credit)
    assert (fraud["blocked"], fraud["owed"]) == ("0.00", "5.00")
    bank.tamper(wallet, "1.00")
    assert refusal(bank.try_pay(wallet, "0.01")) == (422, "insufficient_balance")
    assert refund(bank, fraud)["amount"] == "5.00"
    audit_claims(bank)


def test_a_restored_database_takes_its_blocks_and_debts_from_the_ledger(
    start_bank, database, tmp_path
):
    bank = start_bank()
    wallet, debtor = bank.open_wallet(), bank.open_wallet("1.00")
    set_term(bank, debtor, "overdraft", limit="9.00")
    credits = [receive(bank, wallet, f"{n}.00") for n in (1, 2, 4, 8)]
    refunded, released, rejected = (block(bank, credit) for credit in credits[:3])
    doomed = refund(bank, rejected)
    backup = back_up(database, tmp_path / "backup")

    bank.judge(doomed, "rejected")
    accepted(try_act(bank, released, "release"))
    held = [refund(bank, refunded), bank.pay(debtor, "6.00")]
    block(bank, credits[3])
    bank.server.stop()
    restore(database, backup)

    bank = start_bank()
    reconcile_restore(bank.server)
    assert [block_on(bank, each)["blocked"] for each in credits] == ["0.00", "0.00", "4.00", "8.00"]
    assert money(bank, wallet) == ("2.00", "12.00", "0.00")
    found = [bank.payment(each) for each in held]
    assert [(each["kind"], each["state"], each["amount"]) for each in found] == [
        ("pix", "review", "1.00"),
        ("pix", "review", "6.00"),
    ]
    bank.judge(held[1], "rejected")
    assert bank.balance(debtor) == ("1.00", "0.00")
    audit_claims(bank)


def test_racing_credits_blocks_refunds_and_overdrafts_keep_the_books(start_bank):
    bank = start_bank(PIX_IN_FEE="0.10", PIX_OUT_FEE="0.10")
    wallets = [bank.open_wallet() for _ in range(2)]
    set_term(bank, wallets[0], "overdraft", limit="30.00")

    def play(seed):
        dice, answers = random.Random(seed), []
        for _ in range(8):
            wallet = dice.choice(wallets)
            credit = receive(bank, wallet, "9.00", cautionary_block=dice.random() < 0.3)
            answers.append(bank.try_pay(wallet, f"{dice.randint(1, 15)}.00"))
            fraud = try_block(bank, credit, f"{dice.randint(1, 9)}.00")
            answers.append(try_return(bank, credit, "2.00"))
            answers.append(try_act(bank, accepted(fraud, 201), dice.choice(["refund", "release"])))
            for answer in answers[-3:]:
                if answer.status_code == 201:
                    bank.judge(answer.json(), dice.choice(["settled", "rejected"]))
        return {answer.json()["code"] for answer in answers if answer.is_error}

    with ThreadPoolExecutor(4) as pool:
        codes = set().union(*pool.map(play, range(4)))
    ordinary = {"insufficient_balance", "too_little_blocked", "block_busy", "block_ended"}
    assert codes <= ordinary
    assert bank.database.value("SELECT count(*) FROM lastro.blocks WHERE payment IS NULL") == 0
    audit_claims(bank)
