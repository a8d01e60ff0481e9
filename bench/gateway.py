"""lastro against the Go gateway in bench/go, and against the official client used directly.
docs/benchmarks.md describes the method."""

import functools
import os
from collections.abc import Callable
from statistics import median
from typing import Any

from bench.figures import Figure, advantage, alternate, parse_options, print_figures, progress
from bench.servers import fresh_cluster, fresh_directory, require_tigerbeetle
from harness.go import GoGateway
from harness.lastro import Lastro
from harness.load import WRITES, directly, lasting, run_load, through

Report = dict[str, Any]
Runs = list[Report]

AUDITED_WRITES = {**WRITES, "audit": True}
SATURATING = {"concurrency": 1024, "connections": 16}
LOAD_SHARE_OF_GO_PEAK = 0.7
BATCH_EVENTS = 4096
BATCHES_IN_FLIGHT = 4
GROWTH = 10


def column(runs: Runs, key: str) -> list[float]:
    return [run[key] for run in runs]


class Benchmark:
    def __init__(self, rounds: int, seconds: float, with_embedded: bool) -> None:
        self.with_embedded = with_embedded
        self.rounds = rounds
        self.timing = lasting(seconds)

    def measure(self, name: str, **options: object) -> Report:
        report = run_load(**{**self.timing, **options})
        report["generator_share"] = (
            report["generator_cpu_ms"] / report["elapsed_ms"] / len(os.sched_getaffinity(0))
        )
        progress(
            f"  {name:<9}{report['event_rate']:>9,.0f} events/s, p50 {report['p50_ms']:.3f} ms, "
            f"p99 {report['p99_ms']:.3f} ms"
        )
        return report

    def direct(self, **options: object) -> Report:
        with fresh_cluster() as cluster:
            return self.measure("direct", **directly(cluster), **options)

    def gateway(self, kind: type, protocol: str = "grpc", **options: object) -> Report:
        """Set-up and the audit bypass the gateway, so its CPU time is the load's alone."""
        with (
            fresh_cluster() as cluster,
            fresh_directory() as directory,
            kind(directory, **cluster.settings) as server,
        ):
            cpu_seconds = server.cpu_seconds()
            targets = {**directly(cluster), **through(server, protocol)}
            report = self.measure(kind.__name__, **targets, **options)
            report["cpu_us"] = (server.cpu_seconds() - cpu_seconds) * 1e6 / report["calls"]
            report["peak_mib"] = server.peak_mib()
            return report

    def embedded(self) -> Report:
        """The write run on an empty ledger, and again once it holds GROWTH times what that made."""
        with fresh_directory() as directory, Lastro(directory) as server:
            write_run = {**through(server), **AUDITED_WRITES, **SATURATING}
            report = self.measure("embedded", **write_run)
            batches = -(-(GROWTH - 1) * report["calls"] // BATCH_EVENTS)
            run_load(**through(server), **WRITES, events=BATCH_EVENTS, concurrency=2, calls=batches)
            report["grown_rate"] = self.measure(f"at {GROWTH}x", **write_run)["rate"]
            return report

    def in_turn(self, title: str, *sides: Callable[[], Report]) -> list[Runs]:
        progress(title)
        return alternate(*sides, rounds=self.rounds)

    def against_go(
        self, title: str, *others: Callable[[], Report], **options: object
    ) -> list[Runs]:
        sides = (functools.partial(self.gateway, kind, **options) for kind in (Lastro, GoGateway))
        return self.in_turn(title, *sides, *others)

    def against_direct(self, title: str, **options: object) -> list[Runs]:
        return self.in_turn(
            title, lambda: self.gateway(Lastro, **options), lambda: self.direct(**options)
        )

    @functools.cached_property
    def write_runs(self) -> list[Runs]:
        """lastro's, Go's and, if its figures are wanted, the embedded ledger's."""
        others = [self.embedded] if self.with_embedded else []
        return self.against_go("Writes over gRPC", *others, **AUDITED_WRITES, **SATURATING)

    def writes(self) -> list[Figure]:
        ours, go, *_ = self.write_runs
        return [
            compare("write_rate", ours, go, "rate", "calls/s", 3),
            compare("cpu_per_call", ours, go, "cpu_us", "µs", 8, less_is_better=True),
            Figure("write_peak_mib", column(ours, "peak_mib"), "MiB", at_most=64),
            Figure("generator_cpu_share", column(ours, "generator_share"), "of all cores"),
        ]

    def reads(self) -> list[Figure]:
        ours, go = self.against_go("Lookups over gRPC", allow_writes=True, **SATURATING)
        return [compare("read_rate", ours, go, "rate", "calls/s", 3)]

    def latency(self) -> list[Figure]:
        go_peak = median(column(self.write_runs[1], "rate"))
        rate = round(go_peak * LOAD_SHARE_OF_GO_PEAK)
        ours, go = self.against_go(f"Writes at {rate:,} a second", **AUDITED_WRITES, rate=rate)
        return [
            compare("p50_at_load", ours, go, "p50_ms", "ms", 2, less_is_better=True),
            compare("p99_at_load", ours, go, "p99_ms", "ms", 1, less_is_better=True),
        ]

    def http(self) -> list[Figure]:
        ours, go = self.against_go(
            "Writes over HTTP", protocol="http", **AUDITED_WRITES, concurrency=256, connections=256
        )
        return [compare("http_rate", ours, go, "rate", "calls/s", 2)]

    def batches(self) -> list[Figure]:
        ours, direct = self.against_direct(
            "Batches", **AUDITED_WRITES, events=BATCH_EVENTS, concurrency=BATCHES_IN_FLIGHT
        )
        return [compare("batch_rate", ours, direct, "event_rate", "transfers/s", 0.9)]

    def embedded_ledger(self) -> list[Figure]:
        cluster, _, ours = self.write_runs
        grown = column(ours, "grown_rate")
        return [
            compare("embedded_rate", ours, cluster, "rate", "calls/s", 0.5),
            advantage("embedded_rate_kept", grown, column(ours, "rate"), "calls/s", 0.5),
        ]

    def hop(self) -> list[Figure]:
        runs = self.against_direct("A lone caller", **AUDITED_WRITES, concurrency=1)
        ours, direct = (column(side, "p50_ms") for side in runs)
        added = [one - other for one, other in zip(ours, direct, strict=True)]
        return [Figure("hop_ms", added, "ms", ours, direct, at_most=0.15)]


def compare(
    key: str, ours: Runs, theirs: Runs, measure: str, unit: str, at_least: float, **sense: bool
) -> Figure:
    return advantage(key, column(ours, measure), column(theirs, measure), unit, at_least, **sense)


# The figures that each part of the benchmark gives.
PARTS = {
    Benchmark.writes: ["write_rate", "cpu_per_call", "write_peak_mib", "generator_cpu_share"],
    Benchmark.reads: ["read_rate"],
    Benchmark.latency: ["p50_at_load", "p99_at_load"],
    Benchmark.http: ["http_rate"],
    Benchmark.batches: ["batch_rate"],
    Benchmark.embedded_ledger: ["embedded_rate", "embedded_rate_kept"],
    Benchmark.hop: ["hop_ms"],
}


def main(arguments: list[str]) -> None:
    keys = [key for part in PARTS.values() for key in part]
    options = parse_options("gateway", __doc__, keys, arguments)
    wanted = set(options.figures)
    require_tigerbeetle()
    parts = [part for part, gives in PARTS.items() if wanted & set(gives)]
    benchmark = Benchmark(options.rounds, options.seconds, Benchmark.embedded_ledger in parts)
    print_figures([figure for part in parts for figure in part(benchmark)])
