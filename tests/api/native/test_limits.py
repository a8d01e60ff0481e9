"""Many clients, an overloaded gateway and clients that never read, all in bounded memory."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from harness import wire
from harness.process import is_held_by_peer, raise_file_limit, wait_until
from harness.records import new_id
from harness.wire import CREATE_ACCOUNTS, CREATED, LOOKUP_ACCOUNTS, QUERY_ACCOUNTS

MIB = 2**20


def create_one_each(clients):
    for client in clients:
        client.send(client.request(CREATE_ACCOUNTS, [wire.account(new_id())]))
    assert [client.receive().statuses for client in clients] == [[[CREATED]]] * len(clients)


@pytest.mark.threaded
def test_2000_clients_share_two_sessions(upstream, start_pooler, dial):
    raise_file_limit()
    pooler = start_pooler()
    clients = [dial(pooler) for _ in range(2000)]
    create_one_each(clients)
    assert pooler.metric("lastro_native_clients") == 2000
    assert pooler.metric("lastro_native_evictions_total") == 0
    assert upstream.metric("lastro_native_clients_remembered") == 2


@pytest.mark.unsanitized
def test_an_idle_client_costs_a_few_kilobytes(start_lastro, dial):
    raise_file_limit()
    server = start_lastro(native=True)
    create_one_each([dial(server)])
    before_kib = server.status("RssAnon")
    for _ in range(2000):
        assert dial(server).call(LOOKUP_ACCOUNTS, [wire.u128(1)] * 500).ids == [[]]
    assert server.status("RssAnon") - before_kib < 2000 * 3


def test_requests_beyond_the_gateways_limit_wait_their_turn(upstream, start_pooler, dial):
    pooler = start_pooler(TB_GATEWAY_MAX_INFLIGHT=4)
    clients = [dial(pooler) for _ in range(40)]
    with upstream.paused():
        for index, client in enumerate(clients):
            batches = [[wire.account(new_id())] for _ in range(50 if index % 10 == 0 else 1)]
            client.send(client.request(CREATE_ACCOUNTS, *batches))
            assert client.is_unanswered()
        assert pooler.metric("lastro_native_requests_pending") == 40
        clients.pop().socket.close()
        wait_until(lambda: pooler.metric("lastro_native_requests_pending") == 39, "one to leave")
    replies = [client.receive() for client in clients]
    assert [reply.statuses for reply in replies] == [
        [[CREATED]] * (50 if index % 10 == 0 else 1) for index in range(39)
    ]
    timestamps = [[int.from_bytes(r[:8], "little") for [r] in reply.batches] for reply in replies]
    firsts = [each[0] for each in timestamps]
    assert all(each == sorted(each) for each in timestamps)
    assert max(firsts) < timestamps[0][-1], "a long request kept the others waiting"


def test_large_requests_wait_in_bounded_memory_while_the_ledger_is_silent(
    upstream, start_pooler, dial
):
    pooler = start_pooler(TB_GATEWAY_MAX_INFLIGHT_MIB=8)
    clients = [dial(pooler) for _ in range(20)]
    body = wire.pack_batches(CREATE_ACCOUNTS, [[wire.account(0)] * 8189])
    with ThreadPoolExecutor(len(clients)) as pool:
        with upstream.paused():
            replies = [pool.submit(c.exchange, c.frame(CREATE_ACCOUNTS, body)) for c in clients]
            wait_until(lambda: pooler.metric("lastro_native_requests_pending") == 4, "four to fit")
            assert dial(pooler).is_unanswered()
            assert pooler.metric("lastro_native_buffered_bytes", **{"for": "requests"}) == 4 * MIB
        assert [len(reply.result().body) for reply in replies] == [8190 * 16] * 20
    wait_until(lambda: pooler.metric("lastro_native_buffered_bytes") == 0, "memory to be released")


def flood(client, frames):
    """Sends until the server closes the connection."""
    with pytest.raises(ConnectionError):
        for _ in range(200):
            client.send(frames)


def test_clients_that_never_read_hold_little_and_are_closed(start_lastro, dial):
    server = start_lastro(native=True, REQUEST_TIMEOUT_MS=1000)
    honest, pinger, resender = (dial(server) for _ in range(3))
    account = wire.account(new_id())
    honest.call(CREATE_ACCOUNTS, [account])
    request = resender.request(LOOKUP_ACCOUNTS, [account[:16]] * 8189)
    assert len(resender.exchange(request).body) == MIB - 256
    with ThreadPoolExecutor(2) as pool:
        floods = [
            pool.submit(flood, pinger, pinger.ping() * 4096),
            pool.submit(flood, resender, request * 8),
        ]
        while wait(floods, timeout=0.05).not_done:
            assert server.metric("lastro_native_buffered_bytes") < 2 * MIB
            create_one_each([honest])
    for each in floods:
        each.result()
    wait_until(lambda: server.metric("lastro_native_clients") == 1, "both to be closed")
    assert server.metric("lastro_native_buffered_bytes") == 0


def test_a_closed_clients_unread_reply_does_not_stay_in_the_kernel(start_lastro, dial):
    server = start_lastro(native=True, REQUEST_TIMEOUT_MS=1000)
    deaf = dial(server)
    account = wire.account(new_id())
    deaf.call(CREATE_ACCOUNTS, [account])
    deaf.send(deaf.request(LOOKUP_ACCOUNTS, [account[:16]] * 8189))
    assert deaf.socket.recv(1)
    deaf.send(deaf.ping()[:100])
    wait_until(lambda: not is_held_by_peer(deaf.socket), "the server's socket to go")


def send_scans(pooler, dial):
    """More queries than there is memory for the replies of, so that some wait."""
    scanners = [dial(pooler) for _ in range(6)]
    for scanner in scanners:
        scanner.send(scanner.request(QUERY_ACCOUNTS, [wire.query_filter(8189)]))
        assert scanner.is_unanswered()
    assert 0 < pooler.metric("tbgw_inflight") < len(scanners)
    return scanners


def test_writes_and_small_lookups_do_not_wait_behind_scans(upstream, start_pooler, dial):
    pooler = start_pooler(TB_GATEWAY_MAX_INFLIGHT_MIB=8)
    writer, reader = dial(pooler), dial(pooler)
    with upstream.paused():
        scanners = send_scans(pooler, dial)
        scans_taken = pooler.metric("tbgw_inflight")
        writer.send(writer.request(CREATE_ACCOUNTS, [wire.account(new_id()) for _ in range(500)]))
        reader.send(reader.request(LOOKUP_ACCOUNTS, [wire.u128(1)] * 500))
        wait_until(lambda: pooler.metric("tbgw_inflight") == scans_taken + 2, "both to be taken")
    assert writer.receive().statuses == [[CREATED] * 500]
    assert reader.receive().ids == [[]]
    assert all(scanner.receive().command == wire.REPLY for scanner in scanners)
    wait_until(lambda: pooler.metric("lastro_native_buffered_bytes") == 0, "memory to be released")


def test_a_kept_reply_is_sent_again_while_others_wait_for_memory(upstream, start_pooler, dial):
    pooler = start_pooler(TB_GATEWAY_MAX_INFLIGHT_MIB=8)
    client = dial(pooler)
    client.call(CREATE_ACCOUNTS, [wire.account(new_id()) for _ in range(500)])
    request = client.request(QUERY_ACCOUNTS, [wire.query_filter(500)])
    reply = client.exchange(request)
    assert len(reply.ids[0]) == 500
    with upstream.paused():
        send_scans(pooler, dial)
        client.reconnect()
        assert client.exchange(request + client.ping()) == reply
