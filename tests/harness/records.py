"""Ledger records as plain dicts, with integers for numbers and names for flags."""

import itertools
import os
import time

U128_MAX = 2**128 - 1

_counter = itertools.count(1)


def new_id():
    """A fresh, time-ordered id."""
    return time.time_ns() // 10**6 << 80 | os.getpid() << 48 | next(_counter)


def account(**fields):
    return {"id": new_id(), "ledger": 1, "code": 1, **fields}


def transfer(debit, credit, amount=1, **fields):
    """`debit` and `credit` are account ids."""
    ends = {"debit_account_id": debit, "credit_account_id": credit}
    return {"id": new_id(), **ends, "amount": amount, "ledger": 1, "code": 1, **fields}


def chain(*legs):
    """Copies of the legs, linked."""
    linked = [{**leg, "flags": [*leg.get("flags", []), "linked"]} for leg in legs[:-1]]
    return [*linked, dict(legs[-1])]


def open_accounts(ledger, count, /, **fields):
    """Creates accounts through a ledger client and returns their ids."""
    accounts = [account(**fields) for _ in range(count)]
    assert outcomes(ledger.create_accounts(accounts)) == ["created"] * count
    return [each["id"] for each in accounts]


def outcomes(results):
    return [result["outcome"] for result in results]


def statuses(results):
    return [result["status"] for result in results]
