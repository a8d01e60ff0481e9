import json
import socket
import subprocess

import httpx
import pytest

from harness.lastro import TOKEN
from harness.raw_http import GRPC_LOOKUP, LOOKUP, Http1, http1_head, http1_request, lookup_body
from harness.records import U128_MAX, account, new_id

MIB = 2**20
BODY = lookup_body(7)
ANSWER = {"results": [{"id": "7", "found": False}]}
GOOD = http1_request(TOKEN, BODY)
CHUNKED = http1_head(TOKEN, "Transfer-Encoding: chunked")


@pytest.fixture
def wire(embedded_server):
    with Http1(embedded_server.http_address) as wire:
        yield wire


def test_pipelined_requests_are_run_and_answered_in_order(wire):
    ids = [new_id() for _ in range(300)]
    create = "POST /v1/ledger/create_accounts HTTP/1.1"
    requests = b""
    for each in ids:
        body = json.dumps({"accounts": [account(id=str(each))]}).encode()
        requests += http1_request(TOKEN, body, line=create) + http1_request(None, BODY)
        requests += http1_request(TOKEN, lookup_body(each))
    wire.send(requests)
    for each in ids:
        assert wire.reply().json["results"][0]["outcome"] == "created"
        assert wire.reply().refusal == (401, "unauthenticated")
        assert wire.reply().json["results"][0]["account"]["id"] == str(each)


def test_a_request_may_arrive_a_byte_at_a_time(wire):
    chunks = b"3;note=1\r\n%s\r\n%x\r\n%s\r\n" % (BODY[:3], len(BODY) - 3, BODY[3:])
    for request in (GOOD, CHUNKED + chunks + b"0\r\nRequest-Timeout-Ms: ignored\r\n\r\n", GOOD):
        for byte in request:
            wire.send(bytes([byte]))
        assert wire.reply().json == ANSWER


@pytest.mark.parametrize(
    "request_bytes",
    [
        http1_request(TOKEN, BODY, line=f"POST {LOOKUP}?trace=1 HTTP/1.1"),
        http1_request(TOKEN, BODY, line=f"POST http://gateway:80{LOOKUP} HTTP/1.1"),
        http1_request(None, BODY, "Empty:", f"AUTHORIZATION:bearer   {TOKEN} \t"),
        http1_request(TOKEN, BODY, "Connection: Upgrade", "Upgrade: websocket"),
        http1_request(TOKEN, BODY, "Connection: keep-alive", line=f"POST {LOOKUP} HTTP/1.0"),
        http1_request(TOKEN, BODY, "Request-Timeout-Ms: " + "9" * 30),
        b"\r\n" + GOOD,
    ],
    ids=["query", "whole-url", "spacing", "upgrade", "old", "long-timeout", "blank-line"],
)
def test_lawful_oddities_are_served_and_keep_the_connection(wire, request_bytes):
    assert wire.ask(request_bytes).json == ANSWER
    assert wire.ask(GOOD).json == ANSWER


@pytest.mark.parametrize(
    "request_bytes",
    [
        http1_request(TOKEN, BODY, "Connection: close"),
        http1_request(TOKEN, BODY, line=f"POST {LOOKUP} HTTP/1.0"),
    ],
    ids=["asked", "old"],
)
def test_nothing_is_served_after_a_last_request(wire, request_bytes):
    reply = wire.ask(request_bytes + GOOD)
    assert (reply.json, reply.headers["connection"], wire.rest()) == (ANSWER, "close", b"")


def test_half_close_after_whole_requests_still_gets_their_replies(wire):
    wire.send(GOOD * 3 + GOOD[:-1])
    wire.socket.shutdown(socket.SHUT_WR)
    assert [wire.reply().json for _ in range(3)] == [ANSWER] * 3
    assert (wire.reply().refusal, wire.rest()) == ((400, "malformed_request"), b"")


def test_continue_is_sent_only_for_a_request_that_is_let_in(wire):
    expecting = (f"Content-Length: {len(BODY)}", "Expect: 100-continue")
    assert wire.ask(http1_head(TOKEN, *expecting)).status == 100
    assert wire.ask(BODY).json == ANSWER
    assert wire.ask(http1_head("wrong", *expecting)).refusal == (401, "unauthenticated")
    assert wire.rest() == b""


def test_head_gives_the_length_without_the_body(wire):
    wire.send(http1_head(None, line="HEAD /openapi.json HTTP/1.1"))
    length = int(wire.reply(has_body=False).headers["content-length"])
    assert len(wire.ask(http1_head(None, line="GET /openapi.json HTTP/1.1")).body) == length > 0


def test_a_wrong_method_is_told_the_right_ones(wire):
    for line, allowed in ((f"GET {LOOKUP}", "POST"), ("PROPFIND /openapi.json", "GET, HEAD")):
        reply = wire.ask(http1_head(TOKEN, line=f"{line} HTTP/1.1"))
        assert (reply.refusal, reply.headers["allow"]) == ((405, "method_not_allowed"), allowed)


def test_an_unknown_path_is_quoted_as_text(wire):
    reply = wire.ask(http1_head(TOKEN, line='GET /a"\\b HTTP/1.1'))
    assert reply.refusal == (404, "unknown_route")
    assert reply.json["detail"].endswith('/a"\\b')


@pytest.mark.parametrize(
    ("header", "refusal"),
    [
        ("Request-Timeout-Ms: 1.5", (400, "invalid_timeout")),
        ("Request-Timeout-Ms: -1", (400, "invalid_timeout")),
        ("Request-Timeout-Ms:", (400, "invalid_timeout")),
        ("Request-Timeout-Ms: 0", (504, "deadline_exceeded")),
        ("Content-Encoding: gzip", (415, "unsupported_encoding")),
        (f"Authorization: Bearer {TOKEN}", (400, "malformed_request")),
        ("Padding: " + "x" * 17000, (431, "headers_too_large")),
    ],
    ids=lambda value: str(value)[:26],
)
def test_a_bad_header_is_refused(wire, header, refusal):
    assert wire.ask(http1_request(TOKEN, BODY, header)).refusal == refusal


def test_a_grpc_method_explains_that_it_needs_http2(embedded_server):
    with Http1(embedded_server.grpc_address) as wire:
        line = f"POST {GRPC_LOOKUP} HTTP/1.1"
        reply = wire.ask(http1_request(TOKEN, b"", "Content-Type: application/grpc", line=line))
    assert reply.refusal == (415, "unsupported_media_type")


AMBIGUOUS = {
    "length-and-chunks": http1_request(TOKEN, b"0\r\n\r\n", "Transfer-Encoding: chunked"),
    "two-lengths": http1_request(TOKEN, BODY, "Content-Length: 0"),
    "signed-length": http1_head(TOKEN, "Content-Length: +0"),
    "huge-length": http1_head(TOKEN, "Content-Length: " + "9" * 25),
    "space-before-colon": http1_head(TOKEN, "Content-Length : 0"),
    "space-in-name": http1_head(TOKEN, "Some Name: 0"),
    "other-coding": http1_head(TOKEN, "Transfer-Encoding: gzip, chunked") + b"0\r\n\r\n",
    "empty-coding": http1_head(TOKEN, "Transfer-Encoding:"),
    "old-chunks": CHUNKED.replace(b"HTTP/1.1", b"HTTP/1.0") + b"0\r\n\r\n",
    "folded": http1_head(TOKEN, "A: b", " Content-Length: 5"),
    "bare-lf": http1_head(TOKEN, "A: b\nContent-Length: 0"),
    "bare-cr": http1_head(TOKEN, "A:\rxContent-Length: 0"),
    "cr-ends-head": http1_head(TOKEN)[:-1] + b"X",
    "long-chunk": CHUNKED + b"%x\r\n%sXX0\r\n\r\n" % (len(BODY), BODY),
    "lf-in-extension": CHUNKED + b"%x;\nx\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY),
    "no-version": b"GET /openapi.json\r\n\r\n",
    "tls": b"\x16\x03\x01\x02\x00",
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_ambiguous_framing_ends_the_connection_and_smuggles_nothing(wire, name):
    assert wire.ask(AMBIGUOUS[name] + GOOD).refusal == (400, "malformed_request")
    assert wire.rest() == b""


def test_the_body_limit_is_exact_and_its_error_can_be_read_after_sending_it_all(wire):
    assert wire.ask(http1_request(TOKEN, BODY.ljust(8 * MIB))).json == ANSWER
    reply = wire.ask(http1_request(TOKEN, BODY.ljust(8 * MIB + 1)))
    assert reply.refusal == (413, "body_too_large")
    assert "8388608" in reply.json["detail"]


def test_a_chunked_body_is_refused_as_it_passes_the_limit(wire):
    chunk = b"100000\r\n" + b" " * MIB + b"\r\n"
    assert wire.ask(CHUNKED + chunk * 9).refusal == (413, "body_too_large")


@pytest.mark.parametrize(
    ("token", "refusal"), [(None, (401, "unauthenticated")), (TOKEN, (413, "body_too_large"))]
)
def test_a_refusal_does_not_wait_for_the_body(wire, token, refusal):
    assert wire.ask(http1_head(token, f"Content-Length: {2**40}")).refusal == refusal


def test_the_largest_batch_fits_as_indented_json(embedded_server):
    wide = ["id", "debit_account_id", "credit_account_id", "amount", "pending_id", "user_data_128"]
    transfer = dict.fromkeys(wide, str(U128_MAX))
    transfer |= dict.fromkeys(["user_data_64", "timestamp"], str(2**64 - 1))
    transfer |= dict.fromkeys(["user_data_32", "timeout", "ledger"], 2**32 - 1)
    transfer |= {"code": 65535, "flags": ["pending", "balancing_debit", "balancing_credit"]}
    response = httpx.post(
        f"{embedded_server.url}/v1/ledger/create_transfers",
        content=json.dumps({"transfers": [transfer] * 8189}, indent=4),
        headers={"Authorization": f"Bearer {TOKEN}"},
        trust_env=False,
        timeout=60,
    )
    assert len(response.json()["results"]) == 8189


@pytest.mark.parametrize(
    "version", ["--http1.0", "--http1.1", "--http2", "--http2-prior-knowledge"]
)
def test_curl_is_served_and_can_read_a_refusal(embedded_server, version):
    def curl(body):
        command = ["curl", "-sS", "--noproxy", "*", version, "--oauth2-bearer", TOKEN]
        command += ["--data-binary", "@-", embedded_server.url + LOOKUP]
        return json.loads(subprocess.run(command, input=body, capture_output=True).stdout)

    assert curl(BODY) == curl(BODY.ljust(2 * MIB)) == ANSWER
    assert curl(BODY.ljust(9 * MIB))["code"] == "body_too_large"
