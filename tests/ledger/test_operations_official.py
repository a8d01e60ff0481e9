"""What lastro writes is what TigerBeetle's official client reads, and the other way round."""

import dataclasses
import enum

import pytest
import tigerbeetle

from harness.records import account, chain, new_id, statuses, transfer

USER_DATA = {"user_data_128": 2**127 + 1, "user_data_64": 2**63 + 2, "user_data_32": 2**31 + 3}


@pytest.fixture(scope="module")
def official(shared_cluster):
    with shared_cluster.client() as client:
        yield client


@pytest.fixture
def ledger(tigerbeetle_server, connect):
    with connect(tigerbeetle_server) as client:
        yield client


def as_dicts(records):
    def plain(value):
        return [flag.name.lower() for flag in value] if isinstance(value, enum.Flag) else value

    return [{k: plain(v) for k, v in dataclasses.asdict(each).items()} for each in records]


def assert_stored(events, ours, theirs):
    assert ours == as_dicts(theirs)
    for event, stored in zip(events, ours, strict=True):
        assert set(event.get("flags", [])) == set(stored["flags"])
        assert all(stored[name] == event[name] for name in event.keys() - {"flags"})


def test_the_official_client_reads_back_every_field_and_flag(ledger, official):
    accounts = [
        *chain(account(flags=["history"], code=513, **USER_DATA), account()),
        account(flags=["debits_must_not_exceed_credits", "closed"]),
        account(flags=["credits_must_not_exceed_debits"]),
    ]
    account_ids = [each["id"] for each in accounts]
    pair = account_ids[:2]
    holds = [transfer(*pair, 2**100, flags=["pending"], timeout=3600) for _ in range(2)]
    transfers = [
        *chain(transfer(*pair, 2**70 + 5, code=514, **USER_DATA), *holds),
        transfer(*pair, 9, pending_id=holds[0]["id"], flags=["post_pending_transfer"]),
        transfer(*pair, 2**100, pending_id=holds[1]["id"], flags=["void_pending_transfer"]),
        transfer(*reversed(pair), 2, flags=["balancing_debit"]),
        transfer(*reversed(pair), 3, flags=["balancing_credit"]),
        transfer(pair[0], account_ids[3], 0, flags=["pending", "closing_debit"]),
    ]
    transfer_ids = [each["id"] for each in transfers]

    assert set(statuses(ledger.create_accounts(accounts))) == {"created"}
    ours = ledger.lookup_accounts(account_ids)
    assert_stored(accounts, ours, official.lookup_accounts(account_ids))

    assert set(statuses(ledger.create_transfers(transfers))) == {"created"}
    ours = ledger.lookup_transfers(transfer_ids)
    assert_stored(transfers, ours, official.lookup_transfers(transfer_ids))
    assert ledger.lookup_accounts(pair) == as_dicts(official.lookup_accounts(pair))

    sides = tigerbeetle.AccountFilterFlags.DEBITS | tigerbeetle.AccountFilterFlags.CREDITS
    unset = dict.fromkeys([*USER_DATA, "code", "timestamp_min", "timestamp_max"], 0)
    history = official.get_account_balances(
        tigerbeetle.AccountFilter(account_id=pair[0], limit=20, flags=sides, **unset)
    )
    ours = ledger.get_account_balances(account_id=pair[0], limit=20, flags=["debits", "credits"])
    assert len(ours) == len(transfers)
    assert ours == as_dicts(history)


def test_what_the_official_client_wrote_is_found_and_replays_as_existing(ledger, official):
    event = account(code=7, **USER_DATA)
    (result,) = official.create_accounts([tigerbeetle.Account(**event)])

    assert ledger.create_accounts([event]) == [
        {"outcome": "exists", "status": "exists", "timestamp": result.timestamp}
    ]
    found = ledger.lookup_accounts([event["id"], new_id()])
    assert found == [*as_dicts(official.lookup_accounts([event["id"]])), None]
