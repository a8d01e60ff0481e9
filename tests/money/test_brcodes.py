"""Reading BR Codes, making them for wallets, and paying from them."""

import base64
import binascii
import uuid

import pytest

from harness.keys import KEY, LONG_TXID, look_up, pay_by, resolve, try_pay_by
from harness.money import CPF, accepted, pix_credit, refusal

URL = "pix.example.com/qr/v2/9d36b84f"


def field(tag, value):
    return f"{tag:02}{len(value):02}{value}" if value else ""


def brcode(key=None, url=None, amount=None, txid="***", recurrence=None):
    scheme = field(0, "br.gov.bcb.pix")
    text = "000201" + field(26, scheme + field(1, key) + field(25, url)) + "520400005303986"
    text += field(54, amount) + "5802BR5904Loja6006Recife" + field(62, field(5, txid))
    text += field(80, recurrence and scheme + field(25, recurrence)) + "6304"
    return f"{text}{binascii.crc_hqx(text.encode(), 0xFFFF):04X}"


def try_decode(bank, payload):
    return bank.http.post("/v1/brcodes/decode", json={"payload": payload})


def try_make(bank, wallet, key=None, **fields):
    return bank.try_post("/v1/brcodes", {"wallet_id": wallet["id"], **fields}, key)


def try_set_key(bank, wallet, key):
    body = {"pix_key": key, "reason": "registered in the directory"}
    return bank.http.put(f"/v1/wallets/{wallet['id']}/pix-key", json=body)


def test_a_code_is_decoded_into_its_fields(bank):
    common = {"payable": True, "single_use": False, "name": "Loja", "city": "Recife"}
    common["category"] = "0000"
    static = accepted(try_decode(bank, brcode("Loja@example.com", None, "1.5", "A1") + "\r\n"))
    assert static == common | {"kind": "static", "key": KEY, "amount": "1.50", "txid": "A1"}
    assert accepted(try_decode(bank, brcode(url=URL))) == common | {"kind": "dynamic", "url": URL}


@pytest.mark.parametrize(
    ("payload", "code"),
    [
        (brcode(KEY).replace("Loja", "Lojo"), "brcode_wrong_crc"),
        (brcode(KEY).replace("5904", "5905"), "brcode_wrong_length"),
        (brcode(url="user@example.com/qr"), "brcode_invalid_field"),
        ("hello", "brcode_malformed"),
        (7, "invalid_field"),
    ],
)
def test_a_bad_code_is_refused_by_name(bank, payload, code):
    assert refusal(try_decode(bank, payload)) == (422, code)
    assert refusal(try_pay_by(bank, {"id": str(uuid.uuid4())}, brcode=payload)) == (422, code)


@pytest.mark.parametrize(
    ("payload", "obstacle"),
    [
        (brcode("61988887777"), "key"),
        (brcode(KEY, txid="a-1"), "txid"),
        (brcode(recurrence=URL), "recurrence"),
    ],
)
def test_a_well_formed_code_may_not_be_payable(bank, payload, obstacle):
    decoded = accepted(try_decode(bank, payload))
    assert (decoded["payable"], obstacle in decoded["obstacle"]) == (False, True)
    attempt = try_pay_by(bank, {"id": str(uuid.uuid4())}, amount="1.00", brcode=payload)
    assert refusal(attempt) == (422, "brcode_not_payable")


def test_a_static_code_gives_a_payment_its_key_amount_and_txid(bank):
    wallet, fixed = bank.open_wallet("10.00"), brcode(KEY, None, "2.50", "Order7")
    for fields, code in [
        ({"brcode": fixed, "amount": "2.51"}, "amount_mismatch"),
        ({"brcode": fixed, "txid": "Order8"}, "txid_mismatch"),
        ({"brcode": fixed, "instrument": "DICT"}, "instrument_mismatch"),
        ({"brcode": fixed, "pix_key": KEY}, "invalid_field"),
        ({"brcode": brcode(KEY)}, "amount_missing"),
    ]:
        assert refusal(try_pay_by(bank, wallet, **fields)) == (422, code)
    paid = resolve(bank, pay_by(bank, wallet, brcode=fixed), amount="9.00", txid=LONG_TXID)
    assert (paid["instrument"], paid["amount"], paid["txid"]) == ("QRES", "2.50", "Order7")
    assert "txid" not in resolve(bank, pay_by(bank, wallet, brcode=brcode(KEY), amount="1.00"))
    assert bank.balance(wallet) == ("6.50", "3.50")


def test_a_dynamic_codes_amount_and_txid_yield_to_its_payload(bank):
    wallet, code = bank.open_wallet("10.00"), brcode(url=URL, amount="9.99", txid="Written")
    payload = {"amount": "3.00", "txid": LONG_TXID}
    payment = pay_by(bank, wallet, brcode=code)
    question = bank.events(payment["id"])[-1]
    assert (question["event"], question["url"]) == ("rail.brcode_fetch", URL)
    resolve(bank, payment, **payload)
    sent = payload | {"event": "payment_request", "instrument": "QRDN", "pix_key": KEY}
    assert sent.items() <= bank.events(payment["id"])[-1].items()

    for stated, found, reason in [
        ({"amount": "3.01"}, payload, "amount_mismatch"),
        ({"txid": "x" * 26}, payload, "txid_mismatch"),
        ({}, {"txid": LONG_TXID}, "amount_missing"),
        ({}, {"amount": "3.00"}, "instrument_mismatch"),
        ({}, payload | {"amount": "7.01"}, "insufficient_balance"),
    ]:
        failed = resolve(bank, pay_by(bank, wallet, brcode=code, **stated), **found)
        assert (failed["state"], failed["reason"]) == ("failed", reason)

    lookup = resolve(bank, look_up(bank, wallet, brcode=code), **payload)
    assert payload.items() <= lookup.items()
    assert payload.items() <= pay_by(bank, wallet, lookup_id=lookup["id"]).items()
    assert bank.balance(wallet) == ("4.00", "6.00")


def test_a_wallets_code_decodes_to_what_was_asked_and_is_kept(bank):
    holder = {"name": "Conceição de Albuquerque Magalhães", "tax_id": CPF}
    wallet, key = bank.open_wallet(holder=holder), str(uuid.uuid4())
    asked = {"pix_key": "390.533.447-05", "amount": "12.30", "city": "São Paulo"}
    code = accepted(try_make(bank, wallet, key, **asked), 201)
    expected = {"key": CPF, "amount": "12.30", "txid": code["txid"], "city": "Sao Paulo"}
    expected["name"] = "Conceicao de Albuquerque"
    assert expected.items() <= accepted(try_decode(bank, code["payload"])).items()
    assert accepted(try_make(bank, wallet, key, **asked), 201) == code
    assert bank.get(f"/v1/brcodes/{code['id']}") == code
    assert refusal(try_make(bank, wallet, key, pix_key=CPF)) == (409, "idempotency_conflict")
    assert refusal(try_make(bank, wallet, pix_key=CPF, txid=code["txid"])) == (409, "txid_taken")
    assert refusal(try_make(bank, wallet, pix_key=CPF, txid="a b")) == (422, "brcode_invalid_field")

    named = accepted(try_make(bank, wallet, pix_key=CPF, name="Café da Praça"), 201)
    assert "5913Cafe da Praca6006BRASIL" in named["payload"]

    path = f"/v1/brcodes/{code['id']}/image"
    png = bank.http.get(path).content
    assert png.startswith(b"\x89PNG")
    assert code["image"] == "data:image/png;base64," + base64.b64encode(png).decode()
    assert "<svg" in bank.http.get(path, params={"format": "svg"}).text
    assert refusal(bank.http.get(f"/v1/brcodes/{uuid.uuid4()}")) == (404, "brcode_not_found")


def test_a_code_carries_only_a_key_that_may_be_the_wallets(bank):
    wallet, other, key = bank.open_wallet(), bank.open_wallet(), str(uuid.uuid4())
    assert refusal(try_make(bank, wallet)) == (422, "pix_key_missing")
    assert refusal(try_set_key(bank, wallet, "00000000000191")) == (422, "invalid_field")
    assert accepted(try_set_key(bank, wallet, key.upper())) == {"pix_key": key}
    assert accepted(try_make(bank, wallet), 201)["pix_key"] == key
    assert refusal(try_set_key(bank, other, key)) == (409, "pix_key_taken")
    assert refusal(try_make(bank, other, pix_key=key)) == (409, "pix_key_taken")
    assert accepted(try_set_key(bank, wallet, None)) == {"pix_key": None}
    assert accepted(try_set_key(bank, other, key)) == {"pix_key": key}
    actions = "SELECT action FROM lastro.actions WHERE subject = %s ORDER BY number"
    done = [action for (action,) in bank.database.query(actions, wallet["id"])]
    assert done == ["wallet.set_pix_key", "wallet.remove_pix_key"]


def test_money_that_pays_one_of_the_wallets_codes_names_it(bank):
    wallet, other = bank.open_wallet(), bank.open_wallet()
    code = accepted(try_make(bank, wallet, pix_key=KEY, txid="Order1"), 201)

    def named(receiver, txid):
        credit = pix_credit(receiver, "1.00", txid=txid)
        bank.tell(credit)
        find = "SELECT id::text FROM lastro.payments WHERE rail_id = %s"
        [event] = bank.events(bank.database.value(find, credit["end_to_end_id"]))
        return event.get("brcode_id")

    assert named(wallet, "Order1") == code["id"]
    assert [named(wallet, "Order2"), named(wallet, "***"), named(other, "Order1")] == [None] * 3

    creditor = {name: wallet[name] for name in ("ispb", "branch", "number", "account_type")}
    payment = pay_by(bank, other, brcode=code["payload"], amount="1.00")
    resolve(bank, payment, creditor=creditor | wallet["holder"])
    event = bank.events(payment["id"])[-1]
    assert (event["event"], event["brcode_id"]) == ("pix.settled", code["id"])
