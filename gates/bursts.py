"""Bursts of 100 and of 5,000 writes in 100 ms, which the gateway must fuse into batches."""

from collections.abc import Iterator
from statistics import median

from bench.figures import alternate
from gates.rig import Report, gateway, three_replicas
from gates.runner import Check, Shared
from harness.lastro import Lastro
from harness.load import WRITES, directly, run_load, through

BURST = {**WRITES, "profile": "burst", "burst_ms": 100, "audit": True}
CALLS_PER_REQUEST = 10


def burst_through(server: Lastro, **options: object) -> Report:
    before = server.metric("tbgw_batch_size_estimate_count")
    report = run_load(**{**BURST, **through(server), **options})
    requests = server.metric("tbgw_batch_size_estimate_count") - before
    return {**report, "calls_per_request": report["calls"] / requests}


def least_fusion(reports: list[Report]) -> float:
    return min(each["calls_per_request"] for each in reports)


def judge(calls: str, reports: list[Report], fusing: list[Report], note: str = "") -> list[Check]:
    return [
        Check(
            f"{calls}: calls in each request",
            least_fusion(fusing),
            at_least=CALLS_PER_REQUEST,
            beside=note,
        ),
        Check(
            f"{calls}: calls over 600 ms",
            sum(each["over_600_ms"] for each in reports),
            exactly=0,
            beside=f"slowest {max(each['max_ms'] for each in reports):,.1f} ms",
        ),
    ]


def run(shared: Shared) -> Iterator[Check]:
    cluster = shared.get(three_replicas)
    direct = directly(cluster)  # So that set-up and audits are not counted as requests.
    with gateway(cluster.addresses) as server:
        # Calls 1 ms apart have nothing to fuse with if the ledger answers within 1 ms.
        spread, together = alternate(
            lambda: burst_through(server, **direct, calls=100),
            lambda: burst_through(server, **direct, calls=100, burst_ms=0),
        )
        note = f"sent at once; {least_fusion(spread):.2f} when sent 1 ms apart"
        yield from judge("100", spread + together, together, note)
        ours, unfused = alternate(
            lambda: burst_through(server, **direct, calls=5000),
            lambda: run_load(
                **BURST, **direct, calls=5000, one_per_request=True, timeout_ms=300_000
            ),
        )
    yield from judge("5,000", ours, ours)
    our_ms, unfused_ms = ([each["p99_ms"] for each in side] for side in (ours, unfused))
    yield Check(
        "5,000: p99 of one per request, over ours",
        median(their / our for our, their in zip(our_ms, unfused_ms, strict=True)),
        at_least=10,
        beside=f"{median(unfused_ms):,.0f} ms against {median(our_ms):,.1f} ms",
    )
