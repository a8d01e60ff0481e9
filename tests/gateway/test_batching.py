"""Callers share requests, and none can affect another."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pytest
import tigerbeetle as tb

from harness.http_client import HttpLedger, Refused
from harness.process import wait_until
from harness.records import new_id, open_accounts, outcomes, statuses, transfer

pytestmark = pytest.mark.threaded


def test_open_chains_imports_and_bad_calls_leave_their_neighbours_alone(server, connect):
    with connect(server) as ledger:
        debit, credit = open_accounts(ledger, 2)

        def plain():
            event = transfer(debit, credit)
            assert statuses(ledger.create_transfers([event])) == ["created"]
            found = ledger.lookup_transfers([new_id(), event["id"], event["id"]])
            assert [each and each["id"] for each in found] == [None, event["id"], event["id"]]

        def open_chain():
            results = ledger.create_transfers([transfer(debit, credit, 1000, flags=["linked"])])
            assert statuses(results) == ["linked_event_chain_open"]

        def imported():
            event = transfer(debit, credit, 1000, flags=["imported"], timestamp=2**63)
            assert statuses(ledger.create_transfers([event])) == [
                "imported_event_timestamp_out_of_range"
            ]

        def bad_filter():
            with pytest.raises(Refused, match="limit"):
                ledger.query_transfers(limit=9000)

        with ThreadPoolExecutor(16) as pool:
            kinds = [plain, open_chain, plain, imported, plain, bad_filter]
            for future in [pool.submit(kind) for kind in kinds * 30]:
                future.result()
        assert ledger.lookup_accounts([credit])[0]["credits_posted"] == 90


@pytest.mark.parametrize("ending", ["post_pending_transfer", "void_pending_transfer"])
def test_an_import_that_would_stop_tigerbeetle_never_reaches_it(server, connect, ending):
    with connect(server) as ledger:
        debit, credit = open_accounts(ledger, 2)
        holds = [transfer(debit, credit, flags=["pending"], timeout=each) for each in (0, 3600)]
        timestamp = ledger.create_transfers(holds)[-1]["timestamp"]
        safe, fatal = (
            transfer(
                0, 0, pending_id=hold["id"], flags=["imported", ending], timestamp=timestamp + n
            )
            for n, hold in enumerate(holds, 1)
        )
        with pytest.raises(Refused, match=str(holds[1]["id"])) as refusal:
            ledger.create_transfers([safe, fatal])
        assert (refusal.value.code, refusal.value.not_sent) == ("unsafe_import", True)
        assert statuses(ledger.create_transfers([safe])) == ["created"]


def test_a_native_client_is_evicted_for_such_an_import(start_lastro):
    server = start_lastro(native=True)
    with HttpLedger(server) as ledger, server.client() as client:
        hold = transfer(*open_accounts(ledger, 2), flags=["pending"], timeout=3600)
        timestamp = ledger.create_transfers([hold])[0]["timestamp"]
        flags = tb.TransferFlags.IMPORTED | tb.TransferFlags.VOID_PENDING_TRANSFER
        void = tb.Transfer(id=1, pending_id=2, flags=flags, timestamp=timestamp + 1)
        assert client.create_transfers([void])[0].status.name == "PENDING_TRANSFER_NOT_FOUND"
        with pytest.raises(tb.ClientEvictedError):
            client.create_transfers([dataclasses.replace(void, id=3, pending_id=hold["id"])])
    assert server.metric("lastro_native_evictions_total", reason="unsafe_import") == 1


def test_calls_that_wait_together_share_one_request(start_proxied, stack):
    proxied = start_proxied()
    ledger = stack.enter_context(HttpLedger(proxied.server))
    debit, credit = open_accounts(ledger, 2)
    before = proxied.server.metric("tbgw_batch_size_estimate_count")
    with ThreadPoolExecutor(40) as pool, proxied.proxy.holding():
        calls = [pool.submit(ledger.create_transfers, [transfer(debit, credit)]) for _ in range(40)]
        wait_until(lambda: proxied.server.metric("tbgw_inflight") == 40, "the calls to queue")
    assert [outcomes(call.result()) for call in calls] == [["created"]] * 40
    assert proxied.server.metric("tbgw_batch_size_estimate_count") - before <= 2


def assert_limits(server, connect, creates, lookups):
    with connect(server) as ledger:
        debit, credit = open_accounts(ledger, 2)
        events = [transfer(debit, credit) for _ in range(creates + 1)]
        with pytest.raises(Refused, match=rf"\b{creates}\b") as refusal:
            ledger.create_transfers(events)
        assert (refusal.value.code, refusal.value.not_sent) == ("batch_too_large", True)
        assert set(outcomes(ledger.create_transfers(events[:creates]))) == {"created"}

        ids = [events[0]["id"], *range(1, lookups), events[-2]["id"]]
        with pytest.raises(Refused, match=rf"\b{lookups}\b"):
            ledger.lookup_transfers(ids)
        assert ledger.lookup_transfers(ids[1:])[-1]["id"] == ids[-1]
        chunked = ledger.lookup_transfers(ids, allow_chunks=True)
        assert [each["id"] for each in chunked if each] == [ids[0], ids[-1]]


def test_the_embedded_ledger_takes_8189(embedded_server, connect):
    assert_limits(embedded_server, connect, 8189, 8189)


def test_a_development_cluster_takes_253(shared_cluster, start_lastro, connect):
    assert_limits(start_lastro(**shared_cluster.settings), connect, 253, 2031)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("options", "creates"),
    [([], 8189), (["--experimental", "--limit-request=256KiB"], 2045)],
    ids=["full", "custom"],
)
def test_any_other_limit_is_learnt(start_cluster, start_lastro, options, creates):
    cluster = start_cluster(development=False, options=["--cache-grid=64MiB", *options])
    assert_limits(start_lastro(**cluster.settings), HttpLedger, creates, 8189)


def test_queries_large_lookups_and_marked_calls_take_the_bulk_lane(start_lastro, connect):
    server = start_lastro()

    def batches():
        lanes = ("interactive", "bulk")
        return [server.metric("tbgw_batch_size_estimate_count", lane=lane) for lane in lanes]

    with connect(server) as ledger:
        debit, credit = open_accounts(ledger, 2)
        ledger.lookup_accounts([debit] * 500)
        assert batches() == [2, 0]
        ledger.lookup_accounts([debit] * 501)
        ledger.query_accounts(limit=1)
        ledger.lookup_accounts([debit], bulk=True)
        ledger.create_transfers([transfer(debit, credit)], bulk=True)
        assert batches() == [2, 4]
        ledger.lookup_accounts([debit] * 1001, allow_chunks=True)
        assert batches() == [2, 7]
