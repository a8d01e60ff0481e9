"""HTTP/2's framing, held to RFC 9113."""

import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.grpc_client import decode_response, encode_request
from harness.lastro import TOKEN
from harness.raw_http import (
    ACK,
    CONTINUATION,
    DATA,
    END_HEADERS,
    END_STREAM,
    GOAWAY,
    GRPC_LOOKUP,
    HEADERS,
    PING,
    PREFACE,
    RST_STREAM,
    SETTINGS,
    WINDOW_MAX,
    WINDOW_UPDATE,
    Http2,
    frame,
    grpc_message,
)

PRIORITY, PUSH_PROMISE, EXTENSION = 2, 5, 0x42
PADDED, HAS_PRIORITY = 0x08, 0x20
HEADER_TABLE_SIZE, ENABLE_PUSH, INITIAL_WINDOW_SIZE, MAX_FRAME_SIZE = 1, 2, 4, 5
PROTOCOL_ERROR, FLOW_CONTROL_ERROR, STREAM_CLOSED, FRAME_SIZE_ERROR = 1, 3, 5, 6
COMPRESSION_ERROR, ENHANCE_YOUR_CALM = 9, 11

PSEUDO = [(":method", "POST"), (":scheme", "http"), (":path", GRPC_LOOKUP)]
REGULAR = [("content-type", "application/grpc"), ("authorization", f"Bearer {TOKEN}")]
CALL = PSEUDO + REGULAR


def lookup(count=1):
    return grpc_message(encode_request("lookup_accounts", {"ids": [7] * count}))


def found_nothing(reply, count=1):
    assert reply.headers["grpc-status"] == "0", reply
    results = decode_response("lookup_accounts", reply.body[5:])["results"]
    return results == [{"id": 7, "found": False}] * count


def setting(name, value):
    return frame(SETTINGS, 0, 0, struct.pack(">HI", name, value))


def window_update(stream, increment):
    return frame(WINDOW_UPDATE, 0, stream, struct.pack(">I", increment))


def next_stream(wire):
    wire.last_stream += 2
    return wire.last_stream


def send_fields(wire, stream, fields, flags=0):
    wire.output += frame(HEADERS, END_HEADERS | flags, stream, wire.encoder.encode(fields))


def expect_reset(wire, stream, error):
    """The stream alone is lost."""
    wire.read_until(lambda: wire.replies[stream].reset is not None)
    assert wire.replies[stream].reset == error
    assert found_nothing(wire.ask(GRPC_LOOKUP, lookup()))


def expect_held_at(wire, stream, size):
    wire.read_until(lambda: len(wire.replies[stream].body) >= size)
    wire.ping()
    wire.ping()  # What the first one's turn wrote has now come too.
    assert (len(wire.replies[stream].body), wire.replies[stream].ended) == (size, False)


@pytest.fixture
def wire(embedded_server):
    with Http2(embedded_server.grpc_address, TOKEN) as wire:
        yield wire


@pytest.mark.parametrize("padding", [0, 1, 255])
def test_padding_and_priority_are_not_part_of_a_call(wire, padding):
    def padded(payload):
        return bytes([padding]) + payload + bytes(padding)

    stream = next_stream(wire)
    block = bytes(5) + wire.encoder.encode([*CALL, ("content-length", str(len(lookup())))])
    wire.output += frame(HEADERS, END_HEADERS | PADDED | HAS_PRIORITY, stream, padded(block))
    wire.output += frame(DATA, PADDED, stream, padded(lookup()))
    wire.output += frame(DATA, PADDED | END_STREAM, stream, padded(b""))
    assert found_nothing(wire.reply(stream))


def test_a_header_block_may_be_cut_anywhere(wire):
    stream = next_stream(wire)
    wire.output += frame(HEADERS, 0, stream)
    for byte in wire.encoder.encode(CALL):
        wire.output += frame(CONTINUATION, 0, stream, bytes([byte]))
    wire.output += frame(CONTINUATION, END_HEADERS, stream)
    wire.data(stream, lookup())
    assert found_nothing(wire.reply(stream))


def test_trailers_end_a_request_and_do_not_act_as_headers(wire):
    stream = wire.start(GRPC_LOOKUP)
    wire.data(stream, lookup(), end=False)
    send_fields(wire, stream, [("grpc-timeout", "0m")], END_STREAM)
    assert found_nothing(wire.reply(stream))


@pytest.mark.parametrize(("fields", "flags"), [([("a", "b")], 0), (PSEUDO[:1], END_STREAM)])
def test_malformed_trailers_reset_their_stream(wire, fields, flags):
    stream = wire.start(GRPC_LOOKUP)
    wire.data(stream, lookup(), end=False)
    send_fields(wire, stream, fields, flags)
    expect_reset(wire, stream, PROTOCOL_ERROR)


MALFORMED = {
    "no-method": CALL[1:],
    "no-path": PSEUDO[:2] + REGULAR,
    "empty-path": [*PSEUDO[:2], (":path", ""), *REGULAR],
    "space-in-path": [*PSEUDO[:2], (":path", "/a b"), *REGULAR],
    "two-paths": [*PSEUDO, PSEUDO[2], *REGULAR],
    "late-pseudo-field": [*CALL, (":authority", "test")],
    "status": [(":status", "200"), *CALL],
    "upper-case": [*CALL, ("Name", "a")],
    "empty-name": [*CALL, ("", "a")],
    "line-break": [*CALL, ("name", "a\r\nb")],
    "nul": [*CALL, ("name", "a\0")],
    "outer-space": [*CALL, ("name", " a")],
    "connection": [*CALL, ("connection", "close")],
    "chunked": [*CALL, ("transfer-encoding", "chunked")],
    "te": [*CALL, ("te", "gzip")],
    "signed-length": [*CALL, ("content-length", f"+{len(lookup())}")],
    "two-lengths": CALL + [("content-length", str(len(lookup())))] * 2,
    "short-length": [*CALL, ("content-length", str(len(lookup()) - 1))],
    "long-length": [*CALL, ("content-length", str(len(lookup()) + 1))],
    "expanding": CALL + [("name", "x" * 3000)] * 100,
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_request_resets_its_stream(wire, name):
    stream = next_stream(wire)
    send_fields(wire, stream, MALFORMED[name])
    wire.data(stream, lookup())
    expect_reset(wire, stream, PROTOCOL_ERROR)
    assert wire.replies[stream].headers == {}


STREAM_FAULTS = {
    "data-after-the-end": (frame(DATA, 0, 1, b"x"), STREAM_CLOSED),
    "headers-after-the-end": (frame(HEADERS, END_HEADERS | END_STREAM, 1), STREAM_CLOSED),
    "empty-window-update": (window_update(1, 0), PROTOCOL_ERROR),
    "window-overflow": (window_update(1, WINDOW_MAX) * 2, FLOW_CONTROL_ERROR),
}


@pytest.mark.parametrize("name", STREAM_FAULTS)
def test_a_fault_on_a_stream_resets_only_that_stream(embedded_server, name):
    frames, error = STREAM_FAULTS[name]
    with Http2(embedded_server.grpc_address, TOKEN, window=0) as wire:
        stream = wire.request(GRPC_LOOKUP, lookup())
        wire.output += frames + setting(INITIAL_WINDOW_SIZE, 1000)
        expect_reset(wire, stream, error)


# Stream 1 is open, and stream 3 is not.
OPEN_BLOCK = frame(HEADERS, 0, 3)
CONNECTION_FAULTS = {
    "data-on-no-stream": (frame(DATA, 0, 0), PROTOCOL_ERROR),
    "data-on-an-idle-stream": (frame(DATA, 0, 3), PROTOCOL_ERROR),
    "too-much-padding": (frame(DATA, PADDED, 1, b"\x02x"), PROTOCOL_ERROR),
    "no-padding-length": (frame(DATA, PADDED, 1), PROTOCOL_ERROR),
    "long-frame": (frame(DATA, 0, 1, bytes(16385)), FRAME_SIZE_ERROR),
    "even-stream": (frame(HEADERS, END_HEADERS, 2), PROTOCOL_ERROR),
    "unknown-index": (frame(HEADERS, END_HEADERS, 3, b"\xff\x7f"), COMPRESSION_ERROR),
    "cut-field": (frame(HEADERS, END_HEADERS, 3, b"\x00\x05a"), COMPRESSION_ERROR),
    "long-field": (frame(HEADERS, 0, 3, b"\x00\x01a\x7f\x82\xff\x03"), COMPRESSION_ERROR),
    "stray-continuation": (frame(CONTINUATION, END_HEADERS, 1), PROTOCOL_ERROR),
    "other-continuation": (OPEN_BLOCK + frame(CONTINUATION, END_HEADERS, 1), PROTOCOL_ERROR),
    "interrupted-block": (OPEN_BLOCK + frame(EXTENSION, 0, 3), PROTOCOL_ERROR),
    "endless-block": (OPEN_BLOCK + frame(CONTINUATION, 0, 3) * 120000, ENHANCE_YOUR_CALM),
    "short-priority": (frame(PRIORITY, 0, 1, bytes(4)), FRAME_SIZE_ERROR),
    "short-reset": (frame(RST_STREAM, 0, 1, bytes(3)), FRAME_SIZE_ERROR),
    "reset-of-an-idle-stream": (frame(RST_STREAM, 0, 3, bytes(4)), PROTOCOL_ERROR),
    "cut-setting": (frame(SETTINGS, 0, 0, bytes(5)), FRAME_SIZE_ERROR),
    "settings-in-an-ack": (frame(SETTINGS, ACK, 0, bytes(6)), FRAME_SIZE_ERROR),
    "settings-on-a-stream": (frame(SETTINGS, 0, 1), PROTOCOL_ERROR),
    "push-setting": (setting(ENABLE_PUSH, 2), PROTOCOL_ERROR),
    "window-setting": (setting(INITIAL_WINDOW_SIZE, WINDOW_MAX + 1), FLOW_CONTROL_ERROR),
    "frame-setting": (setting(MAX_FRAME_SIZE, 16383), PROTOCOL_ERROR),
    "push": (frame(PUSH_PROMISE, END_HEADERS, 1, bytes(4)), PROTOCOL_ERROR),
    "short-ping": (frame(PING, 0, 0, bytes(7)), FRAME_SIZE_ERROR),
    "short-goaway": (frame(GOAWAY, 0, 0, bytes(7)), FRAME_SIZE_ERROR),
    "empty-window-update": (window_update(0, 0), PROTOCOL_ERROR),
    "window-overflow": (window_update(0, 1), FLOW_CONTROL_ERROR),
}


@pytest.mark.parametrize("name", CONNECTION_FAULTS)
def test_a_fault_in_the_connection_ends_it_with_the_right_code(wire, name):
    frames, error = CONNECTION_FAULTS[name]
    wire.start(GRPC_LOOKUP)
    wire.output += frames
    wire.read_to_end()
    assert [code for _, code in wire.goaways] == [error]


@pytest.mark.parametrize("opening", [PREFACE[:-1] + b"x", PREFACE + frame(PING, 0, 0, bytes(8))])
def test_a_connection_opens_with_the_preface_and_settings(wire, opening):
    wire.output[:] = opening
    wire.read_to_end()
    assert (wire.goaways, wire.pongs) == ([(0, PROTOCOL_ERROR)], 0)


@pytest.mark.parametrize("stream", [1, 3], ids=["skipped", "closed"])
def test_a_request_on_an_old_stream_id_is_not_left_waiting(wire, stream):
    next_stream(wire)
    assert found_nothing(wire.ask(GRPC_LOOKUP, lookup()))
    send_fields(wire, stream, CALL)
    wire.read_to_end()
    assert wire.goaways == [(3, PROTOCOL_ERROR)]


def test_what_is_unknown_or_has_crossed_a_reset_is_ignored(wire):
    stream = wire.start(GRPC_LOOKUP, {"Malformed": "a"})
    wire.data(stream, lookup(), end=False)
    send_fields(wire, stream, [("enters", "the table")], END_STREAM)
    wire.output += window_update(stream, 1) + frame(RST_STREAM, 0, stream, bytes(4))
    wire.output += frame(EXTENSION, 0xFF, 9, b"x") + frame(PRIORITY, 0, 9, bytes(5))
    wire.output += setting(0x4242, 1)
    assert found_nothing(wire.ask(GRPC_LOOKUP, lookup(), {"enters": "the table"}))


def test_replies_follow_the_size_of_the_callers_header_table(wire):
    for size in (4096, 0, 70, 4096):
        wire.output += setting(HEADER_TABLE_SIZE, size)
        wire.decoder.max_allowed_table_size = size
        for _ in range(2):
            for _ in range(3):
                reply = wire.ask(GRPC_LOOKUP, lookup())
                assert found_nothing(reply)
                assert reply.headers.keys() == {":status", "content-type", "grpc-status"}
                assert reply.headers["content-type"] == "application/grpc"
            # These add to the table, which moves its entries.
            assert wire.ask(f"/{wire.last_stream}", lookup()).refusal == (12, "unknown_route")
            assert wire.ask("/v1/nothing", b"").refusal == (404, "unknown_route")
        assert wire.decoder.header_table_size == size


def test_a_changed_initial_window_applies_to_open_streams_even_below_zero(embedded_server):
    with Http2(embedded_server.grpc_address, TOKEN, window=10) as wire:
        stream = wire.request(GRPC_LOOKUP, lookup(10))
        expect_held_at(wire, stream, 10)
        wire.output += setting(INITIAL_WINDOW_SIZE, 4) + window_update(stream, 6)
        expect_held_at(wire, stream, 10)
        wire.output += setting(INITIAL_WINDOW_SIZE, 7)
        expect_held_at(wire, stream, 13)
        wire.output += window_update(stream, 1000)
        assert found_nothing(wire.reply(stream), 10)


def test_a_reply_waits_for_the_connections_window(wire):
    wire.output[:] = PREFACE + setting(INITIAL_WINDOW_SIZE, WINDOW_MAX)
    stream = wire.request(GRPC_LOOKUP, lookup(7000))
    expect_held_at(wire, stream, 65535)
    wire.output += window_update(0, 1)
    expect_held_at(wire, stream, 65536)
    wire.output += window_update(0, 2**20)
    assert found_nothing(wire.reply(stream), 7000)


def test_a_streams_window_is_given_back_padding_included(wire):
    stream = wire.start(GRPC_LOOKUP)
    wire.output += frame(DATA, PADDED, stream, b"\xff" + bytes(255)) * 2**15
    wire.data(stream, lookup())
    assert found_nothing(wire.reply(stream))
    assert wire.replies[stream].window_granted == 2**23


@pytest.mark.unsanitized
def test_resets_that_a_caller_provokes_are_limited_like_its_own(wire):
    wire.ping()
    flood = b"".join(frame(HEADERS, END_HEADERS, 2 * each + 1) for each in range(400_000))
    with ThreadPoolExecutor() as pool:
        received = pool.submit(wire.rest)
        wire.send(flood)
        wire.socket.shutdown(socket.SHUT_WR)
    goaway = received.result()[-17:]
    assert goaway == frame(GOAWAY, 0, 0, goaway[9:13] + struct.pack(">I", ENHANCE_YOUR_CALM))
