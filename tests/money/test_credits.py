"""Money in: each settled credit is made once, to its wallet or to suspense."""

import pytest

from harness.money import STRANGER, new_end_to_end_id, pix_credit, refusal


def payment_of(bank, event):
    sql = "SELECT id::text FROM lastro.payments WHERE rail_id = %s"
    rail_id = event.get("end_to_end_id") or event["control_number"]
    return bank.payment({"id": bank.database.value(sql, rail_id)})


def legs_of(bank, payment):
    sql = "SELECT code, amount FROM lastro.legs WHERE payment = %s ORDER BY posting, place"
    return bank.database.query(sql, payment["id"])


def test_one_centavo_is_a_hundred_units_and_is_credited_once(bank):
    wallet = bank.open_wallet()
    event = pix_credit(wallet, "0.01")
    assert [bank.tell(event), bank.tell(event)] == ["applied", "duplicate"]
    assert bank.balance(wallet) == ("0.01", "0.00")
    payment = payment_of(bank, event)
    assert legs_of(bank, payment) == [(1001, 100), (1018, 100), (1016, 100)]
    [announced] = bank.events(payment["id"])
    assert (announced["event"], announced["amount"]) == ("pix.received", "0.01")
    assert announced["debtor"]["name"] == STRANGER["name"]


def test_the_same_id_with_another_amount_or_creditor_is_a_dead_letter(bank):
    wallet, other = bank.open_wallet(), bank.open_wallet()
    event = pix_credit(wallet, "10.00")
    bank.tell(event)
    for change in ({"amount": "10.01"}, {"creditor": pix_credit(other, "1.00")["creditor"]}):
        assert refusal(bank.try_tell({**event, **change})) == (422, "conflicting_duplicate")
    assert [bank.balance(wallet)[0], bank.balance(other)[0]] == ["10.00", "0.00"]


def test_a_ted_finds_its_wallet_however_the_account_is_padded(bank):
    wallet = bank.open_wallet()
    creditor = {"branch": "1", "number": f"000{wallet['number'][:-1]}-{wallet['number'][-1]}"}
    event = {"event": "ted.credited", "control_number": "STR20270301" + new_end_to_end_id()[-9:]}
    event |= {"amount_centavos": 1050, "creditor": creditor}
    bank.tell(event)
    assert bank.balance(wallet)[0] == "10.50"
    assert [code for code, _ in legs_of(bank, payment_of(bank, event))] == [2001, 2018, 2016]


@pytest.mark.parametrize(
    "change, reason",
    [
        ({"number": "1"}, "wallet_not_found"),
        ({"branch": "none"}, "wallet_not_found"),
        ({"ispb": "00000000"}, "wallet_not_found"),
        ({"tax_id": "11111111111"}, "tax_id_mismatch"),
    ],
)
def test_settled_money_that_fits_no_wallet_goes_to_suspense_with_an_alert(bank, change, reason):
    wallet = bank.open_wallet()
    event = pix_credit(wallet, "7.00")
    event["creditor"] |= change
    assert bank.tell(event) == "applied"
    payment = payment_of(bank, event)
    assert (payment["state"], payment["reason"]) == ("suspended", reason)
    assert [e["event"] for e in bank.events(payment["id"])] == ["pix.suspended", "alert.raised"]
    assert bank.balance(wallet)[0] == "0.00"


@pytest.mark.parametrize("amount", ["0.00", "1", "1.5", "1,00", "-1.00", "1.005", 1.5, 100])
def test_an_amount_that_could_be_misread_is_a_dead_letter(bank, amount):
    assert refusal(bank.try_tell(pix_credit(bank.open_wallet(), amount))) == (422, "invalid_field")


def test_fees_are_capped_split_and_mirrored(start_bank):
    bank = start_bank(PIX_IN_FEE="0.50+1%", FEE_SPLITS="10%,0%,2.5%", MIRROR_LEGS="true")
    wallet = bank.open_wallet()
    large, small = pix_credit(wallet, "100.00"), pix_credit(wallet, "0.05")
    bank.tell(large)
    bank.tell(small)
    assert legs_of(bank, payment_of(bank, large))[3:] == [
        (5050, 15_000),
        (5060, 1_500),
        (5062, 300),
        (6001, 1_000_000),
    ]
    assert payment_of(bank, small)["fee"] == "0.05"
    assert bank.balance(wallet)[0] == "98.50"
    bank.audit()


def test_a_credit_that_the_records_forgot_adopts_the_chain_that_the_ledger_has(
    start_bank, database
):
    first = start_bank(PIX_IN_FEE="1.00")
    wallet = first.open_wallet()
    event = pix_credit(wallet, "10.00")
    first.tell(event)
    first.server.stop()
    database.query("TRUNCATE lastro.payments, lastro.postings, lastro.entries")
    database.query("UPDATE lastro.wallets SET settled = 0")

    bank = start_bank()
    assert refusal(bank.try_tell({**event, "amount": "11.00"})) == (422, "conflicting_duplicate")
    assert bank.tell(event) == "duplicate"
    assert (payment_of(bank, event)["fee"], bank.balance(wallet)[0]) == ("1.00", "9.00")
    bank.audit()


def test_a_credit_to_an_account_that_the_ledger_has_closed_goes_to_suspense(start_bank):
    bank = start_bank()
    wallet = bank.open_wallet()
    closing = {"id": wallet["ledger"] << 40, "ledger": wallet["ledger"], "code": 1}
    closing |= {"debit_account_id": int(wallet["ledger_account_id"])}
    closing |= {"credit_account_id": bank.chart_account_id(16)}
    bank.create_transfers([{**closing, "flags": ["pending", "closing_debit"]}])
    event = pix_credit(wallet, "10.00")
    assert bank.tell(event) == "applied"
    payment = payment_of(bank, event)
    assert (payment["state"], payment["reason"]) == ("suspended", "ledger_refused")
    bank.audit()
