"""What the JSON interface accepts, and how it names what it refuses."""

import json
import subprocess

import pytest

from harness.http_client import HttpLedger
from harness.records import account, new_id, open_accounts, outcomes, transfer

MIB = 2**20


@pytest.fixture(scope="module")
def client(embedded_server):
    with HttpLedger(embedded_server) as client:
        yield client


def post(client, operation, body, **options):
    return client.http.post(f"/v1/ledger/{operation}", content=body, **options)


def refusal(client, operation, body, code="invalid_request"):
    response = post(client, operation, body)
    problem = response.json()
    assert (response.status_code, problem["code"], problem["not_sent"]) == (400, code, True)
    return problem["detail"]


WHOLE = "must be a whole number"
BAD_TRANSFERS = [
    (b'{"amout": "1"}', ".amout: unknown field"),
    (b'{"reserved": 0}', ".reserved: unknown field"),
    ('{"descrição": 1}'.encode(), ".descrição: unknown field"),
    (b'{"caf\xe9": 1}', ".caf"),
    (b'{"id\\u0000": 1}', ".id\\u0000: unknown field"),
    (b'{"a\\"b": 1}', '.a\\"b: unknown field'),
    (b'{"": 1}', '."": unknown field'),
    (b'{"amount": "1", "amount": "2"}', ".amount: repeated field"),
    (b'{"amount": "1", "\\u0061mount": "2"}', ".amount: repeated field"),
    *(
        (b'{"amount": %s}' % value, f".amount: {WHOLE}")
        for value in (
            *(b"1.0", b"1e3", b"-1", b"-0", b"+1", b"NaN", b"null", b"true", b"[1]", b"{}"),
            *(b'""', b'"-1"', b'"1.50"', b'"1,000"', b'" 1"', b'"0x10"', b'"1\\u0000"', b'"1\xff"'),
        )
    ),
    (b'{"amount": "1\x00"}', ".amount: has a line break or another control character"),
    (b'{"amount": 010}', ".amount: a JSON number may not start with a zero"),
    (b'{"amount": 9007199254740992}', ".amount: a JSON number above 2^53 - 1"),
    (b'{"amount": "%s"}' % (b"1" * 65), ".amount: has a string longer"),
    (b'{"id": "%d"}' % 2**128, f".id: must be at most {2**128 - 1}"),
    (b'{"user_data_64": "%d"}' % 2**64, f".user_data_64: must be at most {2**64 - 1}"),
    (b'{"ledger": 4294967296}', ".ledger: must be at most 4294967295"),
    (b'{"code": 65536}', ".code: must be at most 65535"),
    (b'{"flags": 2}', ".flags: expected an array of flag names"),
    (b'{"flags": "linked"}', ".flags: expected an array of flag names"),
    (b'{"flags": [2]}', ".flags: expected a flag's name"),
    (b'{"flags": [["linked"]]}', ".flags: expected a flag's name"),
    (b'{"flags": ["history"]}', '.flags: unknown flag "history"'),
    (b'{"flags": ["linked", "linked"]}', '.flags: repeated flag "linked"'),
    (b'{"id": "1",}', ": expected a field's name in double quotes at byte"),
    (b"{'id': '1'}", ": expected a field's name in double quotes at byte"),
    (b'{"id" "1"}', ": expected ':'"),
    (b'{"id": "1" "code": 1}', ": expected ',' or '}'"),
    (b"null", ": expected an object"),
    (b"", ": expected an object"),
]


def test_a_bad_transfer_is_named_by_its_path_and_nothing_is_applied(client):
    good = transfer(*open_accounts(client, 2))
    first = json.dumps({name: str(value) for name, value in good.items()}).encode()
    for bad, message in BAD_TRANSFERS:
        detail = refusal(client, "create_transfers", b'{"transfers": [%s, %s]}' % (first, bad))
        assert detail.startswith(f"transfers[1]{message}"), bad
    assert client.lookup_transfers([good["id"]]) == [None]


BAD_BODIES = [
    ("create_accounts", b"", "request: the body is empty"),
    ("create_accounts", b"[]", "request: expected an object at byte 1 "),
    ("create_accounts", b"{}", "accounts: is required"),
    ("create_accounts", b'{"transfers": []}', "transfers: unknown field"),
    ("create_accounts", b'{"accounts": {}}', "accounts: expected an array"),
    ("create_accounts", b'{"accounts": [], "accounts": []}', "accounts: repeated field"),
    ("create_accounts", b'{"accounts": [], "allow_chunks": true}', "allow_chunks: unknown field"),
    ("create_accounts", b'{"accounts": [], "bulk": 1}', "bulk: must be true or false"),
    ("create_accounts", b'{"accounts": []}{}', "request: expected nothing more at byte 17 "),
    ("create_accounts", b'{"accounts": []}\x00', "request: expected nothing more"),
    ("create_accounts", b'{"accounts": [{}', "accounts[0]: expected ',' or ']', but the body ends"),
    ("create_accounts", b'{"accounts": [{"id": "1', "accounts[0].id: ends inside a string"),
    ("create_accounts", '{"accounts": []}'.encode("utf-16"), "request: the body must be JSON in"),
    ("lookup_accounts", b'{"ids": "1"}', "ids: expected an array"),
    ("lookup_accounts", b'{"ids": ["1", "2", "x"]}', f"ids[2]: {WHOLE}"),
    ("lookup_accounts", b'{"ids": [1,]}', f"ids[1]: {WHOLE}"),
    ("lookup_accounts", b'{"ids": [], "bulk": true, "bulk": true}', "bulk: repeated field"),
    ("query_accounts", b'{"limit": 1, "account_id": 1}', "account_id: unknown field"),
    ("query_accounts", b'{"limit": 1, "flags": ["debits"]}', 'flags: unknown flag "debits"'),
    ("query_accounts", b'{"filter": {"limit": -1}}', f"filter.limit: {WHOLE}"),
    ("query_accounts", b'{"filter": {"filter": {}}}', "filter.filter: unknown field"),
    ("query_accounts", b'{"filter": {"limit": 1}, "code": 1}', 'code: "filter" must be the only'),
    ("query_accounts", b'{"code": 1, "filter": {"limit": 1}}', 'filter: "filter" must be the only'),
]


def test_a_bad_body_is_refused_with_its_cause(client):
    for operation, body, message in BAD_BODIES:
        assert refusal(client, operation, body).startswith(message), body


def test_numbers_come_as_strings_or_exact_integers_and_leave_in_one_form(client):
    id = str(new_id())
    event = {"id": id, "user_data_128": 2**53 - 1, "user_data_64": 5, "ledger": "07", "code": "8"}
    created = post(client, "create_accounts", json.dumps({"accounts": [event]})).json()
    timestamp = created["results"][0]["timestamp"]
    assert created == {
        "results": [{"outcome": "created", "status": "created", "timestamp": timestamp}]
    }

    stored = {
        "id": id,
        **dict.fromkeys(["debits_pending", "debits_posted"], "0"),
        **dict.fromkeys(["credits_pending", "credits_posted"], "0"),
        "user_data_128": "9007199254740991",
        "user_data_64": "5",
        "user_data_32": 0,
        "ledger": 7,
        "code": 8,
        "flags": [],
        "timestamp": timestamp,
    }
    assert post(client, "lookup_accounts", json.dumps({"ids": [id, 9]})).json() == {
        "results": [{"id": id, "found": True, "account": stored}, {"id": "9", "found": False}]
    }


def test_every_spelling_of_a_request_gets_the_same_answer(client):
    mark = new_id()
    opened = open_accounts(client, 1, user_data_128=mark)
    fields = {"user_data_128": str(mark), "limit": 5}
    plain = json.dumps(fields)
    expected = post(client, "query_accounts", plain).json()
    assert [int(each["id"]) for each in expected["results"]] == opened

    for body in [
        json.dumps({"filter": fields}),
        json.dumps(fields, indent="\t", sort_keys=True).replace("\n", "\r\n") + "\r\n",
        plain.replace("_", "\\u005F"),
        "\ufeff" + plain,
    ]:
        assert post(client, "query_accounts", body).json() == expected, body


def test_more_events_than_any_ledger_takes_are_refused_with_the_limit(client):
    body = b'{"transfers": [%s]}' % b",".join([b"{}"] * 8190)
    assert "limit is 8189" in refusal(client, "create_transfers", body, "batch_too_large")
    body = json.dumps({"ids": [1] * 16379, "allow_chunks": True})
    assert "16378 with allow_chunks" in refusal(client, "lookup_accounts", body, "batch_too_large")


def test_a_full_batch_goes_in_and_comes_out(client):
    mark = new_id()
    accounts = [account(user_data_128=mark) for _ in range(8189)]
    assert outcomes(client.create_accounts(accounts)) == ["created"] * 8189
    found = client.query_accounts(user_data_128=mark, limit=8189)
    assert [each["id"] for each in found] == [each["id"] for each in accounts]


@pytest.mark.unsanitized
def test_hostile_bodies_take_little_more_memory_than_their_size(start_lastro):
    server = start_lastro()
    size = 8 * MIB - 100
    before_kib = server.status("VmHWM")
    with HttpLedger(server) as client:
        for head, filler, code in [
            (b"", b"[", "invalid_request"),
            (b"", b" ", "invalid_request"),
            (b'{"transfers":', b"[", "invalid_request"),
            (b'{"transfers":[', b'{"id":', "invalid_request"),
            (b'{"transfers":[{"id":', b"9", "invalid_request"),
            (b'{"transfers":[{"id":"', b"0", "invalid_request"),
            (b'{"transfers":[{"flags":[', b'"linked",', "invalid_request"),
            (b'{"transfers":[', b"{},", "batch_too_large"),
        ]:
            body = head + filler * (size // len(filler))
            assert len(refusal(client, "create_transfers", body, code)) < 200
        assert open_accounts(client, 1)
    assert server.status("VmHWM") - before_kib < 4 * 8 * 1024


@pytest.mark.parametrize(
    ("option", "version"), [("--http1.1", "1.1"), ("--http2-prior-knowledge", "2")]
)
def test_curl_moves_money_with_no_content_type(server, option, version):
    def curl(operation, request):
        command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", option]
        command += ["-H", f"Authorization: Bearer {server.token}", "-w", "%{http_version}"]
        command += ["-d", json.dumps(request), f"{server.url}/v1/ledger/{operation}"]
        body, used = subprocess.check_output(command, text=True).splitlines()
        assert used == version
        return json.loads(body)["results"]

    pair = [str(new_id()), str(new_id())]
    created = curl("create_accounts", {"accounts": [account(id=id) for id in pair]})
    created += curl("create_transfers", {"transfers": [transfer(*pair, "10", id=str(new_id()))]})
    assert outcomes(created) == ["created"] * 3
    assert curl("lookup_accounts", {"ids": pair})[1]["account"]["credits_posted"] == "10"


def test_a_large_call_crosses_http2(embedded_server):
    with HttpLedger(embedded_server, http1=False, http2=True) as client:
        ids = open_accounts(client, 2000)
        assert [each["id"] for each in client.lookup_accounts(ids)] == ids
        assert post(client, "lookup_accounts", b"{}").http_version == "HTTP/2"
