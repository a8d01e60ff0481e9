"""A request runs once, however it is resent, and whatever restarts or heals meanwhile."""

import signal

import pytest

from harness import wire
from harness.process import wait_until
from harness.records import new_id
from harness.wire import ACCOUNT_EXISTS, CREATE_ACCOUNTS, CREATED, LOOKUP_ACCOUNTS


def accounts(count):
    return [wire.account(new_id()) for _ in range(count)]


def is_stored(client, account):
    return client.call(LOOKUP_ACCOUNTS, [account[:16]]).ids != [[]]


@pytest.mark.parametrize("count", [1, 200])
def test_a_resend_of_an_answered_request_gets_the_same_bytes(server, dial, count):
    client = dial(server)
    request = client.request(CREATE_ACCOUNTS, accounts(count))
    reply = client.exchange(request)
    assert reply.statuses == [[CREATED] * count]
    assert client.exchange(request) == reply
    client.reconnect()
    assert client.exchange(request) == reply


@pytest.mark.threaded
def test_a_running_request_runs_once_and_answers_on_the_newest_connection(
    upstream, start_pooler, dial
):
    pooler = start_pooler(WRITE_DEADLINE_MS=1, READ_DEADLINE_MS=1)
    small, large, absent = clients = [dial(pooler) for _ in range(3)]
    counts = {small: 1, large: 3000, absent: 1}
    requests = {each: each.request(CREATE_ACCOUNTS, accounts(counts[each])) for each in clients}
    with upstream.paused():
        for client in clients:
            client.send(requests[client] * 3)
            assert client.is_unanswered()
            client.reconnect()
        for client in small, large:
            client.send(requests[client])
            assert client.is_unanswered()
    for client in small, large:
        assert client.receive().statuses == [[CREATED] * counts[client]]
        assert client.is_unanswered()
    wait_until(lambda: pooler.metric("lastro_native_requests_pending") == 0, "the last answer")
    assert absent.exchange(requests[absent]).statuses == [[CREATED]]
    assert pooler.metric("lastro_native_resends_total", of="running") == 8
    assert pooler.metric("lastro_native_resends_total", of="answered") == 1


def test_stale_colliding_and_early_requests_are_ignored(upstream, start_pooler, dial):
    client = dial(start_pooler())
    first, second, stale, colliding, early = accounts(5)

    def numbered(number, account):
        return client.frame(
            CREATE_ACCOUNTS, wire.pack_batches(CREATE_ACCOUNTS, [[account]]), number
        )

    assert client.exchange(numbered(5, first)).statuses == [[CREATED]]
    client.send(client.registration() + numbered(4, stale) + numbered(5, colliding))
    assert client.is_unanswered()
    with upstream.paused():
        client.send(numbered(6, second) + numbered(7, early))
        assert client.is_unanswered()
    assert client.receive().statuses == [[CREATED]]
    client.number = 7
    assert not any(is_stored(client, account) for account in (stale, colliding, early))


def test_a_write_whose_reply_was_dropped_evicts_rather_than_runs_again(start_lastro, dial):
    server = start_lastro(native=True, NATIVE_REPLY_CACHE_MIB=2)
    writer, reader = dial(server), dial(server)
    stored = accounts(8189)
    write = writer.request(CREATE_ACCOUNTS, stored)
    assert writer.exchange(write).statuses == [[CREATED] * 8189]
    ids = [account[:16] for account in stored]
    read = reader.request(LOOKUP_ACCOUNTS, ids)
    found = reader.exchange(read).body
    for _ in range(8):
        dial(server).call(CREATE_ACCOUNTS, stored)
    dial(server).call(LOOKUP_ACCOUNTS, ids)
    assert 2**20 < server.metric("lastro_native_cached_reply_bytes") <= 2 * 2**20

    assert reader.exchange(read).body == found
    writer.reconnect()
    assert writer.exchange(write).eviction_reason == wire.NO_SESSION
    assert server.metric("lastro_native_evictions_total", reason="reply_dropped") == 1


def test_a_write_replayed_across_a_crash_answers_exists(start_lastro, dial):
    server = start_lastro(native=True)
    client = dial(server)
    request = client.request(CREATE_ACCOUNTS, accounts(2))
    timestamps = [result[:8] for result in client.exchange(request).batches[0]]
    server.kill()
    server.start()
    client.reconnect()
    assert client.is_unanswered()
    replay = client.exchange(request)
    assert replay.statuses == [[ACCOUNT_EXISTS] * 2]
    assert [result[:8] for result in replay.batches[0]] == timestamps


def test_a_client_that_comes_before_the_ledger_has_answered_is_held(upstream, start_pooler):
    pooler = start_pooler()
    pooler.kill()
    with upstream.paused():
        pooler.spawn()
        wait_until(lambda: pooler.probe("/readyz")[0] == 503, "the listeners")
        client = wire.WireClient(pooler.native_address)
        client.send(client.request(CREATE_ACCOUNTS, accounts(100)))
        wait_until(lambda: pooler.metric("lastro_connections", listener="native"), "the client")
    with client:
        assert client.receive().statuses == [[CREATED] * 100]


@pytest.mark.threaded
def test_a_write_replayed_across_a_heal_answers_exists(relay, start_pooler, dial):
    client = dial(start_pooler(**relay.settings))
    relay.lose_next = CREATE_ACCOUNTS
    assert client.call(CREATE_ACCOUNTS, accounts(2)).statuses == [[ACCOUNT_EXISTS] * 2]
    assert client.call(CREATE_ACCOUNTS, accounts(1)).statuses == [[CREATED]]


def test_a_restart_onto_a_smaller_limit_evicts_only_for_a_batch_above_it(relay, start_pooler, dial):
    pooler = start_pooler(**relay.settings)
    fitting, oversized = dial(pooler), dial(pooler)
    pooler.kill()
    relay.batch_max = 253
    pooler.start()
    fitting.reconnect()
    oversized.reconnect()
    reply = fitting.call(CREATE_ACCOUNTS, accounts(253), accounts(253))
    assert reply.statuses == [[CREATED] * 253] * 2
    [neighbour] = accounts(1)
    eviction = oversized.call(CREATE_ACCOUNTS, [neighbour], accounts(254))
    assert eviction.eviction_reason == wire.INVALID_BODY_SIZE
    assert not is_stored(fitting, neighbour)


def test_a_heal_onto_a_smaller_limit_evicts_the_client_whose_batch_no_longer_fits(
    relay, start_pooler, dial
):
    pooler = start_pooler(**relay.settings)
    client, other = dial(pooler), dial(pooler)
    relay.batch_max, relay.lose_next = 253, CREATE_ACCOUNTS
    assert client.call(CREATE_ACCOUNTS, accounts(254)).eviction_reason == wire.INVALID_BODY_SIZE
    assert other.call(CREATE_ACCOUNTS, accounts(1)).statuses == [[CREATED]]


def test_sigterm_answers_the_running_request_and_leaves_later_ones_for_a_resend(
    upstream, start_pooler, dial
):
    pooler = start_pooler()
    busy, idle = dial(pooler), dial(pooler)
    with upstream.paused():
        busy.send(busy.request(CREATE_ACCOUNTS, accounts(1)))
        assert busy.is_unanswered()
        pooler.signal(signal.SIGTERM)
        assert idle.receive() is None
    assert busy.receive().statuses == [[CREATED]]
    assert busy.receive() is None
    assert pooler.child.wait(timeout=30) == 0
    pooler.start()
    idle.reconnect()
    assert idle.call(CREATE_ACCOUNTS, accounts(1)).statuses == [[CREATED]]
