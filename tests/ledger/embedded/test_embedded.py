"""The embedded ledger under the real binary: kill -9, a full disk and a second process."""

import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness.http_client import HttpLedger, Refused
from harness.lastro import run_lastro
from harness.process import wait_until
from harness.records import chain, open_accounts, outcomes, transfer


def write_until_cut_off(server, accounts, acknowledged, attempted):
    with HttpLedger(server) as ledger:
        while True:
            legs = chain(*(transfer(*accounts) for _ in range(3)))
            attempted.append([leg["id"] for leg in legs])
            try:
                results = ledger.create_transfers(legs)
            except httpx.TransportError:
                return
            assert outcomes(results) == ["created"] * 3
            acknowledged.update(
                (leg["id"], result["timestamp"]) for leg, result in zip(legs, results, strict=True)
            )


def kill_under_load(server, accounts, acknowledged, attempted):
    goal = len(acknowledged) + 200
    with ThreadPoolExecutor(4) as pool:
        writers = [
            pool.submit(write_until_cut_off, server, accounts, acknowledged, attempted)
            for _ in range(4)
        ]
        try:
            wait_until(lambda: len(acknowledged) >= goal, "writes")
        finally:
            server.signal(signal.SIGKILL)
    for writer in writers:
        writer.result()
    server.kill()


@pytest.mark.threaded
def test_acknowledged_writes_survive_kill_9_under_load(start_lastro):
    server = start_lastro()
    with HttpLedger(server) as ledger:
        accounts = open_accounts(ledger, 2)
    acknowledged, attempted = {}, []
    for _ in range(3):
        kill_under_load(server, accounts, acknowledged, attempted)
        server.start()

    with HttpLedger(server) as ledger:
        found = ledger.lookup_transfers([id for legs in attempted for id in legs])
        stored = {each["id"]: each["timestamp"] for each in found if each}
        assert acknowledged.items() <= stored.items()
        assert all(len({id in stored for id in legs}) == 1 for legs in attempted)
        debit, credit = ledger.lookup_accounts(accounts)
        assert debit["debits_posted"] == credit["credits_posted"] == len(stored)


@pytest.mark.threaded
def test_a_full_disk_is_a_clear_error_and_writes_resume_with_space(start_lastro):
    server = start_lastro()
    unlimited = resource.RLIM_INFINITY
    with HttpLedger(server) as ledger:
        accounts = open_accounts(ledger, 2)
        size = (server.data / "ledger.mdb").stat().st_size
        resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE, (size + 10_000, unlimited))
        transfers = [transfer(*accounts) for _ in range(1000)]
        with pytest.raises(Refused, match="disk is full") as refusal:
            ledger.create_transfers(transfers)
        assert refusal.value.not_sent
        assert ledger.lookup_accounts(accounts)[0]["debits_posted"] == 0
        assert len(server.logged("embedded_writes_failing")) == 1

        resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        assert outcomes(ledger.create_transfers(transfers)) == ["created"] * 1000
        assert server.logged("embedded_writes_resumed")


def test_a_second_process_on_the_directory_is_refused(start_lastro):
    server = start_lastro()
    elsewhere = {"GRPC_ADDR": "off", "HTTP_ADDR": "127.0.0.1:0", "METRICS_ADDR": "off"}
    second = run_lastro("gateway", "--data", server.data, LASTRO_TOKEN=server.token, **elsewhere)
    assert second.returncode != 0
    assert f"{server.data}: it is in use by another process" in second.stderr
    with HttpLedger(server) as ledger:
        open_accounts(ledger, 1)


@pytest.mark.threaded
def test_a_hold_expires_on_the_real_clock_without_traffic(start_lastro):
    with HttpLedger(start_lastro()) as ledger:
        accounts = open_accounts(ledger, 2)
        hold = transfer(*accounts, flags=["pending"], timeout=1)
        assert outcomes(ledger.create_transfers([hold])) == ["created"]
        wait_until(lambda: ledger.lookup_accounts(accounts)[0]["debits_pending"] == 0, "expiry")
