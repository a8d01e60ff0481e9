"""Frames that official clients never send, or not on demand."""

import struct

import pytest

from harness import wire
from harness.process import SHORT_MS, wait_until
from harness.records import new_id
from harness.wire import CREATE_ACCOUNTS, CREATED, LOOKUP_ACCOUNTS, QUERY_ACCOUNTS, WireClient


def create_account(client):
    return client.call(CREATE_ACCOUNTS, [wire.account(new_id())]).statuses == [[CREATED]]


def transcript(address, first_id):
    """What a set of awkward multi-batch requests get, less what differs from run to run."""
    ids = range(first_id, first_id + 6)
    a, b, c, d, e, missing = ids
    with WireClient(address) as client:
        client.register()
        parent = client.exchange(client.registration()).data[160:176]

        def call(operation, *batches):
            nonlocal parent
            request = wire.seal(wire.patched(client.request(operation, *batches), 128, parent))
            reply = client.exchange(request)
            assert reply.data[128:144] == request[:16]
            parent = reply.data[160:176]
            return reply

        created = call(
            CREATE_ACCOUNTS,
            [wire.account(a), wire.account(b, wire.LINKED)],
            [],
            [wire.account(c), wire.account(a)],
            [wire.account(d, wire.LINKED), wire.account(e), wire.account(0)],
        )
        found = call(LOOKUP_ACCOUNTS, [*map(wire.u128, [missing, c, b, a, c])], [], [wire.u128(e)])
        nothing = call(QUERY_ACCOUNTS, [wire.query_filter(0)], [wire.query_filter(5, code=60001)])
        empty = call(CREATE_ACCOUNTS, [])
    offsets = [[id - first_id for id in batch] for batch in found.ids]
    return created.statuses, offsets, found.body[-128:], nothing.body, empty.body


@pytest.mark.threaded
def test_batches_stay_apart_and_get_the_ledgers_own_answers(server):
    statuses, found, *_ = transcript(server.native_address, new_id() << 3)
    id_must_not_be_zero = 6
    assert statuses == [
        [CREATED, wire.CHAIN_OPEN],
        [],
        [CREATED, wire.ACCOUNT_EXISTS],
        [CREATED, CREATED, id_must_not_be_zero],
    ]
    assert found == [[2, 0, 2], [], [4]]


def test_replies_are_those_of_a_real_replica(shared_cluster, embedded_server):
    theirs = transcript(shared_cluster.addresses, new_id() << 3)
    assert transcript(embedded_server.native_address, new_id() << 3) == theirs


def test_the_limit_advertised_is_the_back_ends(shared_cluster, tigerbeetle_server, embedded_server):
    limits = []
    for server in tigerbeetle_server, embedded_server:
        with WireClient(server.native_address) as client:
            limits.append(client.register())
    assert limits == [(shared_cluster.batch_max + 1) * 128, 2**20 - 256]


def test_a_request_of_thousands_of_batches_runs_in_order(embedded_server, dial):
    ids = [new_id() for _ in range(4000)]
    reply = dial(embedded_server).call(CREATE_ACCOUNTS, *([wire.account(id)] for id in ids * 2))
    assert reply.statuses == [[CREATED]] * 4000 + [[wire.ACCOUNT_EXISTS]] * 4000


def test_pings_and_noops_are_answered(embedded_server, dial):
    client = dial(embedded_server)
    pong = client.exchange(client.ping(sent_ns=77))
    assert (pong.command, *struct.unpack_from("<Q", pong.data, 128)) == (wire.PONG, 77)
    reply = client.exchange(client.frame(wire.NOOP, b""))
    assert (reply.command, reply.body) == (wire.REPLY, b"")


def test_frames_may_be_split_and_joined_anywhere(embedded_server, dial):
    client, other = dial(embedded_server), dial(embedded_server)
    stream = client.ping() + client.request(CREATE_ACCOUNTS, [wire.account(new_id())])
    for offset in range(0, len(stream), 37):
        client.send(stream[offset : offset + 37])
        assert other.is_unanswered()  # Gives the server a turn.
    assert client.receive().command == wire.PONG
    assert client.receive().statuses == [[CREATED]]
    client.send(client.ping() * 1000)
    assert [client.receive().command for _ in range(1000)] == [wire.PONG] * 1000


def resealed(offset, data):
    return lambda frame: wire.seal(wire.patched(frame, offset, data))


BAD_FRAMES = {
    "http": lambda frame: b"GET / HTTP/1.1\r\n" * 20,
    "header_checksum": lambda frame: wire.patched(frame, 200, b"\x01"),
    "body_checksum": lambda frame: wire.patched(frame, 300, b"\x01"),
    "oversized": resealed(96, struct.pack("<I", 2**20 + 1)),
    "undersized": resealed(96, struct.pack("<I", 255)),
    "protocol": resealed(112, b"\x01"),
    "replica_command": resealed(114, b"\x06"),
    "no_client": resealed(160, bytes(16)),
    "second_client": resealed(160, wire.u128(5)),
    "no_session": resealed(176, bytes(8)),
    "own_timestamp": resealed(184, b"\x01"),
}


@pytest.mark.parametrize("spoil", BAD_FRAMES.values(), ids=BAD_FRAMES)
def test_a_bad_frame_closes_its_connection_alone(embedded_server, dial, spoil):
    client, other = dial(embedded_server), dial(embedded_server)
    before = embedded_server.metric("lastro_native_cutoffs_total", reason="bad_frame")
    id = new_id()
    assert client.exchange(spoil(client.request(CREATE_ACCOUNTS, [wire.account(id)]))) is None
    assert other.call(LOOKUP_ACCOUNTS, [wire.u128(id)]).ids == [[]]
    assert embedded_server.metric("lastro_native_cutoffs_total", reason="bad_frame") == before + 1


def test_a_truncated_request_applies_nothing_and_can_be_resent(embedded_server, dial):
    client = dial(embedded_server)
    request = client.request(CREATE_ACCOUNTS, [wire.account(new_id()) for _ in range(100)])
    client.send(request[:-1])
    client.reconnect()
    assert client.exchange(request).statuses == [[CREATED] * 100]


ONE_ACCOUNT = wire.pack_batches(CREATE_ACCOUNTS, [[wire.account(1)]])
BAD_REQUESTS = {
    "old_operation": (138, ONE_ACCOUNT, wire.INVALID_OPERATION),
    "change_events": (wire.GET_CHANGE_EVENTS, bytes(64), wire.INVALID_OPERATION),
    "no_body": (CREATE_ACCOUNTS, b"", wire.INVALID_BODY),
    "no_trailer": (CREATE_ACCOUNTS, wire.account(1), wire.INVALID_BODY),
    "padding": (CREATE_ACCOUNTS, wire.patched(ONE_ACCOUNT, 130, b"\0"), wire.INVALID_BODY),
    "count": (CREATE_ACCOUNTS, wire.patched(ONE_ACCOUNT, 252, b"\2"), wire.INVALID_BODY),
    "no_filter": (QUERY_ACCOUNTS, wire.pack_batches(QUERY_ACCOUNTS, [[]]), wire.INVALID_BODY),
    **{
        name: (QUERY_ACCOUNTS, wire.pack_batches(QUERY_ACCOUNTS, batches), wire.INVALID_BODY)
        for name, batches in {
            "two_filters": [[wire.query_filter(1)] * 2],
            "limit": [[wire.query_filter(2**25)]],
            "limits_together": [[wire.query_filter(4095)]] * 2,
        }.items()
    },
}


@pytest.mark.parametrize(("operation", "body", "reason"), BAD_REQUESTS.values(), ids=BAD_REQUESTS)
def test_an_invalid_request_evicts_its_client(embedded_server, dial, operation, body, reason):
    client = dial(embedded_server)
    eviction = client.exchange(client.frame(operation, body))
    assert eviction.eviction_reason == reason
    assert eviction.data[128:144] == wire.u128(client.id)
    assert client.receive() is None


@pytest.mark.parametrize(
    ("release", "reason", "name"),
    [
        ((0, 16, 78), wire.TOO_LOW, "release_too_low"),
        ((0, 17, 10), wire.TOO_HIGH, "release_too_high"),
        ((1, 0, 0), wire.TOO_HIGH, "release_too_high"),
    ],
)
def test_an_untested_release_is_evicted_and_logged(embedded_server, release, reason, name):
    with WireClient(embedded_server.native_address, release=release) as client:
        assert client.exchange(client.registration()).eviction_reason == reason
    lines = embedded_server.logged("native_client_evicted")
    [line] = [line for line in lines if line["client"] == str(client.id)]
    assert (line["reason"], line["release"]) == (name, ".".join(map(str, release)))


def test_a_session_from_a_real_cluster_is_adopted_and_can_be_evicted(embedded_server):
    with WireClient(embedded_server.native_address, view=9) as client:
        client.session, client.number = 123456, 41
        assert create_account(client)
        eviction = client.exchange(client.frame(200, b""))
        assert struct.unpack_from("<I", eviction.data, 104) == (9,)


def test_a_wrong_cluster_id_is_named_but_cannot_flood_the_log(start_lastro):
    server = start_lastro(native=True, TB_CLUSTER_ID=2**100)
    for _ in range(30):
        with WireClient(server.native_address, cluster=7) as client:
            assert client.exchange(client.registration()) is None
    lines = server.logged("native_connection_cut_off")
    assert len(lines) == 10
    assert f"cluster 7, and TB_CLUSTER_ID is {2**100}" in lines[0]["detail"]
    assert server.metric("lastro_native_cutoffs_total", reason="wrong_cluster_id") == 30
    with WireClient(server.native_address, cluster=2**100) as client:
        assert client.register() > 0


def test_slow_and_silent_connections_are_closed_but_their_clients_carry_on(start_lastro, dial):
    server = start_lastro(native=True, REQUEST_TIMEOUT_MS=500, IDLE_TIMEOUT_MS=SHORT_MS)
    silent, in_header, in_body = clients = [dial(server) for _ in range(3)]
    in_header.send(in_header.ping()[:100])
    in_body.send(in_body.request(CREATE_ACCOUNTS, [wire.account(1)] * 100)[:1000])
    assert [client.receive() for client in clients] == [None] * 3
    assert server.metric("lastro_native_cutoffs_total", reason="slow_frame") == 2
    silent.socket.close()
    wait_until(lambda: server.metric("lastro_native_clients") == 0, "the connections to go")
    assert server.metric("lastro_native_buffered_bytes") == 0
    silent.reconnect()
    assert create_account(silent)
