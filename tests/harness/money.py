"""Plays a caller, the rail connector and an auditor against the money path, over HTTP."""

import random
import string
import struct
import uuid
from contextlib import contextmanager
from decimal import Decimal

from harness.lastro import Lastro
from harness.process import wait_until
from harness.rail import Rail

ISPB = "12345678"
CPF = "39053344705"

# Monday, noon in São Paulo.
NOON = "2027-03-01T15:00:00Z"

# The deadline is generous, so that a busy machine does not leave payments pending.
BANK_SETTINGS = {"SANDBOX_CLOCK": NOON, "MONEY_DEADLINE_MS": 30_000}

STRANGER = {
    "ispb": "99999A04",
    "branch": "0042",
    "number": "1234567",
    "account_type": "CACC",
    "tax_id": "12ABC34501DE35",
    "name": "Loja de Teste",
}


def cpf_of(number):
    """A valid CPF, another for each number, in no order."""
    digits = [int(digit) for digit in str(100_000_000 + number * 829_348_951 % 900_000_000)]
    for _ in range(2):
        weighted = sum(digit * weight for weight, digit in enumerate(reversed(digits), 2))
        digits.append(weighted * 10 % 11 % 10)
    return "".join(map(str, digits))


def new_ledger_number():
    return random.SystemRandom().randrange(2**20, 2**32)


def serve_settings(database, gateway):
    """For `lastro serve` on a database, and on a ledger number of its own behind a gateway."""
    return {
        "LASTRO_ISPB": ISPB,
        "DATABASE_URL": database.url,
        "TB_ADDRESSES": gateway.native_address,
        "MONEY_LEDGER": new_ledger_number(),
    }


def new_end_to_end_id(prefix="E", minute="202703011500"):
    tail = "".join(random.SystemRandom().choices(string.ascii_letters + string.digits, k=11))
    return f"{prefix}{STRANGER['ispb']}{minute}{tail}"


def pix_credit(wallet, amount, **fields):
    """The rail's event for a settled Pix to a wallet."""
    return {
        "event": "pix.credited",
        "end_to_end_id": new_end_to_end_id(),
        "amount": amount,
        "creditor": {"branch": wallet["branch"], "number": wallet["number"]},
        "debtor": {key: STRANGER[key] for key in ("ispb", "name", "tax_id")},
        **fields,
    }


def accepted(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refusal(response):
    """The status and code of a problem."""
    assert response.is_error, response.text
    return response.status_code, response.json()["code"]


class Bank(Rail):
    """Methods named try_... return the response. The others insist on success."""

    def __init__(self, server, database=None, **client_options):
        super().__init__(server, **client_options)
        self.server = server
        self.database = database

    def get(self, path, **parameters):
        return accepted(self.http.get(path, params=parameters))

    def try_post(self, path, body=None, key=None):
        return self.http.post(
            path, json=body, headers={"Idempotency-Key": key or str(uuid.uuid4())}
        )

    def try_tell(self, event):
        return self.http.post("/v1/rail/events", json=event)

    def tell(self, event):
        return accepted(self.try_tell(event))["outcome"]

    def open_wallet(self, funds=None, **fields):
        body = {"holder": {"name": "Titular de Teste", "tax_id": CPF}, **fields}
        wallet = accepted(self.try_post("/v1/wallets", body), 201)
        if funds:
            self.tell(pix_credit(wallet, funds))
        return wallet

    def balance(self, wallet):
        """What is available, and what is held."""
        balance = self.get(f"/v1/wallets/{wallet['id']}")["balance"]
        return balance["available"], balance["held"]

    def try_pay(self, wallet, amount, kind="pix", key=None, **fields):
        body = {"kind": kind, "wallet_id": wallet["id"], "amount": amount, "creditor": STRANGER}
        return self.try_post("/v1/payments", {**body, **fields}, key)

    def pay(self, wallet, amount, kind="pix", key=None, **fields):
        return accepted(self.try_pay(wallet, amount, kind, key, **fields), 201)

    def payment(self, payment):
        return self.get(f"/v1/payments/{payment['id']}")

    def try_judge(self, payment, verdict, **fields):
        return self.try_tell({"event": f"payment.{verdict}", "payment_id": payment["id"], **fields})

    def judge(self, payment, verdict, **fields):
        return accepted(self.try_judge(payment, verdict, **fields))["outcome"]

    def wait_for(self, payment, state):
        wait_until(lambda: self.payment(payment)["state"] == state, f"the payment to be {state}")
        return self.payment(payment)

    def move_clock(self, now):
        accepted(self.http.put("/v1/sandbox/clock", json={"now": now}))

    def events(self, key):
        """The payloads of the committed events of a payment or a wallet, in order."""
        sql = """SELECT payload::json FROM (
                     SELECT 1, position, payload FROM lastro.events WHERE key = %s
                     UNION ALL SELECT 2, number, payload FROM lastro.outbox WHERE key = %s
                     ORDER BY 1, 2) AS both_tables"""
        return [payload for (payload,) in self.database.query(sql, key, key)]

    def ledger_number(self):
        return self.database.value("SELECT ledger FROM lastro.books")

    def bytes_of_write(self, code):
        """What a request to the ledger has only if it creates a record of ours with this code."""
        return struct.pack("<IH", self.ledger_number(), code)

    def chart_account_id(self, number):
        return ((self.ledger_number() ^ 986) << 64) + 99999100 + number

    def tamper(self, wallet, amount):
        """Adds reais to a wallet's account in the ledger alone, or takes them from it."""
        sides = [self.chart_account_id(16), int(wallet["ledger_account_id"])]
        units = int(Decimal(amount) * 10_000)
        debit, credit = sides if units > 0 else reversed(sides)
        transfer = {"id": uuid.uuid4().int, "debit_account_id": debit, "credit_account_id": credit}
        transfer |= {"amount": abs(units), "ledger": wallet["ledger"], "code": 1}
        assert self.create_transfers([transfer])[0]["outcome"] == "created"

    def audit(self):
        """Once no chain is in flight: every account has in the ledger what its journal sums to, and
        every wallet's row and entries say the same."""
        query = self.database.query
        in_flight = "SELECT count(*) FROM lastro.payments WHERE next_state IS NOT NULL"
        wait_until(lambda: self.database.value(in_flight) == 0, "no chain to be in flight", 120)
        journal = dict(query("SELECT account, sum(amount) FROM lastro.journal GROUP BY 1"))
        entries = dict(query("SELECT wallet, sum(amount) FROM lastro.entries GROUP BY 1"))
        expected = {self.chart_account_id(-n): (total, 0) for n, total in journal.items() if n < 0}
        wallets = "SELECT serial, ledger_account, settled, reserved, in_flight FROM lastro.wallets"
        for serial, account, settled, reserved, chains in query(wallets):
            assert (journal.get(serial, 0), entries.get(serial, 0), chains) == (settled, settled, 0)
            expected[account.int] = (settled, reserved)
        ids = list(expected)
        for start in range(0, len(ids), 250):
            for account in self.lookup_accounts(ids[start : start + 250]):
                posted = account["credits_posted"] - account["debits_posted"]
                assert (posted, account["debits_pending"]) == expected[account["id"]], account


@contextmanager
def audited_bank(directory, postgres, gateway, **settings):
    """A money path on a new database, for many tests to share. It is audited at the end."""
    database = postgres.create_database()
    settings = serve_settings(database, gateway) | BANK_SETTINGS | settings
    with Lastro(directory, "serve", **settings) as server, Bank(server, database) as bank:
        yield bank
        bank.audit()
