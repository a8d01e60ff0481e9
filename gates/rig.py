"""What the gates share: three real replicas, gateways with default settings, and faults."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from bench.servers import fresh_cluster, fresh_directory
from harness.cluster import Cluster
from harness.lastro import Lastro
from harness.postgres import Postgres
from harness.process import Process
from harness.proxy import Proxy

Report = dict[str, Any]

# The size of the money path's gates.
PAYMENTS = int(os.environ.get("GATE_PAYMENTS", 100_000))

# What `lastro bench` exits with when it has a report, which the gate then judges.
ANY_REPORT = (0, 1, 3)

VIOLATIONS = {
    "partial": "chains stored in part",
    "duplicate": "chains created twice",
    "unbalanced": "accounts whose sums do not match",
    "altered": "transfers not stored as sent",
    "lost": "created or exists, but not in the ledger",
    "phantom": "failed or not sent, but in the ledger",
}


def three_replicas() -> AbstractContextManager[Cluster]:
    return fresh_cluster(3, options=["--cache-grid=256MiB"])


@contextmanager
def gateway(addresses: str) -> Iterator[Lastro]:
    with fresh_directory() as directory, Lastro(directory, TB_ADDRESSES=addresses) as server:
        yield server


def crash(victims: Iterable[Process]) -> None:
    """Ends each at once. PostgreSQL is many processes, so it has a way of its own."""
    for victim in victims:
        assert victim.running, f"it had died by itself:\n{victim.log[-2000:]}"
        (victim.crash if isinstance(victim, Postgres) else victim.kill)()


class Network:
    """A proxy before each replica. The replicas still reach one another directly."""

    def __init__(self, proxies: list[Proxy]) -> None:
        self.proxies = proxies
        self.addresses = ",".join(f"127.0.0.1:{proxy.port}" for proxy in proxies)

    @contextmanager
    def cut(self) -> Iterator[None]:
        with ExitStack() as stack:
            for proxy in self.proxies:
                stack.enter_context(proxy.holding())
            yield

    def delay(self, seconds: float) -> None:
        for proxy in self.proxies:
            proxy.delay = seconds

    def reset(self) -> None:
        for proxy in self.proxies:
            proxy.reset()

    @property
    def connections_made(self) -> int:
        return sum(proxy.connections_made for proxy in self.proxies)


@contextmanager
def network_to(cluster: Cluster) -> Iterator[Network]:
    with ExitStack() as stack:
        yield Network([stack.enter_context(Proxy(port)) for port in cluster.ports])


def untruths(report: Report) -> int:
    """Answers that cannot be true, and for writes those that the audit contradicts."""
    if report["operation"] != "create_transfers":
        return report["wrong"]
    return report["wrong"] + sum(report["audit"][kind] for kind in VIOLATIONS)


def slowest_ms(report: Report) -> float:
    return max(report["max_ms"], report["refused"]["max_ms"])
