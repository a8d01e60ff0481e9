"""Pix keys: payments that wait for the connector's answer, and look-ups made ahead of them."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.keys import KEY, LONG_TXID, answer, look_up, pay_by, resolve, try_pay_by
from harness.money import CPF, ISPB, STRANGER, accepted, new_end_to_end_id, refusal


def names(bank, resource):
    return [event["event"] for event in bank.events(resource["id"])]


def test_a_payment_by_key_holds_nothing_until_the_answer_and_reuses_its_id(bank):
    wallet = bank.open_wallet("100.00")
    payment = pay_by(bank, wallet, amount="10.00", pix_key=" Loja@Example.COM ")
    assert (payment["state"], payment["instrument"]) == ("resolving", "DICT")
    assert "end_to_end_id" not in payment
    assert bank.balance(wallet) == ("100.00", "0.00")
    assert bank.events(payment["id"])[-1] == {
        "event": "rail.key_lookup",
        "lookup_id": payment["lookup_id"],
        "key": KEY,
        "payer": {"ispb": ISPB, "tax_id": CPF},
    }

    found = answer(payment)
    assert bank.tell(found) == "applied"
    request = bank.events(payment["id"])[-1]
    assert (request["event"], request["creditor"]) == ("payment_request", STRANGER)
    assert (request["end_to_end_id"], request["pix_key"]) == (found["end_to_end_id"], KEY)
    assert bank.balance(wallet) == ("90.00", "10.00")

    missing = {"event": "key.not_found", "lookup_id": payment["lookup_id"]}
    assert [bank.tell(event) for event in (found, answer(payment), missing)] == ["duplicate"] * 3
    assert names(bank, payment).count("payment_request") == 1
    bank.judge(payment, "settled")
    assert bank.balance(wallet) == ("90.00", "0.00")


def test_a_key_of_one_of_our_wallets_settles_without_the_rail(bank):
    wallet, other = bank.open_wallet("10.00"), bank.open_wallet()
    creditor = {name: other[name] for name in ("ispb", "branch", "number", "account_type")}
    creditor |= other["holder"]
    payment = resolve(bank, pay_by(bank, wallet, amount="4.00", pix_key=KEY), creditor=creditor)
    assert names(bank, payment) == [
        "pix.resolving",
        "rail.key_lookup",
        "pix.pending",
        "pix.settled",
    ]
    lookup = resolve(bank, look_up(bank, wallet, pix_key=KEY), creditor=creditor)
    assert pay_by(bank, wallet, amount="1.00", lookup_id=lookup["id"])["state"] == "settled"
    assert bank.balance(other) == ("5.00", "0.00")


@pytest.mark.parametrize(
    ("expected", "found", "reason"),
    [
        (None, {"event": "key.not_found"}, "key_not_found"),
        (None, {"key": "other@example.com"}, "key_mismatch"),
        ({"tax_id": CPF}, {}, "creditor_mismatch"),
        ({"ispb": "00000000"}, {}, "creditor_mismatch"),
        ({"branch": "43"}, {}, "creditor_mismatch"),
        ({"number": "0"}, {}, "creditor_mismatch"),
        ({"account_type": "SVGS"}, {}, "creditor_mismatch"),
    ],
)
def test_a_payment_fails_with_no_hold_if_the_answer_does_not_fit(bank, expected, found, reason):
    wallet = bank.open_wallet("10.00")
    payment = pay_by(bank, wallet, amount="1.00", pix_key=KEY, creditor=expected)
    payment = resolve(bank, payment, **found)
    assert (payment["state"], payment["reason"]) == ("failed", reason)
    assert names(bank, payment) == ["pix.resolving", "rail.key_lookup", "pix.failed"]
    assert bank.balance(wallet) == ("10.00", "0.00")


def test_what_is_expected_of_the_creditor_may_be_typed_loosely(bank):
    expected = {"tax_id": "12.abc.345/01de-35", "branch": "42", "number": "00123456-7", "name": "X"}
    payment = pay_by(bank, bank.open_wallet("1.00"), amount="1.00", pix_key=KEY, creditor=expected)
    payment = resolve(bank, payment)
    assert (payment["state"], payment["creditor"]) == ("processing", STRANGER)


def test_funds_are_checked_at_once_and_again_with_the_answer(bank):
    wallet = bank.open_wallet("10.00")
    too_much = try_pay_by(bank, wallet, amount="10.01", pix_key=KEY)
    assert refusal(too_much) == (422, "insufficient_balance")
    nobody = try_pay_by(bank, {"id": str(uuid.uuid4())}, amount="1.00", pix_key=KEY)
    assert refusal(nobody) == (404, "wallet_not_found")
    first, second = (pay_by(bank, wallet, amount="6.00", pix_key=KEY) for _ in range(2))
    assert resolve(bank, first)["state"] == "processing"
    assert resolve(bank, second)["reason"] == "insufficient_balance"
    assert bank.balance(wallet) == ("4.00", "6.00")


def test_an_end_to_end_id_that_the_connector_gives_twice_pays_once(bank):
    wallets = [bank.open_wallet("1.00") for _ in range(8)]
    payments = [pay_by(bank, wallet, amount="1.00", pix_key=KEY) for wallet in wallets]
    same = new_end_to_end_id()
    with ThreadPoolExecutor(8) as pool:
        ends = list(pool.map(lambda each: resolve(bank, each, end_to_end_id=same), payments))
    assert sorted(end.get("reason", "") for end in ends) == [""] + ["end_to_end_id_used"] * 7


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"pix_key": "61988887777"}, "invalid_field"),
        ({"pix_key": KEY, "instrument": "INIC"}, "invalid_field"),
        ({"pix_key": KEY, "instrument": "QRES", "txid": "a-b"}, "invalid_field"),
        ({"pix_key": KEY, "kind": "ted", "creditor": STRANGER}, "invalid_field"),
        ({"pix_key": KEY, "lookup_id": str(uuid.UUID(int=256))}, "invalid_field"),
        ({"pix_key": KEY, "instrument": "MANU"}, "instrument_mismatch"),
        ({"pix_key": KEY, "txid": "abc"}, "instrument_mismatch"),
        ({"pix_key": KEY, "instrument": "QRES", "txid": "a" * 26}, "instrument_mismatch"),
        ({"pix_key": KEY, "instrument": "QRDN", "txid": "a" * 25}, "instrument_mismatch"),
        ({"pix_key": KEY, "instrument": "QRDN"}, "instrument_mismatch"),
        ({"creditor": STRANGER, "instrument": "DICT"}, "instrument_mismatch"),
        ({"creditor": STRANGER, "txid": "abc"}, "instrument_mismatch"),
    ],
)
def test_an_instrument_must_fit_its_fields(bank, fields, code):
    wallet = {"id": str(uuid.uuid4())}
    assert refusal(try_pay_by(bank, wallet, amount="1.00", **fields)) == (422, code)


@pytest.mark.parametrize(
    ("instrument", "txid", "sent"),
    [("QRES", "a" * 25, "a" * 25), ("QRES", "***", None), ("QRDN", LONG_TXID, LONG_TXID)],
)
def test_a_caller_that_read_the_code_itself_states_the_instrument(bank, instrument, txid, sent):
    stated = {"pix_key": KEY, "instrument": instrument, "txid": txid}
    payment = resolve(bank, pay_by(bank, bank.open_wallet("1.00"), amount="1.00", **stated))
    request = bank.events(payment["id"])[-1]
    assert (request["instrument"], request.get("txid")) == (instrument, sent)


def test_a_lookup_shows_the_holder_and_pays_once(bank):
    wallet = bank.open_wallet("10.00")
    lookup = look_up(bank, wallet, pix_key=KEY)
    order = {"amount": "1.00", "lookup_id": lookup["id"]}
    assert refusal(try_pay_by(bank, wallet, **order)) == (422, "lookup_not_resolved")
    holder = STRANGER | {"tax_id": "11122233300"}  # The directory's need not pass the check digits.
    lookup = resolve(bank, lookup, creditor=holder)
    assert (lookup["creditor"], lookup["masked_tax_id"]) == (holder, "***.222.333-**")
    assert bank.tell(answer(lookup)) == "duplicate"
    assert names(bank, lookup) == ["rail.key_lookup", "key_lookup.resolved"]

    for wrong, code in [
        ({"amount": "10.01"}, "insufficient_balance"),
        ({"amount": None}, "amount_missing"),
        ({"creditor": {"tax_id": CPF}}, "creditor_mismatch"),
        ({"instrument": "QRES"}, "instrument_mismatch"),
        ({"txid": "abc"}, "txid_mismatch"),
    ]:
        assert refusal(try_pay_by(bank, wallet, **order | wrong)) == (422, code)
    assert refusal(try_pay_by(bank, bank.open_wallet("1.00"), **order)) == (404, "lookup_not_found")

    keys = [str(uuid.uuid4()) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        tries = dict(
            zip(
                keys,
                pool.map(lambda key: try_pay_by(bank, wallet, key, **order), keys),
                strict=True,
            )
        )
    [key] = [key for key, each in tries.items() if each.is_success]
    payment = tries.pop(key).json()
    assert {refusal(each) for each in tries.values()} == {(422, "end_to_end_id_used")}
    assert (payment["state"], payment["end_to_end_id"]) == ("processing", lookup["end_to_end_id"])
    assert accepted(try_pay_by(bank, wallet, key, **order), 201)["id"] == payment["id"]
    assert bank.balance(wallet) == ("9.00", "1.00")


def test_a_lookup_is_idempotent_and_may_find_nothing(bank):
    body, key = {"wallet_id": bank.open_wallet()["id"], "pix_key": KEY}, str(uuid.uuid4())
    lookup = accepted(bank.try_post("/v1/key-lookups", body, key), 201)
    failed = resolve(bank, lookup, event="key.not_found")
    assert (failed["state"], failed["reason"]) == ("failed", "key_not_found")
    assert accepted(bank.try_post("/v1/key-lookups", body, key), 201) == failed
    assert names(bank, lookup) == ["rail.key_lookup", "key_lookup.failed"]
    other = bank.try_post("/v1/key-lookups", body | {"pix_key": CPF}, key)
    assert refusal(other) == (409, "idempotency_conflict")
    keyless = bank.try_post("/v1/key-lookups", body | {"pix_key": None})
    assert refusal(keyless) == (422, "missing_field")


def test_answers_that_cannot_be_used_are_dead_letters_and_waits_end(start_bank):
    bank = start_bank(KEY_LOOKUP_TIMEOUT_MS=600_000, KEY_LOOKUP_VALID_MS=900_000)
    wallet = bank.open_wallet("10.00")
    payment = pay_by(bank, wallet, amount="1.00", pix_key=KEY)
    unanswered = look_up(bank, wallet, pix_key=KEY)
    answered = resolve(bank, look_up(bank, wallet, pix_key=KEY))
    for fault, code in [
        ({"lookup_id": str(uuid.uuid4())}, "unknown_lookup"),
        ({"end_to_end_id": new_end_to_end_id("D")}, "invalid_field"),
        ({"creditor": STRANGER | {"ispb": None}}, "missing_field"),
    ]:
        assert refusal(bank.try_tell(answer(payment, **fault))) == (422, code)
    assert bank.payment(payment)["state"] == "resolving"

    overtaken = pay_by(bank, wallet, amount="1.00", pix_key=KEY)
    bank.move_clock("2027-03-01T16:00:00Z")
    bank.tell(answer(overtaken))
    for late in (overtaken, payment):
        assert bank.wait_for(late, "failed")["reason"] == "key_lookup_timeout"
    assert [bank.tell(answer(late)) for late in (payment, unanswered)] == ["duplicate"] * 2
    assert bank.get(f"/v1/key-lookups/{unanswered['id']}")["reason"] == "key_lookup_timeout"
    stale = try_pay_by(bank, wallet, amount="1.00", lookup_id=answered["id"])
    assert refusal(stale) == (422, "lookup_expired")
    assert bank.balance(wallet) == ("10.00", "0.00")
    bank.audit()
