"""Mixed payments on two instances, while lastro, TigerBeetle, PostgreSQL, NATS and the rail itself
are killed in turn."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from bench.figures import progress
from bench.money_site import durable_postgres
from bench.servers import fresh_cluster, fresh_directory
from gates.rig import PAYMENTS, crash
from gates.runner import Check, Shared
from harness.books import Books
from harness.lastro import Lastro
from harness.money import ISPB, NOON, Bank, accepted
from harness.nats import Nats
from harness.postgres import Database
from harness.process import Process, wait_until
from harness.simulator import Simulator, missing_sorts, recorded

WALLETS = max(PAYMENTS // 100, 10)
CALLS = PAYMENTS // 4  # To each instance.
CREDITS = PAYMENTS * 2 // 3  # With a margin for the calls that are refused.
CALLS_PER_S = min(CALLS // 10, 500)
ROUNDS = 2
PATIENCE_S = 120
DAYS = ["2027-03-01", "2027-03-02", "2027-03-03"]

# Short waits for a dead instance, so that every kill meets work in flight.
SETTINGS = {
    "LASTRO_ISPB": ISPB,
    "EVENTS_LEASE_MS": 500,
    "NATS_INBOX_ACK_WAIT_MS": 3000,
    "RAIL_INQUIRY_MS": 10_000,
    "PIX_OUT_FEE": "0.10",
    "TED_IN_FEE": "1%",
}
FAULTS = {"delay_ms": 100, "reject_percent": 5, "duplicate_percent": 5, "silent_percent": 2}
FAULTS |= {"lost_percent": 1, "stuck_percent": 1}

# The accounts that stand for the world outside. All the others hold money for someone.
BACKING_ACCOUNTS = "-1, -2, -3"


@dataclass
class Site:
    database: Database
    banks: list[Bank]
    rail: Simulator
    servers: list[Process]  # In an order in which they can start.
    started_s: float = field(default_factory=time.monotonic)
    day: int = 0

    def now(self) -> str:
        passed = timedelta(days=self.day, seconds=time.monotonic() - self.started_s)
        return (datetime.fromisoformat(NOON) + passed).isoformat()

    def next_day(self) -> None:
        self.day += 1
        for bank in self.banks:
            bank.move_clock(self.now())

    def restart(self, victims: list[Process]) -> None:
        crash(victims)
        for victim in victims:
            if isinstance(victim, Lastro | Simulator):
                victim.env["SANDBOX_CLOCK"] = self.now()
            if victim is self.rail:  # It asks an instance before it starts.
                wait_until(self.serves, "the first instance to answer", PATIENCE_S)
                brought = self.database.value("SELECT count(*) FROM lastro.payments WHERE inbound")
                self.rail.options["count"] = max(CREDITS - brought, 1)
            victim.start()

    def serves(self) -> bool:
        return self.banks[0].http.get("/v1/payments?limit=1").is_success

    def await_payments(self, count: int) -> None:
        """Until there are that many, and one more has just gone all the way over the rail."""
        sql = """SELECT count(*), count(*) FILTER (WHERE state = 'settled' AND other_wallet IS NULL)
                 FROM lastro.payments"""
        [(_, settled_before)] = self.database.query(sql)
        patience_ends_s = time.monotonic() + 5  # The callers may have finished.

        def reached() -> bool:
            time.sleep(0.25)
            [(made, settled)] = self.database.query(sql)
            return made >= count and (
                settled > settled_before or time.monotonic() > patience_ends_s
            )

        wait_until(reached, f"{count} payments", PATIENCE_S)


def kill_in_turn(site: Site) -> None:
    turns = [[server] for server in site.servers] * ROUNDS
    turns.insert(len(turns) // 2, site.servers)
    for turn, victims in enumerate(turns, 1):
        site.await_payments(PAYMENTS * turn // (len(turns) + 2))
        progress(f"  kills {turn} of {len(turns)}")
        if turn == len(turns) // 2:
            site.next_day()
        site.restart(victims)


def unexplained(site: Site) -> int:
    """Payments that are neither final, nor for later, nor stuck with the rail yet to decide."""
    decided = {record["id"] for record in site.rail.records() if "id" in record}
    sql = """SELECT id::text, state = 'processing' AND next_state IS NULL AND attempts > 0
             FROM lastro.payments
             WHERE state NOT IN ('settled', 'failed', 'cancelled', 'received', 'suspended')
               AND NOT (state = 'scheduled' AND due_at > %s) OR next_state IS NOT NULL"""
    return sum(id in decided or not stuck for id, stuck in site.database.query(sql, site.now()))


def give_time(condition: Callable[[], bool]) -> None:
    """If it never holds, the checks say why."""
    with suppress(AssertionError):
        wait_until(condition, "the traffic to end", PATIENCE_S / 2)


def drain(site: Site) -> None:
    site.rail.stop()
    site.rail.start(incoming_rate=0)
    site.next_day()
    open_count = """SELECT count(*) FROM lastro.payments WHERE next_state IS NOT NULL
                    OR state IN ('pending', 'resolving') OR state = 'processing' AND attempts = 0"""
    give_time(lambda: site.database.value(open_count) == 0 and unexplained(site) == 0)
    give_time(lambda: site.rail.agrees_with(site.database, *DAYS))


def judge_callers(site: Site, counts: Counter) -> Iterator[Check]:
    sql = """SELECT count(*), count(*) FILTER (WHERE state <> 'failed'),
                    count(description) - count(DISTINCT description)
             FROM lastro.payments, json_extract_path_text(details::json, 'description') description
             WHERE NOT inbound AND kind <> 'med'"""
    [(made, unfailed, repeated)] = site.database.query(sql)
    told = counts["payments_created"]
    yield Check("calls that made two payments", repeated, exactly=0, beside=f"of {made:,}")
    yield Check("payments answered, and not recorded", max(told - made, 0), exactly=0)
    yield Check("payments made, and never answered", max(unfailed - told, 0), exactly=0)
    yield Check("refused by a limit", counts["refused.payment_limit_exceeded"], at_least=1)


def judge_books(site: Site) -> Iterator[Check]:
    value = site.database.value
    theirs, ours = Counter(site.rail.settled(*DAYS)), Counter(recorded(site.database))
    brought = sum(amount if inbound else -amount for _, inbound, _, amount in theirs.elements())
    held = value(
        f"SELECT sum(amount) FROM lastro.journal WHERE account NOT IN ({BACKING_ACCOUNTS})"
    )
    beside = f"of {theirs.total():,}"
    yield Check("settled by the rail alone", (theirs - ours).total(), exactly=0, beside=beside)
    yield Check("settled in the records alone", (ours - theirs).total(), exactly=0)
    yield Check("units made or lost", int(held - brought), exactly=0, beside=f"of {brought:,}")
    stuck = value("SELECT count(*) FROM lastro.payments WHERE state = 'processing'")
    yield Check("neither final nor waiting", unexplained(site), exactly=0, beside=f"{stuck} stuck")
    letters = Counter(letter["reason"] for letter in site.banks[0].letters())
    yield Check("dead letters", letters.total(), exactly=0, beside=", ".join(letters))
    site.banks[0].audit()
    findings = Counter(each["kind"] for each in Books(site.banks[0], None).reconcile(PATIENCE_S))
    yield Check(
        "findings of a reconciliation", findings.total(), exactly=0, beside=", ".join(findings)
    )


def open_site(stack: ExitStack) -> Site:
    directory = stack.enter_context(fresh_directory())
    cluster = stack.enter_context(fresh_cluster())
    postgres = stack.enter_context(durable_postgres(directory))
    nats = stack.enter_context(Nats(directory))
    database = postgres.create_database()
    settings = {**SETTINGS, **cluster.settings, "DATABASE_URL": database.url, "NATS_URL": nats.url}
    settings |= {"SANDBOX_CLOCK": NOON}
    first, second = (stack.enter_context(Lastro(directory / n, "serve", **settings)) for n in "ab")
    banks = [stack.enter_context(Bank(server, database)) for server in (first, second)]
    traffic = {"open_wallets": WALLETS, "incoming_rate": 2 * CALLS_PER_S, "count": CREDITS}
    rail = stack.enter_context(Simulator(directory / "rail", first, **traffic, **FAULTS))
    servers = [postgres, cluster.replicas[0], nats, first, second, rail]
    return Site(database, banks, rail, servers)


def run(_: Shared) -> Iterator[Check]:
    with ExitStack() as stack:
        site = open_site(stack)
        value = site.database.value
        wait_until(lambda: value("SELECT count(*) FROM lastro.payments") > WALLETS, "money", 60)
        for wallet in site.banks[0].get("/v1/wallets", limit=WALLETS // 10)["wallets"]:
            path = f"/v1/wallets/{wallet['id']}/overdraft"
            accepted(site.banks[0].http.put(path, json={"limit": "200.00", "reason": "a test"}))
        options = {"caller_rate": CALLS_PER_S, "count": CALLS}
        callers = [
            stack.enter_context(
                Simulator(bank.server.data.parent, bank.server, "callers", seed=seed, **options)
            )
            for seed, bank in enumerate(site.banks)
        ]
        kill_in_turn(site)
        counts = sum((Counter(each.finish(PATIENCE_S)) for each in callers), Counter())
        site.await_payments(PAYMENTS)
        progress("  draining")
        drain(site)
        progress("  checking")

        kills = f"each of the six killed {ROUNDS + 1} times"
        missing = missing_sorts(site.database)
        yield Check(
            "payments",
            value("SELECT count(*) FROM lastro.payments"),
            at_least=PAYMENTS,
            beside=kills,
        )
        yield Check("sorts of payment not met", len(missing), exactly=0, beside=", ".join(missing))
        sent = "SELECT count(*) FROM lastro.payments WHERE state = 'settled' AND details ~ %s"
        yield Check("schedules paid", value(sent, '"scheduled_for"'), at_least=PAYMENTS // 400)
        yield from judge_callers(site, counts)
        yield from judge_books(site)
