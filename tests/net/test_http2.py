import socket
import struct
import time
from urllib.parse import unquote

import grpc
import pytest

from harness.grpc_client import GrpcLedger, decode_response, encode_request
from harness.http_client import HttpLedger, Refused
from harness.lastro import TOKEN
from harness.process import wait_until
from harness.raw_http import (
    GRPC_LOOKUP,
    LOOKUP,
    RST_STREAM,
    WINDOW_UPDATE,
    Http2,
    frame,
    grpc_message,
    lookup_body,
)

MIB = 2**20
PAYLOAD = encode_request("lookup_accounts", {"ids": [7]})
MESSAGE = grpc_message(PAYLOAD)
ANSWER = {"results": [{"id": 7, "found": False}]}
REFLECTION = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
LIST_SERVICES = grpc_message(b"\x3a\x00")


def answer(reply):
    assert reply.headers["grpc-status"] == "0", reply
    assert reply.body == grpc_message(reply.body[5:])
    return decode_response("lookup_accounts", reply.body[5:])


@pytest.fixture
def wire(embedded_server):
    with Http2(embedded_server.grpc_address, TOKEN) as wire:
        yield wire


def test_a_call_may_arrive_a_byte_at_a_time(wire):
    stream = wire.start(GRPC_LOOKUP)
    for byte in MESSAGE:
        wire.data(stream, bytes([byte]), end=False)
    wire.data(stream, b"")
    for byte in wire.output:
        wire.send(bytes([byte]))
    wire.output.clear()
    assert answer(wire.reply(stream)) == ANSWER


def test_thousands_of_calls_share_one_connection_and_each_gets_its_own_answer(wire):
    streams = {each: wire.start(GRPC_LOOKUP) for each in range(1, 3001)}
    for each, stream in reversed(streams.items()):
        wire.data(stream, grpc_message(b"\x0a\x10" + each.to_bytes(16, "little")))
    for each, stream in streams.items():
        assert answer(wire.reply(stream))["results"][0]["id"] == each


REFUSED = {
    "no-message": (b"", {}, (3, "malformed_request")),
    "cut-message": (MESSAGE[:-1], {}, (3, "malformed_request")),
    "two-messages": (MESSAGE * 2, {}, (3, "malformed_request")),
    "json": (lookup_body(7), {}, (3, "malformed_request")),
    "compressed": (grpc_message(PAYLOAD, 1), {}, (12, "unsupported_encoding")),
    "huge": (struct.pack(">BI", 0, 2**32 - 1), {}, (8, "body_too_large")),
    "no-unit": (MESSAGE, {"grpc-timeout": "100"}, (3, "invalid_timeout")),
    "no-digits": (MESSAGE, {"grpc-timeout": "S"}, (3, "invalid_timeout")),
    "no-time": (MESSAGE, {"grpc-timeout": "0m"}, (4, "deadline_exceeded")),
    "wrong-token": (MESSAGE, {"authorization": "Bearer x"}, (16, "unauthenticated")),
    "long-headers": (MESSAGE, {"padding": "x" * 40000}, (8, "headers_too_large")),
    "wrong-type": (MESSAGE, {"content-type": "text/plain"}, (415, "unsupported_media_type")),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_call_is_refused_and_leaves_its_neighbours_alone(wire, name):
    body, headers, refusal = REFUSED[name]
    neighbour = wire.start(GRPC_LOOKUP, {"grpc-timeout": "99999999H"})
    assert wire.ask(GRPC_LOOKUP, body, headers).refusal == refusal
    wire.data(neighbour, MESSAGE)
    assert answer(wire.reply(neighbour)) == ANSWER


def test_time_spent_arriving_counts_against_the_timeout(wire):
    stream = wire.start(GRPC_LOOKUP, {"grpc-timeout": "1m"})
    wire.ping()
    time.sleep(0.02)
    wire.data(stream, MESSAGE)
    assert wire.reply(stream).refusal == (4, "deadline_exceeded")


def test_grpc_message_is_percent_encoded(wire):
    reply = wire.ask("/a%b/ção", MESSAGE)
    assert reply.refusal == (12, "unknown_route")
    assert reply.headers["grpc-message"].isascii()
    assert unquote(reply.headers["grpc-message"]).endswith("/a%b/ção")


def test_a_real_client_is_told_that_compression_is_not_supported(embedded_server):
    options = [("grpc.default_compression_algorithm", grpc.Compression.Gzip)]
    with GrpcLedger(embedded_server, options=options) as ledger, pytest.raises(Refused) as refused:
        ledger.lookup_accounts([7] * 1000)
    assert (refused.value.code, refused.value.not_sent) == ("unsupported_encoding", True)


def test_a_real_client_can_read_the_refusal_of_a_huge_message(embedded_server):
    with GrpcLedger(embedded_server) as ledger:
        with pytest.raises(Refused, match=r"body_too_large.*8388608"):
            ledger.call("lookup_accounts", bytes(8 * MIB + 1))
        assert ledger.lookup_accounts([7]) == [None]


def test_json_over_http2_survives_a_refused_upload(embedded_server):
    with HttpLedger(embedded_server, http1=False, http2=True) as ledger:
        assert ledger.http.post(LOOKUP, content=bytes(9 * MIB)).json()["code"] == "body_too_large"
        assert ledger.lookup_accounts([7] * 7999) == [None] * 7999
        head = ledger.http.head("/openapi.json")
        assert (head.http_version, head.content) == ("HTTP/2", b"")
        assert int(head.headers["content-length"]) == len(ledger.http.get("/openapi.json").content)


def test_a_reply_waits_for_flow_control_without_holding_up_others(embedded_server):
    with Http2(embedded_server.grpc_address, TOKEN, window=0) as wire:
        first, second = (wire.request(GRPC_LOOKUP, MESSAGE) for _ in range(2))
        for stream in (second, first):
            assert not wire.replies[stream].body
            wire.output += frame(WINDOW_UPDATE, 0, stream, struct.pack(">I", 1000))
            assert answer(wire.reply(stream)) == ANSWER


def test_a_stream_takes_messages_however_they_are_cut(wire):
    one = wire.ask(REFLECTION, LIST_SERVICES).body
    stream = wire.start(REFLECTION)
    wire.data(stream, LIST_SERVICES * 2 + LIST_SERVICES[:3], end=False)
    wire.read_until(lambda: wire.replies[stream].body == one * 2)
    wire.data(stream, LIST_SERVICES[3:] + LIST_SERVICES[:6])
    reply = wire.reply(stream)
    assert (reply.body, reply.refusal) == (one * 3, (3, "malformed_request"))
    assert b"lastro.ledger.v1.Ledger" in one


def test_rapid_reset_leaves_nothing_behind(start_lastro):
    server = start_lastro()
    with Http2(server.grpc_address, TOKEN) as wire:
        for _ in range(5000):
            wire.output += frame(RST_STREAM, 0, wire.request(GRPC_LOOKUP, MESSAGE), b"\0\0\0\x08")
        assert answer(wire.ask(GRPC_LOOKUP, MESSAGE)) == ANSWER
        assert wire.goaways == []
        wait_until(lambda: server.metric("tbgw_inflight") == 0, "the calls to be forgotten")


def test_half_close_still_gets_the_replies(wire):
    stream = wire.request(GRPC_LOOKUP, MESSAGE)
    wire.flush()
    wire.socket.shutdown(socket.SHUT_WR)
    wire.read_to_end()
    assert answer(wire.replies[stream]) == ANSWER
