"""What the tests of wallets and of the books ask of a bank."""

import csv
import io

from harness.money import accepted


def try_act(bank, wallet, step, reason="asked by compliance"):
    return bank.try_post(f"/v1/wallets/{wallet['id']}/{step}", {"reason": reason})


def act(bank, wallet, step):
    return accepted(try_act(bank, wallet, step))


def pages(bank, path, **parameters):
    page = bank.get(path, **parameters)
    yield page
    while page["next"]:
        page = bank.get(path, **parameters, after=page["next"])
        yield page


def collect(bank, path, name, /, **parameters):
    return [item for page in pages(bank, path, **parameters) for item in page[name]]


def read_sheet(text):
    assert text.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(text[1:], newline=""), delimiter=";"))


def try_place(bank, wallet, amount, key=None):
    return bank.try_post("/v1/escrows", {"wallet_id": wallet["id"], "amount": amount}, key)


def place(bank, wallet, amount, key=None):
    return accepted(try_place(bank, wallet, amount, key), 201)


def try_capture(bank, escrow, creditor, **fields):
    body = {"creditor_wallet_id": creditor["id"], **fields}
    return bank.try_post(f"/v1/escrows/{escrow['id']}/capture", body)


def try_release(bank, escrow):
    return bank.try_post(f"/v1/escrows/{escrow['id']}/release")
