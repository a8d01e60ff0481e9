"""The money path against a plain PostgreSQL ledger. docs/benchmarks.md describes the method."""

import re
import subprocess
from pathlib import Path
from statistics import median

from bench.figures import Figure, advantage, alternate, parse_options, print_figures, progress
from bench.money_site import MoneySite, durable_postgres, money_site, wait_for_checkpoint
from bench.servers import fresh_directory, require_tigerbeetle
from harness.postgres import PROGRAMS

WALLETS = 10_000
CREDITS = 50_000
PAYMENTS = 25_000
GROWTH = 10
BURST = 1000
BURSTS = 5
CREDITS_IN_FLIGHT = 4096
PAYMENTS_IN_FLIGHT = 2048
CLIENTS = (4, 8, 16, 32, 64)
NEXT_HOUR = "2027-03-01T16:00:00Z"
PLAIN_LEDGER = Path(__file__).with_name("plain_ledger")

KEYS = [
    "pix_in_per_s",
    "pix_in_rate",
    "pix_out_rate",
    "hot_wallet_kept",
    "history_kept",
    "burst_p99_ms",
]


def plain_ledger_rate(seconds: float) -> float:
    """The best of several numbers of clients."""
    with fresh_directory() as directory, durable_postgres(directory) as postgres:
        database = postgres.create_database()
        database.query((PLAIN_LEDGER / "schema.sql").read_text())
        database.query(f"INSERT INTO accounts SELECT generate_series(0, {WALLETS - 1}), 10^12")
        database.query("VACUUM ANALYZE accounts")
        rates = {}
        for clients in CLIENTS:
            words = ["--no-vacuum", "--protocol=prepared", f"--client={clients}", "--jobs=2"]
            words += [f"--time={max(1, round(seconds))}", f"--define=accounts={WALLETS}"]
            words += [f"--file={PLAIN_LEDGER / 'transfer.pgbench'}", database.url]
            report = subprocess.check_output([PROGRAMS / "pgbench", *words], text=True)
            rates[clients] = float(re.search(r"tps = ([\d.]+)", report)[1])
    best = max(rates, key=rates.get)
    progress(f"  {'baseline':<12}{rates[best]:>8,.0f}/s with {best} clients")
    return rates[best]


def timed(site: MoneySite, name: str, mode: str, **options: object) -> float:
    before = site.cpu_seconds()
    report = site.load(mode, **options)
    spent = ", ".join(
        f"{server} {1e6 * (used - before[server]) / report['count']:.0f}"
        for server, used in site.cpu_seconds().items()
    )
    progress(f"  {name:<12}{report['per_s']:>8,.0f}/s; CPU µs each: {spent}")
    return report["per_s"]


def pix_in(site: MoneySite, name: str, count: int = CREDITS, **options: object) -> float:
    return timed(site, name, "in", count=count, window=CREDITS_IN_FLIGHT, **options)


def run_lastro(wanted: set[str]) -> dict[str, float]:
    """Every part, one after another, on one set of servers."""
    with money_site() as site:
        site.open_wallets(WALLETS, funds="1000.00")
        found = {"in": pix_in(site, "Pix in")}
        if "hot_wallet_kept" in wanted:
            found["hot"] = pix_in(site, "one wallet", pick="first")
        if "burst_p99_ms" in wanted:
            at_once = {"count": BURST, "window": BURST, "rate": 1e9}
            found["burst"] = median(site.load("in", **at_once)["p99_ms"] for _ in range(BURSTS))
        if "pix_out_rate" in wanted:
            found["out"] = timed(site, "Pix out", "out", count=PAYMENTS, window=PAYMENTS_IN_FLIGHT)
        if "history_kept" in wanted:
            stored = site.database.value("SELECT count(*) FROM lastro.payments")
            pix_in(site, "filling", GROWTH * (WALLETS + CREDITS) - stored)
            # The first run had no backlog of postings to sum either.
            site.bank.move_clock(NEXT_HOUR)
            wait_for_checkpoint(site.database)
            found["history"] = pix_in(site, "10x history")
        site.bank.audit()
    return found


def main(arguments: list[str]) -> None:
    options = parse_options("payments", __doc__, KEYS, arguments)
    require_tigerbeetle()
    wanted = set(options.figures)
    needs_baseline = wanted & {"pix_in_rate", "pix_out_rate"}
    runs, baseline = alternate(
        lambda: run_lastro(wanted),
        lambda: plain_ledger_rate(options.seconds) if needs_baseline else 0,
        rounds=options.rounds,
    )
    ours = {part: [run[part] for run in runs] for part in runs[0]}
    figures = {
        "pix_in_per_s": lambda key: Figure(key, ours["in"], "credits/s"),
        "pix_in_rate": lambda key: advantage(key, ours["in"], baseline, "a second", 3),
        "pix_out_rate": lambda key: advantage(key, ours["out"], baseline, "a second", 1.5),
        "hot_wallet_kept": lambda key: advantage(key, ours["hot"], ours["in"], "credits/s", 0.8),
        "history_kept": lambda key: advantage(key, ours["history"], ours["in"], "credits/s", 0.7),
        "burst_p99_ms": lambda key: Figure(key, ours["burst"], "ms", at_most=250),
    }
    print_figures([figures[key](key) for key in KEYS if key in wanted])
