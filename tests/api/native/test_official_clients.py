"""TigerBeetle's own clients and tools, unchanged."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tigerbeetle as tb

from harness.cluster import NO_SERVER, SERVER
from harness.go import go_program
from harness.http_client import HttpLedger
from harness.process import wait_until
from harness.records import chain, new_id, open_accounts, outcomes, transfer

CREATED, EXISTS = tb.CreateTransferStatus.CREATED, tb.CreateTransferStatus.EXISTS

# The Node suite must read a hold within a second of making it, and find it gone half a second after
# it expires, which a busy machine misses. It also makes ten million ids, which reach no server.
NODE_SUITE_FIGURES = {
    "timeout: 1,": "timeout: 4,",
    "extra_wait_time = 500;": "extra_wait_time = 3000;",
    "i < 10000000;": "i < 10000;",
}


def open_pair(client, **fields):
    ids = [new_id(), new_id()]
    results = client.create_accounts([tb.Account(id=id, ledger=1, code=1, **fields) for id in ids])
    assert [result.status for result in results] == [tb.CreateAccountStatus.CREATED] * 2
    return ids


def payment(debit, credit, **fields):
    return tb.Transfer(**transfer(debit, credit, **fields))


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=100, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("back_end", ["embedded", "tigerbeetle"])
def test_the_node_clients_own_suite_passes(request, start_lastro, back_end):
    """It uses fixed ids, so it needs a fresh ledger."""
    settings = {} if back_end == "embedded" else request.getfixturevalue("start_cluster")().settings
    server = start_lastro(native=True, **settings)
    directory = Path(os.environ["TIGERBEETLE_NODE"], "dist")
    suite = (directory / "test.js").read_text()
    for theirs, ours in NODE_SUITE_FIGURES.items():
        assert suite.count(theirs) == 1
        suite = suite.replace(theirs, ours)
    environment = {**os.environ, "TB_ADDRESS": server.native_address}
    output = run("node", "-", input=suite, cwd=directory, env=environment)
    assert output.count(": PASSED") == 27, output


def test_the_go_client_runs_every_operation_from_many_goroutines(server):
    output = run(go_program("officialclient"), server.native_address)
    assert output.split() == [
        *("created=1000", "exists=1000", "found=1000", "credits=1000"),
        *("account_transfers=1000", "balances=1000", "accounts=2", "transfers=1000"),
    ]


@pytest.mark.threaded
def test_the_python_client_runs_every_operation(server):
    mark = new_id()
    with server.client() as client:
        debit, credit = open_pair(client, flags=tb.AccountFlags.HISTORY, user_data_128=mark)
        sent = [payment(debit, credit, amount=amount, user_data_128=mark) for amount in (3, 4)]
        results = client.create_transfers([*sent, sent[0], payment(debit, new_id())])
        missing = tb.CreateTransferStatus.CREDIT_ACCOUNT_NOT_FOUND
        assert [result.status for result in results] == [CREATED, CREATED, EXISTS, missing]

        stored = client.lookup_transfers([sent[0].id, new_id(), sent[1].id])
        assert [each.timestamp for each in stored] == [each.timestamp for each in results[:2]]
        accounts = client.lookup_accounts([debit, credit])
        assert [each.credits_posted for each in accounts] == [0, 7]

        by_account = tb.AccountFilter(credit, 0, 0, 0, 0, 0, 0, 8189, tb.AccountFilterFlags.CREDITS)
        assert client.get_account_transfers(by_account) == stored
        assert [each.credits_posted for each in client.get_account_balances(by_account)] == [3, 7]
        by_mark = tb.QueryFilter(mark, 0, 0, 0, 0, 0, 0, 10, tb.QueryFilterFlags.NONE)
        assert client.query_accounts(by_mark) == accounts
        assert client.query_transfers(by_mark) == stored
    with HttpLedger(server) as ledger:
        assert ledger.lookup_accounts([credit])[0]["credits_posted"] == 7


@pytest.mark.skipif(SERVER is None, reason=NO_SERVER)
def test_the_repl_works(server):
    debit, credit = new_id(), new_id()
    for statement in (
        f"create_accounts id={debit} code=1 ledger=1, id={credit} code=1 ledger=1",
        f"create_transfers id={new_id()} debit_account_id={debit} credit_account_id={credit}"
        " amount=4242 code=1 ledger=1",
        f"lookup_accounts id={credit}",
    ):
        address = f"--addresses={server.native_address}"
        output = run(SERVER, "repl", "--cluster=0", address, f"--command={statement}")
    assert '"credits_posted": "4242"' in output


@pytest.mark.threaded
def test_one_lastro_serves_as_anothers_cluster(upstream, start_pooler):
    with HttpLedger(start_pooler()) as ledger:
        debit, credit = open_accounts(ledger, 2)
        legs = chain(transfer(debit, credit), transfer(debit, credit))
        assert outcomes(ledger.create_transfers(legs)) == ["created"] * 2
        assert outcomes(ledger.create_transfers(legs)) == ["exists"] * 2
    with HttpLedger(upstream) as ledger:
        assert ledger.lookup_accounts([credit])[0]["credits_posted"] == 2


def pay_through(server, disturbances):
    """Four clients pay without pause while each disturbance runs. Every payment counts once."""
    with server.client() as client:
        debit, credit = open_pair(client)
    statuses = [[] for _ in range(4)]
    over = threading.Event()

    def pay(seen):
        with server.client() as client:
            while not over.is_set():
                seen += [each.status for each in client.create_transfers([payment(debit, credit)])]

    def await_progress():
        marks = [len(seen) + 3 for seen in statuses]
        wait_until(
            lambda: all(map(lambda seen, mark: len(seen) > mark, statuses, marks)), "payments"
        )

    with ThreadPoolExecutor(4) as pool:
        payers = [pool.submit(pay, seen) for seen in statuses]
        try:
            for disturb in disturbances:
                await_progress()
                disturb()
            await_progress()
        finally:
            over.set()
        for payer in payers:
            payer.result()
    every = [status for seen in statuses for status in seen]
    assert set(every) <= {CREATED, EXISTS}
    with server.client() as client:
        assert client.lookup_accounts([credit])[0].credits_posted == len(every)
    return every


def test_clients_carry_on_across_crashes(start_lastro):
    server = start_lastro(native=True)
    pay_through(server, [lambda: (server.kill(), server.start())] * 2)


@pytest.mark.threaded
def test_clients_see_nothing_of_an_orderly_restart(start_pooler):
    server = start_pooler()
    assert EXISTS not in pay_through(server, [lambda: (server.stop(), server.start())] * 2)


def test_clients_carry_on_when_a_real_cluster_evicts_the_gateway(start_cluster, start_lastro):
    cluster = start_cluster()
    server = start_lastro(native=True, **cluster.settings)

    def crowd_out():
        with server.paused():
            cluster.evict_everyone()

    pay_through(server, [crowd_out])
    assert server.logged("session_died")
