"""Returns, in both directions: never above the original, and never lost."""

from concurrent.futures import ThreadPoolExecutor

from harness.disasters import back_up, reconcile_restore, restore
from harness.money import ISPB, STRANGER, new_end_to_end_id, pix_credit, refusal
from harness.rules import (
    account_of,
    codes_of,
    give_back,
    pix_return,
    receive,
    set_limits,
    told,
    try_return,
)


def new_control_number():
    return "STR20270301" + new_end_to_end_id()[-9:]


def test_returns_in_flight_count_towards_the_original_until_they_fail(bank):
    wallet = bank.open_wallet("50.00")
    credit = receive(bank, wallet, "100.00")
    first = give_back(bank, credit, "60.00")
    refused = try_return(bank, credit, "40.01")
    assert refusal(refused) == (422, "return_exceeds_original")
    assert refused.json()["returnable"] == "40.00"
    second = give_back(bank, credit, "40.00")
    assert bank.balance(wallet) == ("50.00", "100.00")

    bank.judge(first, "rejected", reason="AB03")
    bank.judge(second, "settled")
    assert codes_of(bank, second) == [[1004], [1004, 1019, 1017]]
    assert give_back(bank, credit)["amount"] == "60.00"
    assert refusal(try_return(bank, credit)) == (422, "return_exceeds_original")
    listed = bank.get(f"/v1/payments/{credit['id']}/returns")
    assert listed["returned"] == "100.00"
    assert [one["state"] for one in listed["returns"]] == ["failed", "settled", "processing"]
    cursor = bank.get(f"/v1/payments/{credit['id']}/returns", limit=1)["next"]
    page = bank.get(f"/v1/payments/{credit['id']}/returns", after=cursor, limit=1)
    assert [one["id"] for one in page["returns"]] == [second["id"]]


def test_an_unverified_wallet_returns_to_its_payer_once_for_each_key(bank):
    wallet = bank.open_wallet(verified=False)
    credit, other = receive(bank, wallet, "10.00"), receive(bank, wallet, "10.00")
    sent = give_back(bank, credit, "4.00", key=credit["id"], return_reason="SL02")
    assert give_back(bank, credit, "4.00", key=credit["id"], return_reason="SL02") == sent
    elsewhere = try_return(bank, other, "4.00", key=credit["id"], return_reason="SL02")
    assert refusal(elsewhere) == (409, "idempotency_conflict")
    [request] = [e for e in bank.events(sent["id"]) if e["event"] == "payment_request"]
    assert request["end_to_end_id"].startswith(f"D{ISPB}")
    assert request["original_end_to_end_id"] == credit["end_to_end_id"]
    assert (request["return_reason"], request["creditor"]["ispb"]) == ("SL02", STRANGER["ispb"])


def test_concurrent_returns_never_pass_the_original(bank):
    wallet = bank.open_wallet("100.00")
    credit = receive(bank, wallet, "5.00")
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: try_return(bank, credit, "1.00").status_code, range(16)))
    assert sorted(answers) == [201] * 5 + [422] * 11


def test_what_cannot_be_returned_is_refused_by_name(bank):
    wallet = bank.open_wallet()
    credit = receive(bank, wallet, "10.00")
    paid = bank.pay(wallet, "8.00")
    bank.judge(paid, "settled")
    assert refusal(try_return(bank, credit, "2.01")) == (422, "insufficient_balance")
    assert refusal(try_return(bank, credit, return_reason="XX")) == (422, "invalid_field")
    assert refusal(try_return(bank, paid)) == (422, "not_returnable")
    assert refusal(try_return(bank, wallet)) == (404, "payment_not_found")
    came_back = told(bank, pix_return(paid, "1.00"))
    assert refusal(try_return(bank, came_back)) == (422, "not_returnable")


def test_a_pix_can_be_returned_for_ninety_days_from_its_settlement(bank):
    wallet = bank.open_wallet()
    in_time = receive(bank, wallet, "1.00", settled_at="2026-12-02T15:00:00Z")
    late = receive(bank, wallet, "1.00", settled_at="2026-12-01T14:59:59Z")
    assert give_back(bank, in_time)["state"] == "processing"
    assert refusal(try_return(bank, late)) == (422, "return_too_late")


def test_a_pix_between_our_wallets_is_returned_without_the_rail(bank):
    payer, payee = bank.open_wallet("10.00"), bank.open_wallet()
    paid = bank.pay(payer, "10.00", creditor=account_of(payee))
    back = give_back(bank, paid, "3.00")
    assert (back["wallet_id"], back["creditor_wallet_id"]) == (payee["id"], payer["id"])
    assert [event["event"] for event in bank.events(back["id"])] == ["pix.settled"]
    assert [bank.balance(payer)[0], bank.balance(payee)[0]] == ["3.00", "7.00"]
    assert refusal(try_return(bank, back)) == (422, "not_returnable")
    assert told(bank, pix_return(paid, "1.00"))["reason"] == "original_not_found"


def test_an_internal_payment_is_returned_in_parts_and_towards_no_limit(bank):
    payer, payee = bank.open_wallet("10.00"), bank.open_wallet("5.00", verified=False)
    set_limits(bank, payee, per_day="0.00")
    paid = bank.pay(payer, "10.00", "internal", creditor={"wallet_id": payee["id"]})
    back = give_back(bank, paid, "3.00")
    assert (back["kind"], back["state"], codes_of(bank, back)) == ("internal", "settled", [[3010]])
    assert refusal(try_return(bank, paid, "7.01")) == (422, "return_exceeds_original")
    assert refusal(try_return(bank, back)) == (422, "not_returnable")
    assert give_back(bank, paid)["amount"] == "7.00"
    assert bank.get(f"/v1/payments/{paid['id']}/returns")["returned"] == "10.00"
    assert [bank.balance(payer)[0], bank.balance(payee)[0]] == ["10.00", "5.00"]


def test_a_return_counts_though_a_restore_has_taken_its_pix_for_an_internal_payment(
    start_bank, database, tmp_path
):
    bank = start_bank()
    payer, payee = bank.open_wallet("10.00"), bank.open_wallet("10.00")
    backup = back_up(database, tmp_path / "backup")
    paid = bank.pay(payer, "10.00", creditor=account_of(payee))
    give_back(bank, paid, "3.00")
    bank.server.stop()
    restore(database, backup)

    bank = start_bank()
    reconcile_restore(bank.server)
    rest = give_back(bank, paid)
    assert (rest["kind"], rest["amount"]) == ("internal", "7.00")


def test_returns_come_back_to_the_wallet_up_to_the_original_and_then_to_suspense(bank):
    wallet = bank.open_wallet("10.00")
    paid = bank.pay(wallet, "10.00")
    event = pix_return(paid, "6.00")
    early = told(bank, event)  # It overtakes the verdict.
    bank.judge(paid, "settled")
    assert (early["state"], early["original_payment_id"]) == ("received", paid["id"])
    assert codes_of(bank, early) == [[1001, 1018, 1003]]
    assert bank.tell(event) == "duplicate"
    assert refusal(bank.try_tell({**event, "amount": "1.00"})) == (422, "conflicting_duplicate")

    excess = told(bank, pix_return(paid, "4.01"))
    assert (excess["state"], excess["reason"]) == ("suspended", "return_exceeds_original")
    assert "alert.raised" in [event["event"] for event in bank.events(excess["id"])]
    assert told(bank, pix_return(paid, "4.00"))["state"] == "received"
    assert bank.balance(wallet) == ("10.00", "0.00")


def test_a_return_of_what_was_never_paid_goes_to_suspense(bank):
    wallet = bank.open_wallet("10.00")
    rejected = bank.pay(wallet, "10.00")
    bank.judge(rejected, "rejected")
    assert told(bank, pix_return(rejected, "1.00"))["reason"] == "original_not_paid"
    for name in (new_end_to_end_id(), None, 7):
        stray = told(bank, pix_return({"end_to_end_id": name}, "1.00"))
        assert (stray["state"], stray["reason"]) == ("suspended", "original_not_found")
    assert bank.balance(wallet)[0] == "10.00"


def test_a_ted_comes_back_only_in_full_and_only_once(bank):
    wallet = bank.open_wallet("10.00")
    paid = bank.pay(wallet, "10.00", "ted")
    bank.judge(paid, "settled")
    event = {"event": "ted.returned", "payment_id": paid["id"], "reason": "2"}
    returns = [
        told(bank, {**event, "control_number": new_control_number(), "amount": amount})
        for amount in ("9.00", "10.00", "10.00")
    ]
    assert [r.get("reason") for r in returns] == ["partial_return", None, "return_exceeds_original"]
    assert bank.balance(wallet)[0] == "10.00"


def test_a_ted_is_sent_back_only_in_full(bank):
    wallet = bank.open_wallet()
    event = {**pix_credit(wallet, "10.00"), "event": "ted.credited"}
    del event["end_to_end_id"]
    credit = told(bank, {**event, "control_number": new_control_number()})
    assert refusal(try_return(bank, credit, "9.00")) == (422, "partial_return")
    back = give_back(bank, credit)
    request = bank.events(back["id"])[-1]
    assert (request["event"], request["return_reason"]) == ("transfer_request", "70")
    assert request["original_control_number"] == credit["control_number"]
    bank.judge(back, "settled")
    assert bank.balance(wallet) == ("0.00", "0.00")
