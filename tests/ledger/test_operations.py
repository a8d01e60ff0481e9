"""The eight operations with every field and flag, on both back ends and over both protocols."""

import time

import pytest

from harness.http_client import Refused
from harness.process import wait_until
from harness.records import (
    U128_MAX,
    account,
    chain,
    new_id,
    open_accounts,
    outcomes,
    statuses,
    transfer,
)

BALANCES = ("debits_pending", "debits_posted", "credits_pending", "credits_posted")
USER_DATA = {"user_data_128": U128_MAX - 1, "user_data_64": 2**64 - 2, "user_data_32": 2**32 - 2}
BOTH_SIDES = ["debits", "credits"]


def balances(ledger, account_id):
    (stored,) = ledger.lookup_accounts([account_id])
    return tuple(stored[name] for name in BALANCES)


def create(ledger, *transfers):
    """Creates transfers that must succeed, and returns their timestamps."""
    results = ledger.create_transfers(list(transfers))
    assert statuses(results) == ["created"] * len(transfers)
    return [result["timestamp"] for result in results]


def status_of(ledger, event):
    return ledger.create_transfers([event])[0]["status"]


def resolution(hold, flag, **fields):
    return {"id": new_id(), "pending_id": hold["id"], "flags": [flag], **fields}


def ids(records):
    return [record["id"] for record in records]


@pytest.fixture
def pair(ledger):
    return open_accounts(ledger, 2)


def test_an_account_keeps_every_field(ledger):
    flags = ["debits_must_not_exceed_credits", "history"]
    event = account(ledger=2**32 - 1, code=65535, flags=flags, **USER_DATA)
    (result,) = ledger.create_accounts([event])

    timestamp = result["timestamp"]
    assert result == {"outcome": "created", "status": "created", "timestamp": timestamp}
    assert abs(timestamp - time.time_ns()) < 600 * 10**9
    stored = {**event, **dict.fromkeys(BALANCES, 0), "timestamp": timestamp}
    assert ledger.lookup_accounts([event["id"]]) == [stored]


def test_a_transfer_keeps_every_field(ledger):
    debit, credit = open_accounts(ledger, 2, ledger=2**32 - 1)
    amount = 2**127 + 3
    event = transfer(debit, credit, amount, ledger=2**32 - 1, code=65535, **USER_DATA)
    event |= {"flags": ["pending"], "timeout": 2**32 - 1}
    (timestamp,) = create(ledger, event)

    stored = {**event, "pending_id": 0, "timestamp": timestamp}
    assert ledger.lookup_transfers([event["id"]]) == [stored]
    assert balances(ledger, debit) == (amount, 0, 0, 0)
    assert balances(ledger, credit) == (0, 0, amount, 0)


@pytest.mark.parametrize("field", BALANCES)
def test_an_opening_balance_reaches_the_ledger_which_refuses_it(ledger, field):
    assert statuses(ledger.create_accounts([account(**{field: 1})])) == [f"{field}_must_be_zero"]


def test_each_event_has_its_own_outcome_in_order(ledger, pair):
    old = transfer(*pair, 5)
    (timestamp,) = create(ledger, old)
    events = [transfer(new_id(), pair[1]), old, transfer(*pair, 2), {**old, "amount": 6}, {}]
    results = ledger.create_transfers(events)

    assert outcomes(results) == ["failed", "exists", "created", "failed", "failed"]
    assert statuses(results) == [
        "debit_account_not_found",
        "exists",
        "created",
        "exists_with_different_amount",
        "id_must_not_be_zero",
    ]
    assert [bool(result.get("reason")) for result in results] == [True, False, False, True, True]
    assert [result["timestamp"] for result in results[:2]] == [0, timestamp]
    assert balances(ledger, pair[0]) == (0, 7, 0, 0)


def test_linked_events_are_stored_together_or_not_at_all(ledger, pair):
    accounts = [*chain(account(), account()), *chain(account(), account(code=0))]
    assert outcomes(ledger.create_accounts(accounts)) == ["created"] * 2 + ["failed"] * 2
    stored = ledger.lookup_accounts(ids(accounts))
    assert [each and each["flags"] for each in stored] == [["linked"], [], None, None]

    good, bad = transfer(*pair, 100), transfer(pair[0], pair[0])
    events = [*chain(transfer(*pair, 1), transfer(*pair, 2)), *chain(good, bad)]
    assert statuses(ledger.create_transfers(events))[2:] == [
        "linked_event_failed",
        "accounts_must_be_different",
    ]
    assert balances(ledger, pair[1]) == (0, 0, 0, 3)


def test_balance_limits_hold(ledger, pair):
    (asset,) = open_accounts(ledger, 1, flags=["credits_must_not_exceed_debits"])
    (wallet,) = open_accounts(ledger, 1, flags=["debits_must_not_exceed_credits"])
    create(ledger, transfer(asset, wallet, 10))

    assert status_of(ledger, transfer(wallet, pair[0], 11)) == "exceeds_credits"
    assert status_of(ledger, transfer(pair[0], asset, 11)) == "exceeds_debits"
    assert status_of(ledger, transfer(wallet, asset, 10)) == "created"


@pytest.mark.parametrize(("amount", "posted"), [(4, 4), (10, 10), (U128_MAX, 10), (0, 0)])
def test_a_hold_is_posted_in_whole_or_in_part(ledger, pair, amount, posted):
    hold = transfer(*pair, 10, flags=["pending"], **USER_DATA)
    post = resolution(hold, "post_pending_transfer", amount=amount)
    _, timestamp = create(ledger, hold, post)

    inherited = {**hold, **post, "amount": posted, "timeout": 0, "timestamp": timestamp}
    assert ledger.lookup_transfers([post["id"]]) == [inherited]
    assert balances(ledger, pair[0]) == (0, posted, 0, 0)
    assert status_of(ledger, {**post, "id": new_id()}) == "pending_transfer_already_posted"


def test_a_post_without_an_amount_is_refused_and_the_hold_stays(ledger, pair):
    hold = transfer(*pair, 10, flags=["pending"])
    create(ledger, hold)
    with pytest.raises(Refused, match=r"transfers\[1\]\.amount: is required") as refusal:
        ledger.create_transfers([transfer(*pair), resolution(hold, "post_pending_transfer")])

    assert (refusal.value.code, refusal.value.not_sent) == ("invalid_request", True)
    assert balances(ledger, pair[0]) == (10, 0, 0, 0)


def test_a_hold_is_voided_without_an_amount(ledger, pair):
    hold = transfer(*pair, 10, flags=["pending"])
    create(ledger, hold, resolution(hold, "void_pending_transfer"))

    assert balances(ledger, pair[0]) == (0, 0, 0, 0)
    post = resolution(hold, "post_pending_transfer", amount=10)
    assert status_of(ledger, post) == "pending_transfer_already_voided"


def test_a_hold_expires(ledger, pair):
    brief = transfer(*pair, 10, flags=["pending"], timeout=1)
    create(ledger, brief, transfer(*pair, 3, flags=["pending"], timeout=3600))

    wait_until(lambda: balances(ledger, pair[0]) == (3, 0, 0, 0), "the brief hold to expire")
    post = resolution(brief, "post_pending_transfer", amount=10)
    assert status_of(ledger, post) == "pending_transfer_expired"


@pytest.mark.parametrize(("flag", "moved"), [("balancing_debit", 7), ("balancing_credit", 4)])
def test_a_balancing_transfer_moves_no_more_than_the_balance(ledger, flag, moved):
    debit, credit, other = open_accounts(ledger, 3)
    event = transfer(debit, credit, U128_MAX, flags=[flag])
    create(ledger, transfer(other, debit, 7), transfer(credit, other, 4), event)

    (stored,) = ledger.lookup_transfers([event["id"]])
    assert (stored["amount"], stored["flags"]) == (moved, [flag])
    assert outcomes(ledger.create_transfers([event])) == ["exists"]


@pytest.mark.parametrize("side", ["debit", "credit"])
def test_a_closing_transfer_closes_an_account_until_it_is_voided(ledger, pair, side):
    closing = transfer(*pair, 0, flags=["pending", f"closing_{side}"])
    create(ledger, closing)

    flags = [each["flags"] for each in ledger.lookup_accounts(pair)]
    assert flags == ([["closed"], []] if side == "debit" else [[], ["closed"]])
    assert status_of(ledger, transfer(*pair)) == f"{side}_account_already_closed"
    create(ledger, resolution(closing, "void_pending_transfer"), transfer(*pair))


def test_an_account_may_start_closed(ledger, pair):
    (closed,) = open_accounts(ledger, 1, flags=["closed"])
    assert status_of(ledger, transfer(pair[0], closed)) == "credit_account_already_closed"


def test_imported_events_keep_their_own_timestamps(ledger, pair):
    # An import must come after all that is stored, and before the ledger's present.
    (latest,) = create(ledger, transfer(*pair))
    wait_until(lambda: time.time_ns() > latest + 10**6, "the clock to move on")
    accounts = [account(flags=["imported"], timestamp=latest + step) for step in (1, 2)]
    event = transfer(*ids(accounts), flags=["imported"], timestamp=latest + 3)

    results = ledger.create_accounts(accounts)
    assert [result["timestamp"] for result in results] == [latest + 1, latest + 2]
    assert create(ledger, event) == [latest + 3]
    stored = ledger.lookup_accounts(ids(accounts)) + ledger.lookup_transfers([event["id"]])
    assert [each["flags"] for each in stored] == [["imported"]] * 3
    assert status_of(ledger, {**event, "id": new_id()}) == (
        "imported_event_timestamp_must_not_regress"
    )
    assert status_of(ledger, transfer(*pair, timestamp=latest + 4)) == "timestamp_must_be_zero"


@pytest.mark.parametrize("options", [{}, {"bulk": True}, {"allow_chunks": True}], ids=str)
def test_a_lookup_answers_once_for_each_id_in_order(ledger, pair, options):
    first, second = pair
    asked = [new_id(), second, 0, first, second, U128_MAX]
    found = ledger.lookup_accounts(asked, **options)
    assert [each and each["id"] for each in found] == [None, second, None, first, second, None]

    event = transfer(*pair)
    create(ledger, event)
    found = ledger.lookup_transfers([first, event["id"], event["id"]], **options)
    assert [each and each["id"] for each in found] == [None, event["id"], event["id"]]


def test_a_lookup_in_chunks_may_pass_the_batch_limit(ledger, pair):
    found = ledger.lookup_accounts([pair[1], *[1] * 8188, pair[0]], allow_chunks=True)
    assert [each and each["id"] for each in found] == [pair[1], *[None] * 8188, pair[0]]


def test_a_write_may_take_the_bulk_lane(ledger, pair):
    assert outcomes(ledger.create_accounts([account()], bulk=True)) == ["created"]
    assert outcomes(ledger.create_transfers([transfer(*pair)], bulk=True)) == ["created"]


def test_an_empty_call_has_an_empty_answer(ledger):
    assert ledger.create_accounts([]) == ledger.create_transfers([]) == []
    assert ledger.lookup_accounts([]) == ledger.lookup_transfers([]) == []


def check_filters(search, timestamps, marks):
    """`search` finds five records, of which only the one at index N carries mark N."""
    assert search() == timestamps
    for index, mark in enumerate(marks):
        assert search(**mark) == [timestamps[index]], mark
    assert search(**marks[0], **marks[1]) == []
    assert search(timestamp_min=timestamps[3]) == timestamps[3:]
    assert search(timestamp_max=timestamps[1]) == timestamps[:2]
    assert search(timestamp_min=timestamps[2], timestamp_max=timestamps[2]) == [timestamps[2]]
    assert search(limit=2) == timestamps[:2]
    assert search(limit=8189) == timestamps
    assert search(limit=2, flags=["reversed"]) == [timestamps[4], timestamps[3]]


def unique_marks():
    return [{"user_data_128": new_id()}, {"user_data_64": 2**63 + 1}, {"user_data_32": 2**31 + 1}]


@pytest.mark.parametrize("operation", ["get_account_transfers", "get_account_balances"])
def test_every_field_of_an_account_filter_narrows_the_answer(ledger, operation):
    subject, other, third = open_accounts(ledger, 3, flags=["history"])
    marks = [*unique_marks(), {"code": 40000}]
    events = [*(transfer(subject, other, **mark) for mark in marks), transfer(other, subject)]
    timestamps = create(ledger, *events, transfer(other, third))[:5]

    def search(sides=BOTH_SIDES, flags=(), limit=10, **fields):
        records = getattr(ledger, operation)(
            account_id=subject, flags=[*sides, *flags], limit=limit, **fields
        )
        return [record["timestamp"] for record in records]

    check_filters(search, timestamps, marks)
    assert search(sides=["debits"]) == timestamps[:4]
    assert search(sides=["credits"]) == timestamps[4:]


@pytest.mark.parametrize("kind", ["accounts", "transfers"])
def test_every_field_of_a_query_filter_narrows_the_answer(ledger, kind):
    number = new_id() % 2**31 + 2**31
    pair = open_accounts(ledger, 2, ledger=number if kind == "transfers" else 1)
    make = account if kind == "accounts" else lambda **fields: transfer(*pair, **fields)
    marks = [*unique_marks(), {"code": 40000}]
    events = [make(ledger=number, **mark) for mark in [*marks, {}]]
    timestamps = [result["timestamp"] for result in getattr(ledger, f"create_{kind}")(events)]
    query = getattr(ledger, f"query_{kind}")

    def search(limit=10, **fields):
        return [record["timestamp"] for record in query(ledger=number, limit=limit, **fields)]

    check_filters(search, timestamps, marks)
    assert query(ledger=number, limit=10) == getattr(ledger, f"lookup_{kind}")(ids(events))


def test_balances_are_kept_only_for_an_account_with_history(ledger):
    (kept,) = open_accounts(ledger, 1, flags=["history"])
    (plain,) = open_accounts(ledger, 1)
    events = [
        transfer(kept, plain, 1, flags=["pending"]),
        transfer(kept, plain, 20),
        transfer(plain, kept, 300, flags=["pending"]),
        transfer(plain, kept, 4000),
    ]
    timestamps = create(ledger, *events)
    rows = [(1, 0, 0, 0), (1, 20, 0, 0), (1, 20, 300, 0), (1, 20, 300, 4000)]

    query = {"flags": BOTH_SIDES, "limit": 10}
    assert ledger.get_account_balances(account_id=kept, **query) == [
        {**dict(zip(BALANCES, row, strict=True)), "timestamp": timestamp}
        for row, timestamp in zip(rows, timestamps, strict=True)
    ]
    assert ledger.get_account_balances(account_id=plain, **query) == []
    stored = ledger.lookup_transfers(ids(events))
    assert ledger.get_account_transfers(account_id=plain, **query) == stored


def test_an_invalid_filter_is_an_error_that_names_the_field(ledger):
    ranges = [
        {"limit": 0},
        {"limit": 8190},
        {"timestamp_min": 2, "timestamp_max": 1},
        {"timestamp_min": 2**63},
        {"timestamp_max": 2**64 - 1},
    ]
    of_account = [{"account_id": 0}, {"account_id": U128_MAX}, {"flags": ["reversed"]}, *ranges]
    valid = {"account_id": 1, "flags": BOTH_SIDES, "limit": 1}
    for operation, base, faults in [
        (ledger.get_account_transfers, valid, of_account),
        (ledger.get_account_balances, valid, of_account),
        (ledger.query_accounts, {"limit": 1}, ranges),
        (ledger.query_transfers, {"limit": 1}, ranges),
    ]:
        for fault in faults:
            with pytest.raises(Refused) as refusal:
                operation(**{**base, **fault})
            assert refusal.value.code == "invalid_filter"
            assert next(iter(fault)) in refusal.value.detail
