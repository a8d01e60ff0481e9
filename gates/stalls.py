"""The stall matrix: each fault hits the gateway and a direct client at the same time."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from bench.figures import progress
from gates.rig import (
    ANY_REPORT,
    Network,
    Report,
    gateway,
    network_to,
    slowest_ms,
    three_replicas,
    untruths,
)
from gates.runner import Check, Shared
from harness.cluster import Cluster
from harness.load import WRITES, Load, directly, through
from harness.process import wait_until

DEADLINE_MS = 1500
FAULT_SECONDS = 3
BLACKHOLE_SECONDS = 8  # Long enough to open the breaker and to stretch the client's backoff.
HOGS_PER_CORE = 8
PACE = {"rate": 100, "timeout_ms": DEADLINE_MS, "duration_ms": 300_000}
PAYMENTS = {**WRITES, "chain": 2, "accounts": 100, "audit": True}


@dataclass
class Scene:
    cluster: Cluster
    network: Network
    until_served: ExitStack  # For what stays broken until service has returned without it.


# Each fault returns once the ledger can be reached again, and fails if it did not bite.


def blackhole(scene: Scene) -> None:
    with scene.network.cut():
        time.sleep(BLACKHOLE_SECONDS)
        scene.network.reset()  # What was sent meanwhile is lost, so the clients must resend.


def delay(scene: Scene) -> None:
    scene.network.delay(0.2)
    time.sleep(FAULT_SECONDS)
    scene.network.delay(0)


def reset(scene: Scene) -> None:
    before = scene.network.connections_made
    for _ in range(FAULT_SECONDS * 2):
        time.sleep(0.5)
        with scene.network.cut():
            time.sleep(0.05)  # So that the reset takes a request with it.
            scene.network.reset()
    assert scene.network.connections_made > before, "no connection was reset"


def view_change(scene: Scene) -> None:
    view, primary = scene.cluster.primary()
    scene.until_served.enter_context(primary.paused())
    wait_until(lambda: scene.cluster.primary()[0] > view, "a new primary")


def cpu_hog(_: Scene) -> None:
    spin = f"import time\nwhile time.monotonic() < {time.monotonic() + FAULT_SECONDS}: pass"
    count = HOGS_PER_CORE * len(os.sched_getaffinity(0))
    hogs = [subprocess.Popen([sys.executable, "-S", "-c", spin]) for _ in range(count)]
    assert [hog.wait() for hog in hogs] == [0] * count


def eviction(scene: Scene) -> None:
    """A session in use is never the idlest, so the path is cut while 64 other clients register."""
    with scene.network.cut():
        scene.cluster.evict_everyone()


@dataclass
class Fault:
    name: str
    inflict: Callable[[Scene], None]
    return_limit_ms: int = 12_000
    sessions_lost: int = 0


FAULTS = [
    Fault("blackhole", blackhole),
    Fault("+200 ms", delay),
    Fault("TCP reset", reset),
    Fault("view change", view_change),
    Fault("CPU hog", cpu_hog),
    Fault("eviction", eviction, return_limit_ms=2000, sessions_lost=2),
]


def successes_by_second(load: Load) -> list[int]:
    return [int(count) for count in re.findall(r"(\d+) successes a second", load.log)]


def wait_for_service(loads: list[Load], seconds: float) -> None:
    """Until each load has had two good seconds running, both begun after now, or time is up."""
    begun = [len(successes_by_second(load)) + 1 for load in loads]
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        latest = [successes_by_second(load)[i:][-2:] for load, i in zip(loads, begun, strict=True)]
        if all(len(counts) == 2 and min(counts) >= PACE["rate"] / 2 for counts in latest):
            return
        time.sleep(0.1)


def return_ms(report: Report, ledger_back_unix_ms: float) -> float:
    """From the ledger's return to the end of the last spell without a successful call."""
    ends = [report["started_unix_ms"] + gap["to_ms"] for gap in report["gaps"]]
    return max([ledger_back_unix_ms, *ends]) - ledger_back_unix_ms


def unanswered(report: Report) -> int:
    """Calls that the generator gave up at their deadline."""
    sent, unsent = report["errors"]["codes"], report["refused"]["codes"]
    return sent.get("timed_out", 0) + unsent.get("never_left", 0)


def endure(fault: Fault, cluster: Cluster) -> Iterator[Check]:
    progress(f"  {fault.name}")
    with ExitStack() as stack:
        network = stack.enter_context(network_to(cluster))
        server = stack.enter_context(gateway(network.addresses))
        sides = [
            {"tb_addresses": network.addresses, **PAYMENTS},
            {**directly(cluster), **through(server), **PAYMENTS},
            {**through(server, "http"), "sample": 100},
        ]
        loads = [stack.enter_context(Load(**side, **PACE)) for side in sides]
        with ExitStack() as until_served:
            fault.inflict(Scene(cluster, network, until_served))
            back = time.time() * 1000
            wait_for_service(loads, fault.return_limit_ms / 1000 + 4)
        direct, *ours = [load.finish(ANY_REPORT) for load in loads]
        recreations = server.metric("tbgw_client_recreations_total")

    yield Check(
        f"{fault.name}: calls past their {DEADLINE_MS:,} ms deadline",
        sum(max(unanswered(each), slowest_ms(each) > DEADLINE_MS) for each in ours),
        exactly=0,
        beside=f"direct {unanswered(direct)}; our slowest {max(map(slowest_ms, ours)):,.0f} ms",
    )
    yield Check(
        f"{fault.name}: ms until service returns",
        max(return_ms(each, back) for each in ours),
        at_most=fault.return_limit_ms,
        beside=f"direct {return_ms(direct, back):,.0f}",
    )
    yield Check(
        f"{fault.name}: sessions recreated",
        recreations,
        exactly=fault.sessions_lost,
        beside=f"direct lost {direct['reconnects']}",
    )
    outcomes = ours[0]["outcomes"]
    yield Check(
        f"{fault.name}: untrue answers",
        sum(map(untruths, ours)),
        exactly=0,
        beside=f"{outcomes['unknown']} unknown, {outcomes['not_sent']} not sent",
    )


def run(shared: Shared) -> Iterator[Check]:
    for fault in FAULTS:
        yield from endure(fault, shared.get(three_replicas))
