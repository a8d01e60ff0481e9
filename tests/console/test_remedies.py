"""What an operator is told before acting."""

import re

import pytest
from playwright.sync_api import expect

from harness.console import MARKUP, token_of
from harness.disasters import command
from harness.money import accepted, pix_credit
from harness.process import ROOT, wait_until

pytestmark = pytest.mark.unsanitized


def test_every_kind_of_finding_is_explained():
    kinds = re.findall(r'X\(\w+,\s*"(\w+)"', (ROOT / "src/money/reconcile/finding.h").read_text())
    explained = re.findall(r'"(\w+)\.meaning"', (ROOT / "console/words.js").read_text())
    assert kinds and sorted(kinds) == sorted(explained)


def test_what_an_action_rests_on_and_leads_to_is_shown_first(open_console, books):
    bank = books.bank
    wallet = bank.open_wallet("10.00")
    untouched, payment = bank.pay(wallet, "1.00"), bank.pay(wallet, "4.00")
    for each in untouched, payment:
        wait_until(lambda each=each: bank.payment(each).get("stuck"), "the payment to be stuck")
    for verb, why in ("settle", "a slip"), ("release", MARKUP):
        words = "stuck", verb, payment["id"], "--reason", why
        assert command(bank.server, *words, token=token_of("first")).returncode == 3
    listed = command(bank.server, "stuck", "list").stdout
    assert re.findall(r"^  (.*)", listed, re.MULTILINE) == [
        f"first has asked to release it: {MARKUP}"
    ]
    console = open_console(bank.server, "second")

    console.go("stuck")
    row = console.row(f"first: Asked to release{MARKUP}")
    expect(row).to_contain_text(payment["id"][-12:])
    console.act("Release", "agreed", row, "StateFailed")

    bank.tell(pix_credit({"branch": "9999", "number": "1"}, "7.00"))
    console.go("suspense")
    account = f"{wallet['branch']}/{wallet['number']}"
    console.act("Assign", "a typo", console.row("No such wallet"), "Received", wallet_id=account)
    assert bank.balance(wallet) == ("16.00", "1.00")

    letter = bank.try_tell({"event": "no.such", "amount": MARKUP}).json()["dead_letter_id"]
    console.go("letters")
    console.press("Discard", console.row(letter[-12:]))
    expect(console.dialog.locator("pre")).to_contain_text(MARKUP)
    console.press("Go back")

    finished = books.progress()["finished"]
    console.go("findings")
    console.press("Check now")
    wait_until(lambda: books.progress()["finished"] > finished, "a pass to end", 60)

    stuck = "/v1/stuck-payments"
    headers = {"Authorization": f"Bearer {token_of('first')}"}
    path = f"{stuck}/{untouched['id']}/settle"
    accepted(bank.http.post(path, json={"reason": "paid"}, headers=headers), 202)
    assert [each["proposal"]["to"] for each in bank.get(stuck)["payments"]] == ["settle"]
    bank.move_clock("2027-03-03T16:00:00Z")
    assert ["proposal" in each for each in bank.get(stuck)["payments"]] == [False]
