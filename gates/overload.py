"""5,000 connections at once, and ten times the calls that the gateway will hold."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from gates.rig import ANY_REPORT, Network, Report, gateway, network_to, three_replicas, untruths
from gates.runner import Check, Shared
from harness.cluster import Cluster
from harness.lastro import Lastro
from harness.load import WRITES, Load, directly, through
from harness.process import wait_until

CONNECTIONS = 5000
INFLIGHT_LIMIT = 16384  # The default.
OFFERED = 10 * INFLIGHT_LIMIT
CALLS_PER_MS = 40
WAVES = 3
QUICK_MS = 100
FLAT = 1.25


def crowd(server: Lastro, cluster: Cluster, protocol: str) -> Iterator[Check]:
    """Every connection keeps one write in flight."""
    callers = {"connections": CONNECTIONS, "concurrency": CONNECTIONS, "duration_ms": 2000}
    targets = {**directly(cluster), **through(server, protocol)}
    with Load(**targets, **WRITES, **callers, audit=True) as load:
        time.sleep(1)
        connections = server.metric("lastro_connections", listener=protocol)
        report = load.report(ANY_REPORT)
    yield Check(f"{protocol} connections open at once", connections, at_least=CONNECTIONS)
    yield Check(
        f"{protocol}: their calls that failed or were untrue",
        report["calls"] - report["succeeded"] + report["reconnects"] + untruths(report),
        exactly=0,
        beside=f"of {report['calls']:,}; p99 {report['p99_ms']:,.0f} ms",
    )


def wave(server: Lastro, cluster: Cluster, network: Network, calls: int) -> Report:
    """Offers the calls while the ledger is out of reach, so that none makes room for another."""
    burst = {"profile": "burst", "calls": calls, "burst_ms": calls // CALLS_PER_MS}
    callers = {"connections": CONNECTIONS, "concurrency": calls}
    targets = {**directly(cluster), **through(server)}

    def refused() -> float:
        return server.metric("tbgw_errors_total", code="overloaded")

    before = refused()
    load = Load(**targets, **WRITES, **burst, **callers, audit=True)
    with ExitStack() as stack:
        with network.cut():
            stack.enter_context(load)
            time.sleep(burst["burst_ms"] / 1000)
            wait_until(lambda: refused() - before + server.metric("tbgw_inflight") >= calls, "all")
            held = server.metric("tbgw_inflight")
        return {**load.report(ANY_REPORT), "held": held}


def flood(server: Lastro, cluster: Cluster, network: Network) -> Iterator[Check]:
    # Twice, because new buffers become resident only as the heap is reused.
    for _ in range(2):
        wave(server, cluster, network, INFLIGHT_LIMIT)
    full_mib = server.peak_mib()
    waves = [wave(server, cluster, network, OFFERED) for _ in range(WAVES)]
    refusals = [each["refused"] for each in waves]
    yield Check(
        f"calls held, of {OFFERED:,} offered",
        max(each["held"] for each in waves),
        at_most=INFLIGHT_LIMIT,
    )
    yield Check(
        "calls neither served nor refused as overloaded",
        sum(
            OFFERED - each["succeeded"] - each["refused"]["codes"].get("overloaded", 0)
            for each in waves
        ),
        exactly=0,
        beside=f"{sum(each['calls'] for each in refusals):,} refused in {WAVES} waves",
    )
    yield Check("p99 of refusals, ms", max(each["p99_ms"] for each in refusals), at_most=QUICK_MS)
    yield Check("untrue answers", sum(map(untruths, waves)), exactly=0)
    yield Check(
        "peak memory, over that at the limit",
        server.peak_mib() / full_mib,
        at_most=FLAT,
        beside=f"{server.peak_mib():.0f} MiB against {full_mib:.0f} MiB",
    )


def run(shared: Shared) -> Iterator[Check]:
    cluster = shared.get(three_replicas)
    with gateway(cluster.addresses) as server:
        yield from crowd(server, cluster, "grpc")
        yield from crowd(server, cluster, "http")
    with network_to(cluster) as network, gateway(network.addresses) as server:
        yield from flood(server, cluster, network)
