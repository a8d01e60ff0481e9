"""Importing wallets, and reconciling them. docs/benchmarks.md describes the method."""

import json
import os
import time
from pathlib import Path

from bench.figures import Figure, advantage, parse_options, print_figures, progress
from bench.money_site import MoneySite, money_site
from bench.servers import require_tigerbeetle
from harness.lastro import run_lastro
from harness.money import cpf_of
from harness.process import wait_until
from harness.rail import wait_for_consumer

WALLETS = int(os.environ.get("BENCH_WALLETS", 1_000_000))
LIVE_WALLETS = 10_000
LIVE_PER_S = 500
PATIENCE_S = 3600

KEYS = ["import_per_s", "reconcile_per_s", "reconcile_peak_mib", "live_p99_kept"]


def timed_command(site: MoneySite, *words: object) -> tuple[float, dict]:
    """The seconds that it took, and its report. It must find nothing wrong."""
    began = time.monotonic()
    server = {"LASTRO_URL": site.server.url, "LASTRO_TOKEN": site.server.token}
    run = run_lastro(*words, "--json", timeout=PATIENCE_S, **server)
    seconds = time.monotonic() - began
    if run.returncode != 0:
        raise RuntimeError(f"lastro {words[0]} ended with {run.returncode}: {run.stdout[:500]}")
    return seconds, json.loads(run.stdout)


def write_wallets(path: Path) -> None:
    with path.open("w") as file:
        file.write("agência;conta;nome;CPF/CNPJ;saldo\n")
        file.writelines(
            f"0042;{n + 1};Titular {n};{cpf_of(n)};{n % 900 + 1},50\n" for n in range(WALLETS)
        )


def restart(site: MoneySite, interval_ms: int) -> None:
    site.server.stop()
    site.server.env["RECONCILE_INTERVAL_MS"] = str(interval_ms)
    site.server.start()
    wait_for_consumer(site.server)


def settle_down(site: MoneySite) -> None:
    def is_published() -> bool:
        log = site.bank.get("/v1/events/sinks")
        published = {sink["name"]: sink["position"] for sink in log["sinks"]}["jetstream"]
        waiting = site.database.value("SELECT EXISTS (SELECT FROM lastro.outbox)")
        return not waiting and published >= (log["last_position"] or 0)

    wait_until(is_published, "the import's events to be published", PATIENCE_S)
    site.database.query("VACUUM ANALYZE")
    site.database.query("CHECKPOINT")


def live_p99_ms(site: MoneySite, interval_ms: int, seconds: float) -> float:
    before = site.bank.get("/v1/reconciliation")["started"]
    restart(site, interval_ms)
    with site.live_pix(LIVE_PER_S) as report:
        time.sleep(seconds)
    after = site.bank.get("/v1/reconciliation")
    if after["open_findings"] or (after["started"] > before) != (interval_ms > 0):
        raise RuntimeError(f"reconciliation did not go as it should: {after}")
    return report["p99_ms"]


def run_round(wanted: set[str], seconds: float) -> dict[str, float]:
    with money_site(RECONCILE_INTERVAL_MS=0) as site:
        write_wallets(site.directory / "wallets.csv")
        spent, _ = timed_command(site, "wallets", "import", site.directory / "wallets.csv")
        found = {"import_per_s": WALLETS / spent}
        progress(f"  imported {WALLETS:,} wallets in {spent:.1f} s")
        if wanted == {"import_per_s"}:
            return found
        settle_down(site)
        restart(site, 0)
        for name in ("first", "next"):
            spent, report = timed_command(site, "reconcile")
            progress(f"  the {name} pass took {spent:.1f} s: {report['checked']}")
            if report["checked"]["wallets"] != WALLETS:
                raise RuntimeError("the pass left wallets out")
        found["reconcile_per_s"] = WALLETS / spent
        found["reconcile_peak_mib"] = site.server.status("VmHWM") / 1024
        if "live_p99_kept" in wanted:
            site.open_wallets(min(LIVE_WALLETS, WALLETS), funds="1.00")
            timed_command(site, "reconcile")
            found["alone"] = live_p99_ms(site, 0, seconds)
            found["beside"] = live_p99_ms(site, 1, seconds)
    return found


def main(arguments: list[str]) -> None:
    options = parse_options("books", __doc__, KEYS, arguments)
    require_tigerbeetle()
    wanted = set(options.figures)
    runs = [run_round(wanted, 5 * options.seconds) for _ in range(options.rounds)]
    ours = {part: [run[part] for run in runs] for part in runs[0]}
    figures = {
        "import_per_s": lambda key: Figure(key, ours[key], "wallets/s", at_least=20_000),
        "reconcile_per_s": lambda key: Figure(key, ours[key], "wallets/s", at_least=50_000),
        "reconcile_peak_mib": lambda key: Figure(key, ours[key], "MiB", at_most=256),
        "live_p99_kept": lambda key: advantage(
            key, ours["beside"], ours["alone"], "ms", 0.67, less_is_better=True
        ),
    }
    print_figures([figures[key](key) for key in KEYS if key in wanted])
