"""Stuck holds, through the command, the route and the metrics."""

import json
import subprocess
import time

import pytest

from harness.http_client import HttpLedger
from harness.lastro import BINARY, environment, run_lastro
from harness.process import SHORT_MS, free_port, wait_until
from harness.proxy import Proxy
from harness.records import new_id, open_accounts, outcomes, transfer

MONITOR = {"HOLDS_MONITOR": "true", "HOLDS_AGE_S": 0, "HOLDS_INTERVAL_MS": 20}


def create(ledger, *transfers):
    for start in range(0, len(transfers), 250):
        part = list(transfers[start : start + 250])
        assert set(outcomes(ledger.create_transfers(part))) == {"created"}
    return [each["id"] for each in transfers]


def hold(accounts, amount=5, flags=(), **fields):
    return transfer(*accounts, amount, flags=["pending", *flags], **fields)


def resolve(pending_id, how):
    flags = [f"{how}_pending_transfer"]
    return {"id": new_id(), "pending_id": pending_id, "amount": 5, "flags": flags}


def listed(report):
    return [int(each["transfer"]["id"]) for each in report["holds"]]


@pytest.mark.parametrize("back_end", ["embedded", "tigerbeetle"])
def test_the_command_lists_only_what_is_still_open(back_end, start_lastro, request):
    on_cluster = back_end == "tigerbeetle"
    settings = request.getfixturevalue("start_cluster")().settings if on_cluster else {}
    server = start_lastro(**settings)
    with HttpLedger(server) as ledger:
        accounts = open_accounts(ledger, 2)
        _, first, posted, voided, _ = create(
            ledger,
            hold(accounts, timeout=1),
            hold(accounts, 7),
            hold(accounts),
            hold(accounts),
            hold(open_accounts(ledger, 2), 0, ["closing_debit"]),
        )
        expired_at = time.time() + 1
        create(ledger, *(transfer(*accounts) for _ in range(1100)))
        *_, last = create(
            ledger, resolve(posted, "post"), resolve(voided, "void"), hold(accounts, timeout=900)
        )
    server.stop()
    settings = settings or {"LASTRO_DATA": server.data}
    wait_until(lambda: time.time() > expired_at, "a hold to expire")

    run = run_lastro("holds", "--json", HOLDS_AGE_S=0, **settings)
    report = json.loads(run.stdout)
    assert (run.returncode, report["count"], listed(report)) == (3, 2, [first, last])
    text = run_lastro("holds", HOLDS_AGE_S=0, **settings).stdout.splitlines()
    assert text[0].endswith("still open after 0 s: 2")
    assert f"id {first}  amount 7  debit {accounts[0]}  credit {accounts[1]}" in text[1]
    young = run_lastro("holds", **settings)
    assert (young.returncode, young.stdout.endswith("after 3600 s: 0\n")) == (0, True)


def test_the_command_never_says_none_of_a_ledger_that_it_did_not_read(tmp_path, embedded_server):
    for settings, cause in [
        ({}, "no ledger"),
        ({"LASTRO_DATA": tmp_path}, "there is no ledger"),
        ({"LASTRO_DATA": embedded_server.data}, "GET /v1/holds"),
        ({"TB_ADDRESSES": free_port(), "CONNECT_TIMEOUT_MS": 100}, "no answer from the ledger"),
        ({"TB_ADDRESSES": free_port(), "HOLDS_AGE_S": 259200}, "must be more than HOLDS_AGE_S"),
    ]:
        run = run_lastro("holds", **settings)
        assert (run.returncode in (1, 2), run.stdout, cause in run.stderr) == (True, "", True)
    assert list(tmp_path.iterdir()) == []


def test_the_command_shows_progress_and_fails_if_the_ledger_goes(start_lastro, stack):
    upstream = start_lastro(native=True)
    with HttpLedger(upstream) as ledger:
        accounts = open_accounts(ledger, 2)
        create(ledger, *(transfer(*accounts) for _ in range(3000)))
    settings = {"HOLDS_PAUSE_MS": 2500, "READ_DEADLINE_MS": 1000, "CONNECT_TIMEOUT_MS": SHORT_MS}
    command = subprocess.Popen(
        [BINARY, "holds"],
        env=environment({"TB_ADDRESSES": upstream.native_address, **settings}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    stack.callback(command.kill)
    assert "transfers, " in command.stderr.readline()
    upstream.kill()
    output, errors = command.communicate(timeout=60)
    assert (command.returncode, output) == (1, "")
    assert "the scan failed, so there may be stuck holds" in errors


@pytest.mark.threaded
def test_the_monitor_follows_holds_and_reads_each_transfer_once(start_lastro):
    server = start_lastro(**MONITOR)
    with HttpLedger(server) as ledger:
        wait_until(lambda: server.metric("tbgw_stuck_holds") == 0, "the first scan")
        accounts = open_accounts(ledger, 2)
        held = create(ledger, *(hold(accounts) for _ in range(1002)))
        wait_until(lambda: server.metric("tbgw_stuck_holds") == 1002, "the holds to show")
        assert listed(ledger.http.get("/v1/holds").json()) == held[:1000]
        assert ledger.http.get("/v1/holds", headers={"Authorization": ""}).status_code == 401

        create(ledger, resolve(held[0], "void"))
        wait_until(lambda: server.metric("tbgw_stuck_holds") == 1001, "the void to show")
        assert listed(ledger.http.get("/v1/holds").json()) == held[1:1001]
    assert server.metric("tbgw_holds_scanned_transfers_total") == 1003
    assert abs(server.metric("tbgw_holds_last_scan_timestamp_seconds") - time.time()) < 60
    wait_until(lambda: server.metric("tbgw_stuck_holds_oldest_age_seconds") >= 1, "it to age")
    assert server.logged("stuck_holds")[-1]["count"] == 1001


def test_a_failing_monitor_never_reads_as_none(start_lastro, stack):
    upstream = start_lastro(native=True)
    proxy = stack.enter_context(Proxy(int(upstream.native_address.rpartition(":")[2])))
    server = start_lastro(TB_ADDRESSES=proxy.port, READ_DEADLINE_MS=300, **MONITOR)
    ledger = stack.enter_context(HttpLedger(server))

    def count_while_failing():
        with proxy.holding():
            wait_until(lambda: server.metric("tbgw_holds_scan_ok") == 0, "the scan to fail")
            problem = ledger.http.get("/v1/holds").json()
            assert (problem["status"], problem["code"]) == (503, "holds_unknown")
            return server.metric("tbgw_stuck_holds")

    wait_until(lambda: server.metric("tbgw_stuck_holds") == 0, "the first scan")
    assert count_while_failing() == -1
    with HttpLedger(upstream) as direct:
        create(direct, hold(open_accounts(direct, 2)))
    wait_until(lambda: server.metric("tbgw_stuck_holds") == 1, "the scan to recover")
    assert count_while_failing() == 1


def test_the_monitor_is_off_by_default(embedded_server):
    with HttpLedger(embedded_server) as ledger:
        assert ledger.http.get("/v1/holds").json()["code"] == "holds_monitor_off"
    assert "holds" not in embedded_server.probe("/metrics")[1]
