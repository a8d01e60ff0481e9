"""Reconciliation scans, one straight after another, must not hold up payments."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from bench.figures import alternate, progress
from gates.rig import Report, gateway, three_replicas
from gates.runner import Check, Shared
from harness.lastro import Lastro
from harness.load import WRITES, Load, run_load, through

PAIRS = 5
STORED = 100_000
PAYMENTS = {**WRITES, "rate": 2000, "duration_ms": 3000, "warmup_ms": 200}
SCANS = {"operation": "lookup_transfers", "events": 8000, "sample": STORED, "concurrency": 1}


def pay(server: Lastro) -> Report:
    return run_load(**through(server), **PAYMENTS)


def pay_beside_scans(server: Lastro, allow_chunks: bool) -> Report:
    scanning = Load(**through(server), **SCANS, allow_chunks=allow_chunks, duration_ms=60_000)
    with scanning, Load(**through(server), **PAYMENTS) as paying:
        # Counted while payments flow, since scans run faster alone.
        before = server.metric("tbgw_rpc_duration_ms_count", operation="lookup_transfers")
        report = paying.report()
        after = server.metric("tbgw_rpc_duration_ms_count", operation="lookup_transfers")
        scanning.finish(exit_codes=(0,))
    report["scan_rate"] = (after - before) * 1000 / report["elapsed_ms"]
    return report


def run(shared: Shared) -> Iterator[Check]:
    with gateway(shared.get(three_replicas).addresses) as server:
        run_load(**through(server), **WRITES, events=4000, calls=STORED // 4000, concurrency=1)
        whole, alone, chunked = alternate(
            partial(pay_beside_scans, server, allow_chunks=False),
            partial(pay, server),
            partial(pay_beside_scans, server, allow_chunks=True),
            rounds=PAIRS,
        )
    alone_ms = [each["p99_ms"] for each in alone]
    for kind, reports in (("snapshot", whole), ("chunked", chunked)):
        beside_ms = [each["p99_ms"] for each in reports]
        ratios = [one / other for one, other in zip(beside_ms, alone_ms, strict=True)]
        progress(f"  {kind}: {' '.join(f'{each:.2f}' for each in ratios)}")
        yield Check(
            f"{kind} scans a second", median(each["scan_rate"] for each in reports), at_least=5
        )
        yield Check(
            f"write p99 beside {kind} scans, over alone",
            median(ratios),
            at_most=1.5,
            beside=f"{median(beside_ms):.1f} ms against {median(alone_ms):.1f} ms",
        )
