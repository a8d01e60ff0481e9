"""The rail's statement for a day, matched both ways."""

import json

import pytest

from harness.books import HEADER, RESERVE, SINK, SUSPENSE, brief, line_in, line_out
from harness.money import accepted, new_end_to_end_id, pix_credit, refusal

NEXT_NOON = "2027-03-02T15:00:00Z"
UPLOADS = "/v1/rail/statement-uploads"


@pytest.fixture
def send(books, tmp_path):
    def run(text, *options, day="2027-03-01"):
        path = tmp_path / "statement.csv"
        path.write_bytes(text if isinstance(text, bytes) else "\n".join([HEADER, *text]).encode())
        return books.command("reconcile", "statement", path, "--day", day, "--json", *options)

    return run


def summary(run, status):
    assert run.returncode == status, run.stderr
    return json.loads(run.stdout)["summary"]


def credit(bank, wallet, amount):
    event = pix_credit(wallet, amount)
    bank.tell(event)
    return event


def test_a_day_that_agrees_is_stored_however_its_file_was_saved(books, send):
    bank = books.bank
    wallet = bank.open_wallet()
    pix = credit(bank, wallet, "1234.50")
    ted = {**pix_credit(wallet, "5.00"), "event": "ted.credited", "end_to_end_id": None}
    ted["control_number"] = "STR20270301000000001"
    bank.tell(ted)
    paid = [bank.pay(wallet, "1.00", kind) for kind in ("pix", "ted")]
    for payment in paid:
        bank.judge(payment, "settled")
    bank.judge(bank.pay(wallet, "2.00"), "rejected")
    bank.pay(wallet, "3.00")
    bank.pay(wallet, "4.00", "internal", creditor={"wallet_id": bank.open_wallet()["id"]})
    lines = [line_in(pix), line_in(ted), *map(line_out, paid)]
    assert "day_not_over" in send(lines).stderr
    assert summary(send(lines, "--as-of", paid[0]["created_at"]), 0)["agrees"]

    bank.move_clock(NEXT_NOON)
    clean = summary(send(lines), 0)
    assert (clean["matched"], clean["in"], clean["out"]["amount"]) == (
        4,
        {"count": 2, "amount": "1239.50"},
        "2.00",
    )
    saved = "\r\n".join(["Extrato do dia;;", HEADER, *lines]).replace(",", ";")
    saved = saved.replace("1234.50", "R$ 1.234,50").replace(f";{paid[0]['id']}", ";")
    saved = saved.replace("2027-03-01T15:00:00Z", "01/03/2027 12:00:00").replace(";in;", ";IN;")
    assert summary(send(saved.encode("utf-16")), 0) == clean
    assert books.database.query("SELECT summary FROM lastro.rail_statements") == [(clean,)]
    assert bank.get("/v1/rail/statements/2027-03-01")["summary"] == clean
    assert books.reconcile() == []


def test_a_credit_that_the_rail_never_settled_cannot_be_spent_and_is_taken_back(books, send):
    bank = books.bank
    wallet = bank.open_wallet()
    real, phantom = credit(bank, wallet, "10.00"), credit(bank, wallet, "50.00")
    books.plant_balance(wallet, "1.00", "withheld")  # As by a block that is none of this.
    bank.move_clock(NEXT_NOON)

    trial = summary(send([line_in(real)], "--dry-run"), 3)
    assert trial["first_differences"][0]["rail_id"] == phantom["end_to_end_id"]
    assert (books.findings(), bank.balance(wallet)[0]) == ([], "59.00")
    assert refusal(bank.http.get("/v1/rail/statements/2027-03-01")) == (404, "statement_not_found")

    for _ in range(2):
        assert summary(send([line_in(real)]), 3) == trial
        assert bank.balance(wallet)[0] == "9.00"
    assert refusal(bank.try_pay(wallet, "9.01")) == (422, "insufficient_balance")
    summary(send([line_in(real), line_in(phantom)]), 0)
    assert (books.findings(), bank.balance(wallet)[0]) == ([], "59.00")

    summary(send([line_in(real), line_in(phantom, amount="20.00")]), 3)
    assert (books.only("mismatched_settlement")["withheld"], bank.balance(wallet)[0]) == (
        "30.00",
        "29.00",
    )
    summary(send([line_in(real)]), 3)
    assert brief(books.reconcile()) == [("unsettled_credit", "-50.00")]
    books.adjust(books.only("unsettled_credit"))
    assert [books.in_ledger(each) for each in (wallet, RESERVE, SINK)] == [10, -10, 0]
    assert (bank.balance(wallet)[0], summary(send([line_in(real)]), 0)["agrees"]) == ("9.00", True)
    assert books.reconcile() == []
    bank.audit()


def test_a_missed_credit_that_arrives_with_another_amount_is_still_a_finding(books, send):
    bank = books.bank
    wallet = bank.open_wallet()
    late = pix_credit(wallet, "50.00")
    bank.move_clock(NEXT_NOON)
    summary(send([line_in(late, amount="20.00")]), 3)
    bank.tell(late)
    assert brief(books.reconcile()) == [("mismatched_settlement", "-30.00")]
    assert bank.balance(wallet)[0] == "20.00"


def test_a_settled_payment_that_is_rejected_after_its_finding_is_withheld_too(books, send):
    bank = books.bank
    wallet = bank.open_wallet()
    funds = credit(bank, wallet, "10.00")
    held = bank.pay(wallet, "4.00")
    bank.move_clock(NEXT_NOON)
    summary(send([line_in(funds), line_out(held)]), 3)
    bank.judge(held, "rejected")
    [finding] = books.reconcile()
    assert (finding["withheld"], bank.balance(wallet)) == ("4.00", ("6.00", "0.00"))
    assert books.reconcile() == [finding]


def test_what_was_spent_of_such_a_credit_is_written_off_only_when_asked(books, send):
    bank = books.bank
    wallet = bank.open_wallet()
    credit(bank, wallet, "50.00")
    lost = credit(bank, {"branch": "0001", "number": "999"}, "7.00")
    spent = bank.pay(wallet, "20.00")
    bank.judge(spent, "settled")
    bank.move_clock(NEXT_NOON)
    summary(send([line_out(spent)]), 3)
    found = {each["rail_id"] == lost["end_to_end_id"]: each for each in books.findings()}

    assigning = {"wallet_id": wallet["id"], "reason": "hers"}
    path = f"/v1/suspense/{found[True]['payment_id']}/assign"
    assert refusal(bank.try_post(path, assigning)) == (409, "credit_not_settled")
    books.adjust(found[True])
    assert refusal(bank.try_post(path, assigning)) == (409, "not_in_suspense")

    assert books.try_adjust(found[False]).json()["recoverable"] == "30.00"
    books.adjust(found[False], write_off=True)
    assert [books.in_ledger(each) for each in (wallet, RESERVE, SINK)] == [0, 20, -20]
    assert (books.reconcile(), bank.get("/v1/suspense")["payments"]) == ([], [])
    bank.audit()


def test_what_the_rail_did_settle_of_a_credit_in_suspense_can_still_be_assigned(books, send):
    bank = books.bank
    wallet = bank.open_wallet()
    lost = credit(bank, {"branch": "0001", "number": "999"}, "7.00")
    bank.move_clock(NEXT_NOON)
    summary(send([line_in(lost, amount="5.00")]), 3)
    item = books.adjust(books.only("mismatched_settlement"))["original_payment_id"]
    assigning = {"wallet_id": wallet["id"], "reason": "hers"}
    accepted(bank.try_post(f"/v1/suspense/{item}/assign", assigning))
    assert (bank.balance(wallet)[0], books.in_ledger(RESERVE)) == ("5.00", -5)


def test_what_is_only_held_of_such_a_credit_is_not_written_off(books, send):
    bank = books.bank
    buyer, suspect = bank.open_wallet("50.00"), bank.open_wallet()
    bank.tell(pix_credit(suspect, "9.00", cautionary_block=True))
    placing = {"wallet_id": buyer["id"], "amount": "30.00"}
    escrow = accepted(bank.try_post("/v1/escrows", placing), 201)
    bank.move_clock(NEXT_NOON)
    summary(send([]), 3)
    found = {each["difference"]: each for each in books.findings()}
    refused = [books.try_adjust(found[each], write_off=True) for each in ("-50.00", "-9.00")]
    assert [each.json()["recoverable"] for each in refused] == ["20.00", "0.00"]
    accepted(bank.try_post(f"/v1/escrows/{escrow['id']}/release", {}))
    books.adjust(found["-50.00"])
    assert [books.in_ledger(each) for each in (buyer, SINK)] == [0, 0]


def test_adjustments_leave_in_suspense_just_what_the_rail_left_with_us(books, send):
    bank = books.bank
    wallet = bank.open_wallet()
    events = [credit(bank, {"branch": "1", "number": "999"}, f"{n}.00") for n in (1, 2, 4)]
    items = {each["amount"]: each["id"] for each in bank.get("/v1/suspense")["payments"]}
    imagined, released = (
        accepted(bank.try_post(f"/v1/suspense/{items[each]}/return", {"reason": "whose?"}), 201)
        for each in ("2.00", "4.00")
    )
    bank.judge(imagined, "settled")
    bank.judge(released, "rejected")
    bank.move_clock(NEXT_NOON)
    lines = [line_in(events[0], amount="9.00"), *map(line_in, events[1:])]
    summary(send([*lines, f",{released['id']},out,pix,4.00,2027-03-01T15:00:00Z"]), 3)

    def assign(amount):
        body = {"wallet_id": wallet["id"], "reason": "hers"}
        return bank.try_post(f"/v1/suspense/{items[amount]}/assign", body)

    assert refusal(assign("4.00")) == (409, "credit_not_settled")
    for finding in books.findings():
        books.adjust(finding)
    assert len(bank.get("/v1/suspense")["payments"]) == 2
    assert [assign(each).status_code for each in ("1.00", "2.00", "4.00")] == [200, 200, 409]
    assert [books.in_ledger(each) for each in (wallet, SUSPENSE, SINK)] == [11, 0, 0]
    assert books.reconcile() == []


def test_settlements_that_we_missed_or_imagined_are_found(books, send):
    bank = books.bank
    wallet = bank.open_wallet()
    funds = credit(bank, wallet, "100.00")
    unheard = pix_credit(wallet, "8.00")
    waiting, released, imagined = (bank.pay(wallet, amount) for amount in ("1.00", "2.00", "4.00"))
    bank.judge(released, "rejected")
    bank.judge(imagined, "settled")
    bank.move_clock(NEXT_NOON)
    lines = [line_in(funds), line_in(unheard), line_out(waiting), line_out(released)]
    summary(send(lines), 3)
    found = {each["difference"]: each for each in books.findings()}
    assert brief(found.values()) == [
        ("missed_settlement", "-1.00"),
        ("missed_settlement", "-2.00"),
        ("missed_settlement", "8.00"),
        ("unsettled_payment", "4.00"),
    ]
    for difference in ("8.00", "-1.00"):
        assert refusal(books.try_adjust(found[difference])) == (422, "not_adjustable")
    release = bank.try_post(f"/v1/stuck-payments/{waiting['id']}/release", {"reason": "late"})
    assert refusal(release) == (409, "settled_by_rail")

    assert (found["-2.00"]["withheld"], bank.balance(wallet)) == ("2.00", ("93.00", "1.00"))

    bank.tell(unheard)
    bank.judge(waiting, "settled")
    for difference in ("8.00", "-1.00"):
        assert refusal(books.try_adjust(found[difference])) == (409, "finding_not_current")
    books.adjust(found["-2.00"])
    books.adjust(found["4.00"])
    assert (books.reconcile(), bank.balance(wallet)) == ([], ("105.00", "0.00"))
    assert summary(send(lines), 0)["matched"] == 4
    bank.move_clock("2027-03-03T15:00:00Z")
    assert summary(send([], day="2027-03-02"), 0)["straddling"] == 0
    bank.audit()


def test_payments_around_midnight_wait_for_both_days(books, send):
    bank = books.bank
    wallet = bank.open_wallet()
    bank.move_clock("2027-03-01T23:55:00-03:00")
    early, phantom = credit(bank, wallet, "1.00"), credit(bank, wallet, "2.00")
    bank.move_clock("2027-03-02T00:00:01-03:00")
    late = credit(bank, wallet, "4.00")
    bank.move_clock("2027-03-03T12:00:00-03:00")

    first = summary(send([line_in(late, "2027-03-01T23:59:59-03:00")]), 0)
    assert (first["matched"], first["straddling"], bank.balance(wallet)[0]) == (1, 2, "7.00")
    summary(send([line_in(early, "2027-03-02T00:00:00-03:00")], day="2027-03-02"), 3)
    assert [each["rail_id"] for each in books.findings()] == [phantom["end_to_end_id"]]


def test_a_bad_or_incomplete_statement_names_its_line_and_changes_nothing(books, send):
    bank = books.bank
    wallet = bank.open_wallet()
    good = line_in(credit(bank, wallet, "1.00"))
    bank.move_clock(NEXT_NOON)
    for lines, said in [
        ([good, good.replace("1.00", "1.000")], "line 3: amount "),
        ([good.replace(",in,", ",up,")], "line 2: direction must be in or out"),
        ([good.replace("03-01T", "03-02T")], "line 2: settled_at is not within --day"),
        ([good.replace("2027-03-01T15:00:00Z", "03/01/2027 12:00")], "the month before the day"),
        ([good.replace("2027-03-01T15:00:00Z", "02/28/2027 12:00")], "the month before the day"),
        ([good.replace("E", "X", 1)], "line 2: rail_id is not a well-formed EndToEndId"),
        ([good, good], "line 3: it names the same payment as line 2"),
        (b"", "lastro reconcile: "),
    ]:
        run = send(lines)
        assert (run.returncode, said in run.stderr) == (1, True), run.stderr

    upload = accepted(bank.try_post(UPLOADS, {"day": "2027-03-01"}), 201)
    line = dict(zip(HEADER.split(","), good.split(","), strict=True), line=1)
    del line["payment_id"]
    for _ in range(2):
        added = accepted(bank.try_post(f"{UPLOADS}/{upload['id']}/lines", {"lines": [line]}))
        assert added["line_count"] == 1
    short = bank.try_post(f"{UPLOADS}/{upload['id']}/match", {"line_count": 2})
    assert refusal(short) == (422, "statement_incomplete")
    assert (books.findings(), bank.balance(wallet)[0]) == ([], "1.00")

    many = [
        line_in({"event": "pix", "end_to_end_id": new_end_to_end_id(), "amount": "1.00"})
        for _ in range(4100)
    ]
    result = summary(send([*many, good], "--dry-run"), 3)
    assert (result["matched"], result["differences"]["missed_settlement"]) == (1, 4100)
