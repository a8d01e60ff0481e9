"""kill -9 of TigerBeetle and of lastro under linked chains, then an audit and a full resubmit."""

import random
import time
from collections.abc import Iterator

from bench.figures import progress
from gates.rig import ANY_REPORT, VIOLATIONS, Report, crash, gateway, three_replicas
from gates.runner import Check, Shared
from harness.cluster import Cluster, Replica
from harness.lastro import Lastro
from harness.load import WRITES, Load, directly, run_load, through
from harness.process import wait_until

KILLS = 20
CHAINS = 200_000
INVALID_EVERY = 50
SHAPE = {**WRITES, "chain": 3, "invalid_every": INVALID_EVERY}
PACE = {"rate": 4000, "timeout_ms": 1500, "duration_ms": 3_600_000}


def serve_chains(server: Lastro, count: int) -> None:
    """Waits until that many more are created, so that the next kill meets calls in flight."""

    def created() -> float:
        return server.metric("tbgw_events_total", outcome="created") / SHAPE["chain"]

    wanted = created() + count
    while created() < wanted:
        seen = created()
        time.sleep(random.uniform(0.02, 0.1))
        wait_until(lambda seen=seen: created() > seen, "chains to be created", timeout=60)


def victims(cluster: Cluster, turn: int) -> list[Replica]:
    """Of every five turns, three take the primary, one a backup and one the whole cluster."""
    primary = cluster.primary()[1]
    backups = [replica for replica in cluster.replicas if replica is not primary]
    return [[primary], [primary], backups[:1], [primary], cluster.replicas][turn % 5]


def kill_and_restart(server: Lastro, *processes: Replica | Lastro) -> None:
    serve_chains(server, CHAINS // (2 * KILLS))
    crash(processes)
    for process in processes:
        process.start()


def judge_audits(first: Report, again: Report) -> Iterator[Check]:
    audits = [first["audit"], again["audit_before"], again["audit"]]
    for kind, meaning in VIOLATIONS.items():
        yield Check(meaning, sum(audit[kind] for audit in audits), exactly=0)
    yield Check("wrong verdicts", first["wrong"] + again["wrong"], exactly=0)


def judge_resubmit(again: Report) -> Iterator[Check]:
    before, outcomes = again["audit_before"], again["outcomes"]
    yield Check("chains missing before the resubmit", before["missing"], at_least=1)
    yield Check("resubmit: created", outcomes["created"], exactly=before["missing"])
    yield Check("resubmit: exists", outcomes["exists"], exactly=before["stored"])
    yield Check("resubmit: failed", outcomes["failed"], exactly=before["chains"] // INVALID_EVERY)
    yield Check("chains missing after it", again["audit"]["missing"], exactly=0)


def run(shared: Shared) -> Iterator[Check]:
    cluster = shared.get(three_replicas)
    with gateway(cluster.addresses) as server:
        chains = {**SHAPE, **directly(cluster), **through(server)}
        with Load(**chains, **PACE, audit=True) as load:
            for turn in range(KILLS):
                progress(f"  kills {turn + 1} of {KILLS}")
                kill_and_restart(server, *victims(cluster, turn))
                kill_and_restart(server, server)
            serve_chains(server, 1000)
            first = load.finish(ANY_REPORT)
        earlier = {"run_id": first["run_id"], "calls": first["calls"]}
        again = run_load(ANY_REPORT, **chains, **earlier, resubmit=True, concurrency=2048)

    outcomes = first["outcomes"]
    yield Check(
        f"chains created during {KILLS} + {KILLS} kills",
        outcomes["created"],
        at_least=CHAINS,
        beside=f"{outcomes['failed']:,} failed, {outcomes['not_sent']:,} not sent",
    )
    yield Check("chains that the kills left unknown", outcomes["unknown"], at_least=KILLS)
    yield from judge_audits(first, again)
    yield from judge_resubmit(again)
