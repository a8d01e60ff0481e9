"""A chain is reported as `exists` only when every leg is stored as it was submitted."""

import pytest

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

LEF = "linked_event_failed"


@pytest.fixture
def legs(ledger):
    """Nine transfers, numbered from 1, of which the chain [1, 2, 3] is stored."""
    debit, credit = open_accounts(ledger, 2)
    legs = {number: transfer(debit, credit, number) for number in range(1, 10)}
    assert outcomes(ledger.create_transfers(chain(legs[1], legs[2], legs[3]))) == ["created"] * 3
    return legs


def test_an_exact_replay_exists_with_the_stored_timestamps(ledger, legs):
    results = ledger.create_transfers(chain(legs[1], legs[2], legs[3]))
    assert statuses(results) == ["exists", LEF, LEF]
    assert outcomes(results) == ["exists"] * 3
    stored = ledger.lookup_transfers([legs[number]["id"] for number in (1, 2, 3)])
    assert [result["timestamp"] for result in results] == [leg["timestamp"] for leg in stored]


@pytest.mark.parametrize(
    ("numbers", "expected", "reason"),
    [
        ([1, 4, 5], ["exists", LEF, LEF], "leg_not_stored"),
        ([6, 2, 7], [LEF, "exists", LEF], "leg_id_in_use"),
        ([8, 8, 9], [LEF, "exists", LEF], "leg_id_in_use"),
        ([1, 2], ["exists", LEF], "leg_differs"),
        ([1, 2, 3, 4], ["exists", LEF, LEF, LEF], "leg_differs"),
        ([1, 2, 2, 3], ["exists", LEF, LEF, LEF], "leg_of_another_chain"),
    ],
    ids=str,
)
def test_a_chain_that_only_looks_like_a_replay_fails(ledger, legs, numbers, expected, reason):
    results = ledger.create_transfers(chain(*(legs[number] for number in numbers)))
    assert statuses(results) == expected
    assert {(result["outcome"], result["reason"]) for result in results} == {("failed", reason)}
    assert ledger.lookup_transfers([legs[number]["id"] for number in range(4, 10)]) == [None] * 6


def test_a_later_leg_that_differs_in_any_field_fails(ledger, legs):
    fields = ["debit_account_id", "credit_account_id", "amount", "pending_id", "user_data_128"]
    fields += ["user_data_64", "user_data_32", "timeout", "ledger", "code", "timestamp"]
    for field in fields:
        results = ledger.create_transfers(chain(legs[1], legs[2], {**legs[3], field: 77}))
        assert outcomes(results) == ["failed"] * 3, field


def test_chains_in_one_call_are_judged_apart(ledger, legs):
    overdrawn = transfer(legs[1]["debit_account_id"], new_id())
    results = ledger.create_transfers(
        [
            *chain(legs[1], legs[4]),
            *chain(legs[1], legs[2], legs[3]),
            *chain(legs[5], overdrawn),
            legs[3],
            *chain(legs[6], legs[7]),
            {**legs[1], "flags": ["linked"]},
        ]
    )
    assert outcomes(results) == (
        ["failed"] * 2 + ["exists"] * 3 + ["failed"] * 2 + ["exists"] + ["created"] * 2 + ["failed"]
    )
    assert [results[index]["reason"] for index in (5, 6, 10)] == [
        "credit_account_not_found",
        "credit_account_not_found",
        "linked_event_chain_open",
    ]


def test_legs_that_the_ledger_completed_are_still_a_replay(ledger):
    """Posts and voids inherit fields, and a balancing leg stores less than it asked for."""
    debit, credit = open_accounts(ledger, 2)
    holds = [transfer(debit, credit, 50, flags=["pending"], user_data_64=5) for _ in range(2)]
    ledger.create_transfers(holds)
    post = {"pending_id": holds[0]["id"], "amount": U128_MAX, "flags": ["post_pending_transfer"]}
    void = {"pending_id": holds[1]["id"], "flags": ["void_pending_transfer"]}
    sweep = transfer(credit, debit, 1000, flags=["balancing_debit"])
    events = chain(
        transfer(debit, credit), {"id": new_id(), **post}, {"id": new_id(), **void}, sweep
    )
    assert outcomes(ledger.create_transfers(events)) == ["created"] * 4
    assert ledger.lookup_transfers([sweep["id"]])[0]["amount"] == 51

    assert outcomes(ledger.create_transfers(events)) == ["exists"] * 4
    for index, change in [(1, {"amount": 49}), (2, {"user_data_64": 6}), (3, {"amount": 50})]:
        changed = [{**leg, **change} if leg is events[index] else leg for leg in events]
        assert outcomes(ledger.create_transfers(changed)) == ["failed"] * 4


def test_account_chains_are_checked_too(ledger):
    first, second = account(), account()
    assert outcomes(ledger.create_accounts(chain(first, second))) == ["created"] * 2
    assert outcomes(ledger.create_accounts(chain(first, second))) == ["exists"] * 2
    assert outcomes(ledger.create_accounts(chain(first, {**second, "code": 2}))) == ["failed"] * 2
    assert outcomes(ledger.create_accounts(chain(first, account()))) == ["failed"] * 2


def test_a_replay_that_needs_more_evidence_than_one_lookup_takes(embedded_server, connect):
    with connect(embedded_server) as ledger:
        debit, credit = open_accounts(ledger, 2)
        holds = [transfer(debit, credit, flags=["pending"]) for _ in range(4200)]
        ledger.create_transfers(holds)
        void = {"flags": ["void_pending_transfer"]}
        voids = chain(*({"id": new_id(), "pending_id": hold["id"], **void} for hold in holds))
        assert set(outcomes(ledger.create_transfers(voids))) == {"created"}
        assert set(outcomes(ledger.create_transfers(voids))) == {"exists"}
