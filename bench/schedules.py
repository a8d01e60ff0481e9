"""A morning's scheduled TEDs beside live Pix. docs/benchmarks.md describes the method."""

import os
import time

from bench.figures import Figure, advantage, parse_options, print_figures, progress
from bench.money_site import MoneySite, money_site
from bench.servers import require_tigerbeetle
from harness.process import wait_until

TEDS = int(os.environ.get("BENCH_TEDS", "100000"))
TEDS_PER_WALLET = 10
LIVE_PER_S = 500
EXPECTED_PER_S = 3000
DAY = "2027-03-02"
REQUESTS = "lastro.events.transfer_request"
POLL_S = 0.05

KEYS = ["executed_per_s", "live_p99_kept"]


def measure_alone(site: MoneySite, seconds: float) -> float:
    report = site.load("in", rate=LIVE_PER_S, count=round(LIVE_PER_S * seconds), window=16384)
    progress(f"  Pix alone: p50 {report['p50_ms']:.1f} ms, p99 {report['p99_ms']:.1f} ms")
    return report["p99_ms"]


def execute(site: MoneySite) -> float:
    """TEDs a second, from the stroke of eight until JetStream has the last request."""
    began = time.monotonic()
    site.bank.move_clock(f"{DAY}T08:00:00-03:00")
    while (published := count_published(site)) < TEDS:
        if time.monotonic() - began > 60 + TEDS / 100:
            raise SystemExit(f"only {published} of {TEDS} TEDs were published")
        time.sleep(max(POLL_S, (TEDS - published) / (4 * EXPECTED_PER_S)))
    return TEDS / (time.monotonic() - began)


def count_published(site: MoneySite) -> int:
    stream = site.nats.jetstream("stream_info", "LASTRO_EVENTS", subjects_filter=REQUESTS)
    return (stream.state.subjects or {}).get(REQUESTS, 0)


def run() -> dict[str, float]:
    with money_site() as site:
        site.open_wallets(TEDS // TEDS_PER_WALLET, funds="1000.00")
        date = f',"scheduled_for":"{DAY}"'
        site.load("out", over_nats=False, kind="ted", count=TEDS, pick="each", members=date)
        site.bank.move_clock(f"{DAY}T07:00:00-03:00")
        backlog = "SELECT sum(events) FROM lastro.event_backlog() WHERE oldest IS NOT NULL"
        wait_until(lambda: not site.database.value(backlog), "the events to be published", 300)
        # What the night would have done, lest it slow the Pix that is the yardstick.
        with site.database.connect(autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
            connection.execute("CHECKPOINT")
        alone = measure_alone(site, TEDS / EXPECTED_PER_S)

        before = site.cpu_seconds()
        with site.live_pix(LIVE_PER_S) as live:
            per_s = execute(site)
        spent = ", ".join(
            f"{server} {1e6 * (used - before[server]) / TEDS:.0f}"
            for server, used in site.cpu_seconds().items()
        )
        progress(f"  Pix beside TEDs: p50 {live['p50_ms']:.1f} ms, p99 {live['p99_ms']:.1f} ms")
        progress(f"  {per_s:,.0f} TEDs/s; CPU µs each, with the live Pix: {spent}")

        held = "SELECT count(*) FROM lastro.payments WHERE kind = 'ted' AND state = 'processing'"
        if (site.database.value(held), count_published(site)) != (TEDS, TEDS):
            raise SystemExit("not every TED was held and published exactly once")
        site.bank.audit()
    return {"per_s": per_s, "alone": alone, "beside": live["p99_ms"]}


def main(arguments: list[str]) -> None:
    options = parse_options("schedules", __doc__, KEYS, arguments)
    require_tigerbeetle()
    runs = [run() for _ in range(options.rounds)]
    per_s, alone, beside = ([run[part] for run in runs] for part in ("per_s", "alone", "beside"))
    figures = [
        Figure("executed_per_s", per_s, "TEDs/s", at_least=EXPECTED_PER_S),
        advantage("live_p99_kept", beside, alone, "ms", 0.5, less_is_better=True),
    ]
    print_figures([figure for figure in figures if figure.key in options.figures])
