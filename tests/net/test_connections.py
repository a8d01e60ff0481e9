"""Slow, silent, greedy and numerous callers, and the drain."""

import resource
import signal
import socket
import time
from contextlib import ExitStack, suppress
from select import select

import pytest

from harness.http_client import HttpLedger
from harness.lastro import TOKEN, run_lastro
from harness.process import SHORT_MS, free_port, is_held_by_peer, wait_until
from harness.raw_http import (
    HEADERS,
    LOOKUP,
    Http1,
    Http2,
    Wire,
    frame,
    grpc_message,
    http1_head,
    http1_request,
    lookup_body,
)
from harness.records import open_accounts

MIB = 2**20
BODY = lookup_body(7)
GOOD = http1_request(TOKEN, BODY)
WATCH = "/grpc.health.v1.Health/Watch"
NO_ERROR, REFUSED_STREAM, CANCEL = 0, 7, 8
PATIENT = {"REQUEST_TIMEOUT_MS": 600000}


def is_served(server, body=BODY):
    with suppress(ConnectionError, ValueError), Http1(server.http_address) as wire:
        return wire.ask(http1_request(TOKEN, body)).status == 200
    return False


def open_connections(server):
    return server.metric("lastro_connections", listener="http")


def call(server, data, **options):
    """A connection whose time starts with all of `data` there, however slow this process is."""
    with server.paused():
        wire = Http1(server.http_address, **options)
        wire.send(data)
    return wire


def large_lookup(server):
    """A small request whose reply is over 2 MiB."""
    body = b'{"accounts": [{"id": 1, "ledger": 1, "code": 1}]}'
    line = "POST /v1/ledger/create_accounts HTTP/1.1"
    with call(server, http1_request(TOKEN, body, line=line)) as wire:
        assert wire.reply().json["results"][0]["outcome"] == "created"
    return lookup_body(*[1] * 8189)


def test_slow_and_silent_callers_are_timed_out(start_lastro, stack):
    server = start_lastro(REQUEST_TIMEOUT_MS=1500)
    with server.paused():
        silent, in_head, in_body = (
            stack.enter_context(Http1(server.http_address)) for _ in range(3)
        )
        in_head.send(GOOD[:30])
        in_body.send(GOOD[:-1])
        in_stream = stack.enter_context(Http2(server.http_address, TOKEN))
        stream = in_stream.start(LOOKUP)
        in_stream.flush()
        in_block = stack.enter_context(Http2(server.http_address, TOKEN))
        in_block.output += frame(HEADERS, 0, 1, b"\x83")
        in_block.flush()

    assert in_stream.reply(stream).refusal == (408, "request_timeout")
    in_stream.read_until(lambda: in_stream.replies[stream].reset == NO_ERROR)
    assert in_stream.ask(LOOKUP, BODY).status == 200
    for wire in (in_head, in_body):
        assert (wire.reply().refusal, wire.rest()) == ((408, "request_timeout"), b"")
    assert silent.rest() == b""
    in_block.read_to_end()
    refused = server.metric(
        "lastro_requests_refused_total", listener="http", code="request_timeout"
    )
    assert refused == 3


def test_dripping_bytes_buys_no_time(start_lastro):
    server = start_lastro(REQUEST_TIMEOUT_MS=1500)
    with call(server, http1_head(TOKEN, "Content-Length: 100000")) as wire:

        def refused():
            wire.send(b" ")
            return server.metric("lastro_requests_refused_total", code="request_timeout")

        wait_until(refused, "the timeout")
        assert wire.reply().refusal == (408, "request_timeout")


def test_idle_connections_close_but_pings_and_watches_keep_them(start_lastro, stack):
    server = start_lastro(IDLE_TIMEOUT_MS=SHORT_MS)
    idle, pinging, watching = (stack.enter_context(Http2(server.grpc_address)) for _ in range(3))
    watch = watching.request(WATCH, grpc_message(b""))
    watching.read_until(lambda: watching.replies[watch].body)
    pinging.ping()
    idle.ping()
    old = stack.enter_context(Http1(server.http_address))
    assert old.ask(GOOD).status == 200

    def only_two_are_left():
        pinging.ping()
        return server.metric("lastro_connections", listener="grpc") == 2

    wait_until(only_two_are_left, "the idle connection to close")
    idle.read_to_end()
    assert (idle.goaways, old.rest()) == ([(0, NO_ERROR)], b"")
    for wire in (pinging, watching):
        wire.ping()
        assert wire.goaways == []


def test_callers_that_take_no_replies_are_cut_off(start_lastro, stack):
    server = start_lastro(REQUEST_TIMEOUT_MS=1500)
    body = large_lookup(server)
    with server.paused():
        deaf = stack.enter_context(Http1(server.http_address, receive_buffer=4096))
        deaf.send(http1_request(TOKEN, body) * 3)
        shut = stack.enter_context(Http2(server.http_address, TOKEN, window=0))
        stream = shut.request(LOOKUP, body)
        shut.flush()
    assert shut.reply(stream).reset == CANCEL
    wait_until(
        lambda: server.metric("lastro_connections_dropped_total", reason="not_reading") == 1,
        "the deaf connection to be dropped",
    )


def test_a_closed_callers_unread_reply_does_not_stay_in_the_kernel(start_lastro):
    server = start_lastro(REQUEST_TIMEOUT_MS=1000)
    request = http1_request(TOKEN, large_lookup(server), "Connection: close")
    with call(server, request, receive_buffer=4096) as deaf:
        assert deaf.input.readline() == b"HTTP/1.1 200 OK\r\n"
        wait_until(lambda: not is_held_by_peer(deaf.socket), "the server's socket to go")


@pytest.mark.unsanitized
def test_unread_replies_take_bounded_memory_and_starve_nobody(start_lastro):
    server = start_lastro(**PATIENT, READ_DEADLINE_MS=60000)
    body = large_lookup(server)
    before = server.status("VmRSS")
    with Http2(server.http_address, TOKEN, window=0) as wire:
        replies = [wire.replies[wire.request(LOOKUP, body)] for _ in range(100)]
        wire.read_until(lambda: all(reply.headers for reply in replies))
        refused = [reply for reply in replies if reply.status == 503]
        assert 70 < len(refused) < 100
        assert {reply.headers["retry-after"] for reply in refused} == {"1"}
        assert server.status("VmHWM") - before < 110 * 1024
        assert is_served(server, body)


def test_a_stranger_that_takes_no_errors_gets_resets_instead(embedded_server):
    with Http2(embedded_server.http_address, window=0) as wire:
        replies = [wire.replies[wire.request(LOOKUP, BODY)] for _ in range(2000)]
        wire.read_until(lambda: all(reply.headers or reply.reset for reply in replies))
    assert {reply.status for reply in replies[:256]} == {401}
    assert {reply.reset for reply in replies[512:]} == {REFUSED_STREAM}


def test_one_connection_cannot_hoard_partial_bodies(start_lastro):
    server = start_lastro(**PATIENT)
    with Http2(server.http_address, TOKEN) as wire:
        streams = [wire.start(LOOKUP) for _ in range(8)]
        for stream in streams:
            wire.data(stream, BODY.ljust(7 * MIB), end=False)
            wire.flush()
        assert [wire.reply(each).refusal for each in streams[6:]] == [(503, "overloaded")] * 2
        assert is_served(server, BODY.ljust(7 * MIB))
        wire.data(streams[0], b"")
        assert wire.reply(streams[0]).status == 200


def test_hoarders_give_way_when_memory_is_short(start_lastro, stack):
    server = start_lastro(**PATIENT)
    hoarders, refusals = [], set()

    def has_refused(refusal):
        """Each that was sent away is replaced, since a shortage is soon forgotten."""
        while len(hoarders) < 16:
            hoarders.append(stack.enter_context(Http1(server.http_address)))
            hoarders[-1].send(http1_request(TOKEN, bytes(8 * MIB))[:-1])
        for wire in [wire for wire in hoarders if select([wire.socket], [], [], 0)[0]]:
            hoarders.remove(wire)
            refusals.add(wire.reply().refusal)
        return refusal in refusals

    wait_until(lambda: has_refused((503, "overloaded")), "a hoarder to be refused")
    assert is_served(server)
    wait_until(lambda: has_refused((408, "request_timeout")), "a hoarder to be timed out")
    wait_until(lambda: is_served(server, BODY.ljust(8 * MIB)), "room for a large request")
    assert refusals == {(408, "request_timeout"), (503, "overloaded")}


@pytest.mark.unsanitized
def test_five_thousand_connections_cost_little(start_lastro):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < 6000:
        pytest.skip("needs a hard limit of 6,000 open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    server = start_lastro(**PATIENT, prefix=["prlimit", "--nofile=1024:"])
    before = server.status("VmRSS")
    with ExitStack() as stack:
        wires = [stack.enter_context(Http1(server.http_address)) for _ in range(5000)]
        for wire in wires:
            wire.send(GOOD)
        assert {wire.input.readline() for wire in wires} == {b"HTTP/1.1 200 OK\r\n"}
        assert open_connections(server) == 5000
        assert server.status("VmRSS") - before < 5000 * 4
    wait_until(lambda: open_connections(server) == 0, "the connections to close")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"MAX_CONNECTIONS": 20}, "max_connections"),
        ({"prefix": ["prlimit", "--nofile=128"]}, "open_files"),
    ],
)
def test_surplus_connections_are_closed_and_the_rest_carry_on(start_lastro, settings, reason):
    server = start_lastro(**PATIENT, **settings)
    with ExitStack() as stack:
        wires = [stack.enter_context(Http1(server.http_address)) for _ in range(150)]
        assert wires[-1].rest() == b""
        assert wires[0].ask(GOOD).status == 200
        dropped = server.metric("lastro_connections_dropped_total", reason=reason)
        assert dropped + open_connections(server) == 150
        assert len(server.logged("connections_refused")) == 1
    wait_until(lambda: is_served(server), "room for a new connection")


def test_a_drain_finishes_what_has_begun_and_sends_callers_away(start_lastro, stack):
    server = start_lastro(**PATIENT)
    idle, busy = (stack.enter_context(Http1(server.http_address)) for _ in range(2))
    assert idle.ask(GOOD).status == busy.ask(GOOD + GOOD[:-1]).status == 200
    silent = stack.enter_context(Wire(server.http_address))
    streams = stack.enter_context(Http2(server.http_address, TOKEN))
    stream = streams.start(LOOKUP)
    streams.ping()
    watching = stack.enter_context(Http2(server.grpc_address))
    watch = watching.request(WATCH, grpc_message(b""))
    watching.ping()

    server.signal(signal.SIGTERM)
    streams.read_until(lambda: len(streams.goaways) == 2)
    assert streams.goaways == [(2**31 - 1, NO_ERROR), (stream, NO_ERROR)]
    with pytest.raises(ConnectionRefusedError):
        Wire(server.http_address)
    assert watching.reply(watch).refusal == (14, "shutting_down")
    assert idle.rest() == silent.rest() == b""

    streams.data(stream, BODY)
    assert streams.reply(stream).refusal == (503, "shutting_down")
    reply = busy.ask(GOOD[-1:])
    assert (reply.refusal, reply.headers["connection"]) == ((503, "shutting_down"), "close")
    assert server.child.wait(timeout=30) == 0
    assert server.logged("stopped")[0]["drain"] == "complete"


def test_a_drain_writes_out_a_large_reply(start_lastro):
    server = start_lastro(**PATIENT)
    with Http1(server.http_address, receive_buffer=65536) as wire:
        wire.send(http1_request(TOKEN, large_lookup(server)))
        wire.input.peek()
        server.signal(signal.SIGTERM)
        wait_until(lambda: server.logged("draining"), "the drain")
        time.sleep(0.4)  # Longer than an idle connection is given.
        assert len(wire.reply().json["results"]) == 8189
    assert server.child.wait(timeout=30) == 0


def test_a_host_name_is_an_address(start_lastro):
    with HttpLedger(start_lastro(HTTP_ADDR=f"localhost:{free_port()}")) as ledger:
        assert len(open_accounts(ledger, 1)) == 1


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        others = {"GRPC_ADDR": "off", "METRICS_ADDR": "off"}
        result = run_lastro("gateway", "--data", tmp_path, HTTP_ADDR=address, **others)
    assert result.returncode != 0
    assert f"{address}: Address already in use" in result.stderr
