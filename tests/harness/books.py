"""Plays an operator who reconciles and mends, and whoever spoils the books behind lastro's back."""

import uuid
from decimal import Decimal

from harness.disasters import command
from harness.money import accepted
from harness.process import wait_until
from harness.records import transfer

HEADER = "rail_id,payment_id,direction,kind,amount,settled_at"
RESERVE, FEES, SUSPENSE, SINK, TREASURY = 1, 5, 12, 16, 20


def units(amount):
    return int(Decimal(amount) * 10_000)


def line_in(event, settled_at="2027-03-01T15:00:00Z", amount=None):
    """A statement's line for the rail's event of a credit."""
    rail_id = event.get("end_to_end_id") or event["control_number"]
    return f"{rail_id},,in,{event['event'][:3]},{amount or event['amount']},{settled_at}"


def line_out(payment, settled_at="2027-03-01T15:00:00Z"):
    rail_id = payment.get("end_to_end_id", "")
    return f"{rail_id},{payment['id']},out,{payment['kind']},{payment['amount']},{settled_at}"


def brief(findings):
    """Each finding's kind and difference, sorted."""
    return sorted((finding["kind"], finding["difference"]) for finding in findings)


class Books:
    """`ledger` is a client that reaches the bank's ledger without passing through the bank."""

    def __init__(self, bank, ledger):
        self.bank = bank
        self.ledger = ledger
        self.database = bank.database

    def command(self, *words, token=None):
        return command(self.bank.server, *words, token=token)

    def findings(self, **filters):
        found, after = [], "0"
        while after is not None:
            page = self.bank.get("/v1/findings", after=after, **filters)
            found, after = found + page["findings"], page["next"]
        return found

    def reconcile(self, timeout=60, **body):
        """The findings that are open after a new pass."""
        number = accepted(self.bank.try_post("/v1/reconciliation", body), 202)["pass"]
        wait_until(lambda: self.progress()["finished"] >= number, "the pass to end", timeout)
        return self.findings()

    def progress(self):
        return self.bank.get("/v1/reconciliation")

    def only(self, kind):
        [finding] = self.findings(kind=kind)
        return finding

    def try_adjust(self, finding=None, key=None, **body):
        body |= {"finding": finding["number"]} if finding else {}
        return self.bank.try_post("/v1/adjustments", {"reason": "a test", **body}, key)

    def adjust(self, finding=None, key=None, **body):
        adjustment = accepted(self.try_adjust(finding, key, **body), 201)
        assert adjustment["state"] == "settled"
        return adjustment

    def account_id(self, account):
        """Of a wallet, or of a number in the chart."""
        if isinstance(account, dict):
            return int(account["ledger_account_id"])
        return self.bank.chart_account_id(account)

    def in_ledger(self, account):
        [found] = self.ledger.lookup_accounts([self.account_id(account)])
        return Decimal(found["credits_posted"] - found["debits_posted"]) / 10_000

    def plant_transfer(self, debit, credit, amount, **fields):
        """In the ledger alone. Returns its id."""
        ends = self.account_id(debit), self.account_id(credit)
        planted = transfer(*ends, units(amount), ledger=self.bank.ledger_number(), **fields)
        assert self.ledger.create_transfers([planted])[0]["outcome"] == "created"
        return planted["id"]

    def plant_record(self, wallet, amount):
        """A credit from the fees account, in the records alone. Returns its transfer's id."""
        planted = uuid.UUID(int=0x1A57 << 96 | uuid.uuid4().int >> 40 << 8)
        sql = """WITH credited AS (
                     UPDATE lastro.wallets
                     SET settled = settled + %s, version = version + 1, booked_at = greatest(
                         booked_at, (SELECT sealed_through FROM lastro.open_desk())) + '1 us'
                     WHERE id = %s RETURNING serial, booked_at, settled, %s::bigint AS amount
                 ), entered AS (
                     INSERT INTO lastro.entries
                     SELECT serial, booked_at, 1, 1016, amount, settled, %s FROM credited)
                 INSERT INTO lastro.postings
                 SELECT %s, %s, booked_at, 1, ARRAY[1016, -5, serial, amount] FROM credited"""
        self.database.query(sql, units(amount), wallet["id"], units(amount), *[planted] * 3)
        return planted.int

    def plant_balance(self, wallet, amount, column="settled"):
        """In the wallet's row alone."""
        sql = f"UPDATE lastro.wallets SET {column} = {column} + %s WHERE id = %s"
        self.database.query(sql, units(amount), wallet["id"])
