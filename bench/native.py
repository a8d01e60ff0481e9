"""Official clients through lastro's native port, against the same clients connected directly.
docs/benchmarks.md describes the method."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bench.figures import Figure, advantage, alternate, parse_options, print_figures, progress
from bench.servers import fresh_cluster, fresh_directory, require_tigerbeetle
from harness import wire
from harness.cluster import Cluster
from harness.lastro import Lastro
from harness.load import WRITES, lasting, run_load
from harness.process import raise_file_limit
from harness.records import new_id

CROWD = 3000
TRANSFERS_EACH = 10

# Each rate's load, and its target.
RATES = {
    "rate_30_clients": ({"sessions": 30, "concurrency": 30, "one_per_request": True}, 3),
    "batch_rate": ({"events": 8189, "concurrency": 4}, 0.9),
}


@contextmanager
def pooler(cluster: Cluster) -> Iterator[Lastro]:
    with (
        fresh_directory() as directory,
        Lastro(directory, native=True, **cluster.settings) as server,
    ):
        yield server


def measure_rate(pooled: bool, seconds: float, **load: object) -> float:
    with fresh_cluster() as cluster, ExitStack() as stack:
        address = (
            stack.enter_context(pooler(cluster)).native_address if pooled else cluster.addresses
        )
        report = run_load(tb_addresses=address, audit=True, **WRITES, **lasting(seconds), **load)
    progress(
        f"  {'lastro' if pooled else 'direct':<7}{report['event_rate']:>9,.0f} transfers/s, "
        f"p50 {report['p50_ms']:.3f} ms, p99 {report['p99_ms']:.3f} ms"
    )
    return report["event_rate"]


def compare_rates(key: str, rounds: int, seconds: float) -> Figure:
    load, target = RATES[key]
    progress(key)
    sides = (functools.partial(measure_rate, pooled, seconds, **load) for pooled in (True, False))
    return advantage(key, *alternate(*sides, rounds=rounds), "transfers/s", target)


def count_clients_served() -> Figure:
    """All stay connected, and all have a transfer in flight at once."""
    progress(f"clients_served: {CROWD:,} clients, speaking the protocol from this one process")
    raise_file_limit()
    debit, credit = new_id(), new_id()
    with fresh_cluster() as cluster, pooler(cluster) as server, ExitStack() as stack:
        clients = [
            stack.enter_context(wire.WireClient(server.native_address)) for _ in range(CROWD)
        ]
        for client in clients:
            client.register()
        clients[0].call(wire.CREATE_ACCOUNTS, [wire.account(debit), wire.account(credit)])
        for _ in range(TRANSFERS_EACH):
            for client in clients:
                transfer = wire.transfer(new_id(), debit, credit)
                client.send(client.request(wire.CREATE_TRANSFERS, [transfer]))
            replies = [client.receive() for client in clients]
            clients = [
                client
                for client, reply in zip(clients, replies, strict=True)
                if reply and reply.command == wire.REPLY and reply.statuses == [[wire.CREATED]]
            ]
        with cluster.client() as auditor:
            [account] = auditor.lookup_accounts([credit])
        sessions = len(server.logged("session_ready"))
        peak_mib = server.peak_mib()
    progress(
        f"  {account.credits_posted:,} transfers on {sessions} sessions, in {peak_mib:.0f} MiB"
    )
    if (len(clients), account.credits_posted, sessions) != (CROWD, CROWD * TRANSFERS_EACH, 2):
        raise SystemExit(f"only {len(clients):,} clients had no error, or the audit failed")
    return Figure("clients_served", [len(clients)], "clients", at_least=2000)


def main(arguments: list[str]) -> None:
    keys = ["rate_30_clients", "clients_served", "batch_rate"]
    options = parse_options("native", __doc__, keys, arguments)
    require_tigerbeetle()
    print_figures(
        [
            compare_rates(key, options.rounds, options.seconds)
            if key in RATES
            else count_clients_served()
            for key in options.figures
        ]
    )
