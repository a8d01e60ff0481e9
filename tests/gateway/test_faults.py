"""The gateway's answers stay true, and it stays alive, when its ledger goes silent or away."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.grpc_client import GrpcLedger, encode_request
from harness.http_client import HttpLedger, Refused
from harness.process import SHORT_MS, wait_until
from harness.raw_http import GRPC_LOOKUP, Http1, Http2, grpc_message, http1_request, lookup_body
from harness.records import chain, new_id, open_accounts, outcomes, transfer
from harness.wire import u128

pytestmark = pytest.mark.threaded


def refusal(call, *arguments, **options):
    with pytest.raises(Refused) as caught:
        call(*arguments, **options)
    return caught.value


def send_held(proxied, pool, call, *arguments, **options):
    """Starts a call and returns its future once the gateway has sent it."""
    sent = proxied.server.metric("tbgw_batch_size_estimate_count")
    future = pool.submit(call, *arguments, **options)
    wait_until(lambda: proxied.server.metric("tbgw_batch_size_estimate_count") > sent, "the send")
    return future


@pytest.fixture
def pool(stack):
    return stack.enter_context(ThreadPoolExecutor(40))


def test_a_sent_write_is_unknown_and_a_queued_one_is_not_sent(start_proxied, connect, pool):
    proxied = start_proxied(WRITE_DEADLINE_MS=SHORT_MS)
    with connect(proxied.server) as ledger:
        debit, credit = open_accounts(ledger, 2)
        sent, queued = (
            chain(transfer(debit, credit), transfer(debit, credit)),
            transfer(debit, credit),
        )
        with proxied.proxy.holding("replies", once_sent=u128(sent[0]["id"])):
            first = send_held(proxied, pool, ledger.create_transfers, sent)
            expired = refusal(ledger.create_transfers, [queued])
            assert outcomes(first.result()) == ["unknown"] * 2
        assert (expired.code, expired.not_sent) == ("deadline_exceeded", True)
        assert proxied.server.metric("tbgw_unknown_total") == 1

        # The late reply is harmless, and sending the same events again settles the question.
        assert outcomes(ledger.create_transfers(sent)) == ["exists"] * 2
        assert ledger.lookup_transfers([queued["id"]]) == [None]


def test_a_callers_shorter_timeout_is_the_deadline(start_proxied):
    """On raw connections, since a gRPC library would race the answer with its own timer, and an
    HTTP library sends the body later than the head, from which the time counts."""
    proxied = start_proxied(WRITE_DEADLINE_MS=600_000, READ_DEADLINE_MS=600_000)
    server = proxied.server
    message = grpc_message(encode_request("lookup_accounts", {"ids": [1]}))
    request = http1_request(server.token, lookup_body(1), "Request-Timeout-Ms: 500")
    with Http2(server.grpc_address, server.token) as wire, HttpLedger(server) as ledger:
        with proxied.proxy.holding():
            stream = wire.start(GRPC_LOOKUP, {"grpc-timeout": "1S"})
            wire.data(stream, message)
            assert wire.reply(stream).refusal == (14, "unavailable")
            with Http1(server.http_address) as old:
                assert old.ask(request).json["code"] == "unavailable"
        assert ledger.lookup_accounts([1]) == [None]


def test_timeouts_are_never_not_found_and_open_the_breaker_until_a_reply(start_proxied, connect):
    proxied = start_proxied(READ_DEADLINE_MS=300, WRITE_DEADLINE_MS=300)
    server = proxied.server
    with connect(server) as ledger:
        with proxied.proxy.holding():
            codes = [refusal(ledger.lookup_accounts, [1]).code for _ in range(6)]
            assert codes == ["unavailable"] * 5 + ["breaker_open"]
            assert refusal(ledger.create_transfers, [transfer(1, 2)]).not_sent
            assert server.metric("tbgw_breaker_state", lane="interactive") == 2
            assert server.metric("tbgw_breaker_state", lane="bulk") == 0
            assert (server.ready, server.probe("/healthz")[0]) == (False, 200)
        wait_until(lambda: server.ready, "the breaker to close")
    assert server.metric("tbgw_client_recreations_total") == 0


@pytest.mark.unsanitized
def test_readiness_follows_the_ledger_with_no_traffic(start_proxied):
    proxied = start_proxied()
    with proxied.proxy.holding():
        wait_until(lambda: proxied.server.probe("/readyz")[0] == 503, "readiness to fail")
    wait_until(lambda: proxied.server.ready, "readiness to return")


def test_past_the_limit_calls_are_refused_at_once_and_others_still_get_in(
    start_proxied, pool, stack
):
    proxied = start_proxied(TB_GATEWAY_MAX_INFLIGHT=8)
    greedy = stack.enter_context(GrpcLedger(proxied.server))
    other = stack.enter_context(HttpLedger(proxied.server))
    debit, credit = open_accounts(other, 2)

    def start(ledger, count):
        expected = proxied.server.metric("tbgw_inflight") + count
        events = [[transfer(debit, credit)] for _ in range(count)]
        calls = [pool.submit(ledger.create_transfers, each) for each in events]
        wait_until(lambda: proxied.server.metric("tbgw_inflight") == expected, "the calls")
        return calls

    with proxied.proxy.holding():
        calls = start(greedy, 6)
        over_its_share = refusal(greedy.create_transfers, [transfer(debit, credit)])
        calls += start(other, 2)
        over_the_limit = refusal(other.create_transfers, [transfer(debit, credit)])
    assert over_its_share.status.name == "RESOURCE_EXHAUSTED"
    assert (over_the_limit.status, over_the_limit.retry_after) == (503, "1")
    assert over_its_share.not_sent and over_the_limit.not_sent
    assert [outcomes(call.result()) for call in calls] == [["created"]] * 8
    assert other.lookup_accounts([credit])[0]["credits_posted"] == 8


@pytest.mark.parametrize(("ledger_returns", "outcome"), [(True, "created"), (False, "unknown")])
def test_sigterm_answers_the_calls_in_flight(start_proxied, connect, pool, ledger_returns, outcome):
    proxied = start_proxied(WRITE_DEADLINE_MS=50_000 if ledger_returns else SHORT_MS)
    server = proxied.server
    with connect(server) as ledger:
        event = transfer(*open_accounts(ledger, 2))
        with proxied.proxy.holding(once_sent=u128(event["id"])):
            call = send_held(proxied, pool, ledger.create_transfers, [event])
            server.signal(signal.SIGTERM)
            wait_until(lambda: server.logged("draining"), "the drain")
            assert not server.ready
            if not ledger_returns:
                call.result()
        assert outcomes(call.result()) == [outcome]
    assert server.child.wait(timeout=30) == 0
    assert server.logged("stopped")[0]["drain"] == "complete"


def test_a_real_eviction_heals_once_and_tells_what_a_lost_attempt_may_have_done(
    start_cluster, start_proxied, pool, stack
):
    cluster = start_cluster()
    proxied = start_proxied(cluster)
    server, proxy = proxied.server, proxied.proxy
    ledger = stack.enter_context(HttpLedger(server))
    debit, credit = open_accounts(ledger, 2)
    threads = server.status("Threads")
    events = [*chain(transfer(debit, credit), transfer(debit, credit)), transfer(debit, new_id())]

    with proxy.holding("replies", once_sent=u128(events[0]["id"])):
        write = send_held(proxied, pool, ledger.call, "create_transfers", {"transfers": events})
        with cluster.client() as direct:
            wait_until(lambda: direct.lookup_transfers([events[0]["id"]]), "the write to apply")
        read = pool.submit(ledger.lookup_accounts, [credit])
        with server.paused():
            cluster.evict_everyone()
            proxy.reset()

    response = write.result()
    assert response["resent"]
    assert outcomes(response["results"]) == ["exists", "exists", "unknown"]
    assert response["results"][2]["status"] == "id_already_failed"
    assert read.result()[0]["credits_posted"] == 2

    # The bulk lane was idle, and heals with no call to show it the eviction.
    wait_until(lambda: len(server.logged("session_ready")) == 4, "both lanes to heal")
    assert server.metric("tbgw_client_recreations_total") == 2
    assert server.metric("tbgw_retries_total") == 1
    assert all("evicted" in line["cause"] for line in server.logged("session_died"))
    wait_until(lambda: server.status("Threads") <= threads, "the dead clients' threads to end")


@pytest.mark.unsanitized
def test_a_paused_or_restarted_cluster_costs_no_session_and_no_duplicate(
    start_cluster, start_lastro, pool, stack
):
    cluster = start_cluster()
    replica = cluster.replicas[0]
    server = start_lastro(**cluster.settings, WRITE_DEADLINE_MS=60000)
    ledger = stack.enter_context(HttpLedger(server))
    debit, credit = open_accounts(ledger, 2)

    def start_writes():
        events = [[transfer(debit, credit)] for _ in range(20)]
        return [pool.submit(ledger.create_transfers, each) for each in events]

    with replica.paused():
        writes = start_writes()
        wait_until(lambda: not server.ready, "the stall to show")
    replica.kill()
    writes += start_writes()
    replica.start()
    assert [outcomes(write.result()) for write in writes] == [["created"]] * 40
    assert ledger.lookup_accounts([credit])[0]["credits_posted"] == 40
    assert server.metric("tbgw_client_recreations_total") == 0


@pytest.mark.unsanitized
def test_a_ledger_that_is_always_600_ms_away_earns_a_hint(start_proxied, stack):
    proxied = start_proxied()
    ledger = stack.enter_context(HttpLedger(proxied.server))
    proxied.proxy.delay = 0.61
    for _ in range(5):
        ledger.lookup_accounts([1])
    assert "order" in proxied.server.logged("ledger_always_slow")[0]["hint"]


def test_dashboards_find_their_series(start_lastro):
    server = start_lastro()
    with HttpLedger(server) as ledger:
        open_accounts(ledger, 1)
    for name in ("tbgw_rpc_duration_ms", "tbgw_tb_roundtrip_ms", "tbgw_queue_wait_ms"):
        low, high, every = (
            server.metric(f"{name}_bucket", le=edge) for edge in ("600", "3000", "+Inf")
        )
        assert low <= high <= every == server.metric(f"{name}_count") == 1
