"""The cost of the hop: what the gateway adds to the median latency of a lone caller's writes."""

from collections.abc import Iterator
from statistics import median

from bench.figures import alternate, progress
from gates.rig import gateway, three_replicas
from gates.runner import Check, Shared
from harness.load import WRITES, directly, run_load, through

# Many short pairs, because a disk's latency can drift by more than the limit within seconds.
PAIRS = 11
LONE_CALLER = {**WRITES, "accounts": 100, "concurrency": 1, "duration_ms": 400, "warmup_ms": 50}


def run(shared: Shared) -> Iterator[Check]:
    cluster = shared.get(three_replicas)
    with gateway(cluster.addresses) as server:
        ours, direct = alternate(
            lambda: run_load(**LONE_CALLER, **through(server))["p50_ms"],
            lambda: run_load(**LONE_CALLER, **directly(cluster))["p50_ms"],
            rounds=PAIRS,
        )
    added = [one - other for one, other in zip(ours, direct, strict=True)]
    progress(f"  by pair: {' '.join(f'{each:.2f}' for each in added)}")
    yield Check(
        "ms added to the p50",
        median(added),
        at_most=0.15,
        beside=f"{median(ours):.3f} ms against {median(direct):.3f} ms direct",
    )
