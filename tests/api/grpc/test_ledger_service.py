"""What the gRPC interface accepts, and how it names what it refuses."""

import subprocess

import grpc
import pytest

from harness.grpc_client import GrpcLedger, encode_request
from harness.http_client import Refused
from harness.process import ROOT
from harness.records import account, new_id, open_accounts, outcomes, statuses, transfer


@pytest.fixture(scope="module")
def client(embedded_server):
    with GrpcLedger(embedded_server) as client:
        yield client


def refusal(client, operation, request, code="invalid_request"):
    with pytest.raises(Refused) as raised:
        client.call(operation, request)
    error = raised.value
    assert (error.status, error.code) == (grpc.StatusCode.INVALID_ARGUMENT, code)
    assert error.not_sent
    return error.detail


def event(fields):
    """An item of a request's list, from the bytes of its fields."""
    return bytes([0x0A, len(fields)]) + fields


def encoded(**fields):
    return encode_request("create_transfers", {"transfers": [fields]})


BAD_TRANSFERS = [
    (encoded(id=b"1" * 15), ".id: must be 16 little-endian bytes, not 15"),
    (encoded(amount=b"1" * 17), ".amount: must be 16 little-endian bytes, not 17"),
    (encoded(code=65536), ".code: must be at most 65535"),
    (encoded(flags=65536), ".flags: must be at most 65535"),
    (event(b"\x50\x81\x80\x80\x80\x10"), ".ledger: must be at most 4294967295"),
    (event(b"\x70\x01"), ": has an unknown field, number 14"),
    (event(b"\x00\x01"), ": has an unknown field, number 0"),
    (event(b"\x20\x05"), ".amount: has wire type 0 instead of 2"),
    (event(b"\x55\x01\x00\x00\x00"), ".ledger: has wire type 5 instead of 0"),
    (event(b"\x58\x01\x58\x02"), ".code: repeated field"),
    (event(b"\x60\x04\x22\x00"), ".amount: is required"),
    (event(b"\x0a\x10short"), ": is not a whole protobuf message"),
    (event(b"\x38" + b"\xff" * 9 + b"\x02"), ": is not a whole protobuf message"),
]


def test_a_bad_transfer_is_named_by_its_path_and_nothing_is_applied(client):
    good = transfer(*open_accounts(client, 2))
    for bad, message in BAD_TRANSFERS:
        detail = refusal(client, "create_transfers", encoded(**good) + bad)
        assert detail.startswith(f"transfers[1]{message}"), bad
    assert client.lookup_transfers([good["id"]]) == [None]


def test_a_bad_request_is_refused_with_its_cause(client):
    for operation, request, message in [
        ("create_accounts", b"\x18\x01", "request: has an unknown field, number 3"),
        ("create_accounts", b"\x08\x01", "accounts: has wire type 0 instead of 2"),
        ("create_accounts", b"\x0a\x05\x48", "request: is not a whole protobuf message"),
        ("create_accounts", b"\x10\x01\x10\x01", "bulk: repeated field"),
        ("lookup_accounts", {"ids": [1, b"7"]}, "ids[1]: must be 16 little-endian bytes, not 1"),
        ("query_accounts", {"limit": 1, "code": 65536}, "code: must be at most 65535"),
        ("query_accounts", b"\x40\x01\x50\x01", "request: has an unknown field, number 10"),
    ]:
        assert refusal(client, operation, request).startswith(message), request
    assert "flags" in refusal(client, "query_accounts", {"limit": 1, "flags": 2}, "invalid_filter")


def test_a_reserved_flag_is_for_the_ledger_to_answer(server):
    with GrpcLedger(server) as client:
        assert statuses(client.create_accounts([account(flags=1 << 15)])) == ["reserved_flag"]
        assert statuses(client.create_transfers([transfer(1, 2, flags=512)])) == ["reserved_flag"]


def test_an_oversized_call_is_told_this_ledgers_limit(tigerbeetle_server, shared_cluster):
    with GrpcLedger(tigerbeetle_server) as client:
        for count in (shared_cluster.batch_max + 1, 8190, 4_000_000):
            detail = refusal(client, "create_transfers", event(b"") * count, "batch_too_large")
            assert str(shared_cluster.batch_max) in detail


def test_a_full_batch_goes_in_and_comes_out(client):
    mark = new_id()
    accounts = [account(user_data_128=mark) for _ in range(8189)]
    assert outcomes(client.create_accounts(accounts)) == ["created"] * 8189
    found = client.query_accounts(user_data_128=mark, limit=8189)
    assert [each["id"] for each in found] == [each["id"] for each in accounts]


@pytest.fixture(scope="module")
def go_client():
    subprocess.run([ROOT / "dev", "go", "tour"], check=True)
    return ROOT / "build/go/tour"


@pytest.mark.timeout(600)
def test_a_go_client_makes_all_eight_calls(server, go_client):
    first_id = new_id() % 2**64
    command = [go_client, server.grpc_address, str(first_id)]
    lines = subprocess.check_output(command, env={"LASTRO_TOKEN": server.token}, text=True)

    assert lines.splitlines() == [
        "create_accounts: OUTCOME_CREATED OUTCOME_CREATED",
        "create_transfers: OUTCOME_CREATED OUTCOME_FAILED accounts_must_be_different",
        "lookup_accounts: credited 25",
        "lookup_transfers: found true false",
        "get_account_transfers: amount 25",
        "get_account_balances: debited 25",
        "query_accounts: 2",
        "query_transfers: 1",
        "refusal: InvalidArgument [true]",
    ]
    with GrpcLedger(server) as client:
        assert client.lookup_accounts([first_id])[0]["debits_posted"] == 25
