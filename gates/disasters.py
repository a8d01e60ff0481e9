"""Lose the ledger and rebuild it. Restore an old database, replay the rail's events and the
callers' requests, and see nothing credited or paid twice."""

import json
import subprocess
import time
from collections.abc import Iterator

import tigerbeetle

from bench.money_site import MoneySite, money_site
from bench.servers import fresh_cluster
from gates.rig import PAYMENTS
from gates.runner import Check, Shared
from harness.books import Books
from harness.disasters import back_up, reconcile_restore, swap_for_backup
from harness.lastro import BINARY, environment
from harness.money import pix_credit, refusal
from harness.process import wait_until
from harness.rail import publish, wait_for_acknowledgements

WALLETS = PAYMENTS // 20
LATE = 2000
PATIENCE_S = 600
SETTINGS = {"MONEY_DEADLINE_MS": 60_000, "RECONCILE_INTERVAL_MS": 0}

HOLDING = "SELECT count(*) FROM lastro.payments WHERE state IN ('processing', 'review')"


def newest_transfer(client: tigerbeetle.ClientSync, ledger: int) -> int:
    """Its timestamp, or 0."""
    zeros = dict.fromkeys(("user_data_128", "user_data_64", "user_data_32", "code"), 0)
    flags = tigerbeetle.QueryFilterFlags.REVERSED
    newest = tigerbeetle.QueryFilter(
        **zeros, ledger=ledger, timestamp_min=0, timestamp_max=0, limit=1, flags=flags
    )
    return max((each.timestamp for each in client.query_transfers(newest)), default=0)


def settle(site: MoneySite, payments: list[tuple[str]]) -> None:
    events = [f'{{"event":"payment.settled","payment_id":"{id}"}}'.encode() for (id,) in payments]
    for start in range(0, len(events), 1000):
        publish(site.nats, events[start : start + 1000])
        wait_for_acknowledgements(site.nats)


def findings(site: MoneySite) -> int:
    site.bank.audit()
    return len(Books(site.bank, None).reconcile(PATIENCE_S, full=True))


def run_rebuild(_: Shared) -> Iterator[Check]:
    with money_site(**SETTINGS) as site:
        database, server, ledger = site.database, site.server, site.bank.ledger_number()
        site.open_wallets(WALLETS, funds="1000.00")
        site.load("in", count=PAYMENTS // 2, window=4096)
        site.load("out", count=PAYMENTS * 4 // 10, window=512)
        site.load("out", over_nats=False, count=PAYMENTS // 10, window=512)
        wallet = site.bank.open_wallet()
        publish(site.nats, [json.dumps(pix_credit(wallet, "1.00")).encode() for _ in range(LATE)])
        server.kill()
        site.cluster.replicas[0].kill()

        with fresh_cluster() as cluster:
            server.env |= environment(cluster.settings)
            words, env = [BINARY, "rebuild"], server.env
            with cluster.client() as client, subprocess.Popen(words, env=env) as first:
                while not newest_transfer(client, ledger) and first.poll() is None:
                    pass
                first.kill()
            yield Check("rebuilds cut short", first.returncode != 0, exactly=1)
            yield Check(
                "servers refused on half a ledger", "rebuild" in server.refusal(), exactly=1
            )
            began = time.monotonic()
            status = subprocess.run(words, env=env, timeout=PATIENCE_S).returncode
            beside = f"{time.monotonic() - began:.1f} s"
            yield Check("exit status of the second run", status, exactly=0, beside=beside)

            with server:
                wait_for_acknowledgements(site.nats)
                yield Check("findings after the rebuild", findings(site), exactly=0)
                credited = float(site.bank.balance(wallet)[0])
                yield Check("credits that were under way", credited, exactly=LATE)
                yield Check("open holds", database.value(HOLDING), exactly=PAYMENTS // 10)
                settle(site, database.query(HOLDING.replace("count(*)", "id::text")))
                yield Check("holds that did not settle", database.value(HOLDING), exactly=0)
                yield Check("findings after their verdicts", findings(site), exactly=0)


def books_of(site: MoneySite) -> set[tuple]:
    wallets = "SELECT id, number, tax_id, state, settled, reserved FROM lastro.wallets"
    payments = """SELECT id, key, kind, inbound, amount, fee, CASE WHEN inbound THEN rail_id END,
                         replace(state, 'review', 'processing') FROM lastro.payments"""
    return {*site.database.query(wallets), *site.database.query(payments)}


def run_restore(_: Shared) -> Iterator[Check]:
    with money_site(**SETTINGS) as site, site.cluster.client() as client:
        database, bank, ledger = site.database, site.bank, site.bank.ledger_number()
        site.load("open", count=WALLETS // 2, window=256, seed=1)
        site.load("in", count=WALLETS // 2, pick="each", amount="1.00", window=4096)
        wallet = bank.open_wallet("10.00")
        backup = back_up(database, site.directory / "backup")

        openings = {"count": WALLETS, "window": 256, "seed": 1}
        funds = {"count": WALLETS, "pick": "each", "amount": "1000.00", "minute": "202703011500"}
        credits = {"count": PAYMENTS // 2, "window": 512, "seed": 2, "minute": "202703011500"}
        settled = {"count": PAYMENTS * 4 // 10, "window": 512, "seed": 3}
        holding = {"count": PAYMENTS // 10, "window": 512, "seed": 4}
        site.load("open", **openings)
        site.load("in", False, **funds, seed=5, window=512)
        site.load("in", False, **credits)
        site.load("out", **settled)
        site.load("out", False, **holding)
        verdicts = database.query(
            "SELECT id::text FROM lastro.payments WHERE NOT inbound AND state = 'settled'"
        )
        bank.audit()
        before, newest = books_of(site), newest_transfer(client, ledger)

        swap_for_backup(site.postgres, database, backup)

        def debit() -> str | None:
            response = bank.try_pay(wallet, "1.00")
            code = refusal(response)[1] if response.is_error else "paid"
            return None if code.startswith("database_") else code

        answer = wait_until(debit, "the database to be back")
        yield Check("first debits refused", answer == "books_halted", exactly=1, beside=answer)
        site.load("in", False, **{**funds, "count": WALLETS // 2}, seed=5, window=512)
        began = time.monotonic()
        shown = reconcile_restore(site.server)["chains"]
        beside = f"{time.monotonic() - began:.1f} s to show, adopt and resume"
        yield Check("forgotten chains shown", len(shown), at_least=PAYMENTS, beside=beside)

        site.load("open", **openings)
        site.load("in", False, **funds, seed=5, window=512)
        site.load("in", False, **credits)
        site.load("out", False, **settled)
        site.load("out", False, **holding)
        settle(site, verdicts)
        moved = newest_transfer(client, ledger) != newest
        yield Check("ledgers that the replay changed", moved, exactly=0)
        requests = "SELECT count(*) FROM lastro.events WHERE type = 'payment_request'"
        yield Check("requests sent to the rail again", database.value(requests), exactly=0)
        yield Check("wallets and payments that differ", len(before ^ books_of(site)), exactly=0)
        yield Check("dead letters", len(bank.letters()), exactly=0)
        yield Check("findings", findings(site), exactly=0)
