"""lastro's relay against graphile-worker. docs/benchmarks.md describes the method."""

import asyncio
import base64
import functools
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import psycopg
from nats.aio.client import Client
from nats.aio.msg import Msg

from bench.figures import Figure, advantage, alternate, parse_options, print_figures, progress
from bench.graphile_worker import GraphileWorker
from bench.servers import fresh_directory
from bench.webhook_receiver import WebhookReceiver
from harness.http_client import HttpLedger
from harness.lastro import Lastro
from harness.money import ISPB
from harness.nats import Nats
from harness.postgres import Database, Postgres
from harness.process import Process

BACKLOG = 200_000
WEBHOOK_BACKLOG = 100_000
BURST = 1000
GROWTH = 10
KEYS = 10_000
IDLE_EVENTS = 300
IDLE_PAUSE_S = 0.01
STALL_S = 60
STREAM = "LASTRO_EVENTS"
SUBJECTS = "lastro.events.>"

# 300 bytes of JSON, in terms of the number n.
PAYLOAD = """'{"n":"' || lpad(n::text, 10, '0') || '","text":"' || repeat('x', 272) || '"}'"""


@dataclass
class Site:
    """Where one run takes place."""

    directory: Path
    database: Database


class Ours:
    name = "lastro"
    append = f"SELECT lastro.append_event('order.placed', 'key', {PAYLOAD}) FROM (SELECT 1 n) t"
    burst = (
        f"SELECT count(lastro.append_event('order.placed', 'key' || n, {PAYLOAD}))"
        f" FROM generate_series(1, {BURST}) n"
    )

    def __init__(self, site: Site) -> None:
        self.site = site
        with self.server():
            pass

    def server(self, **settings: object) -> Process:
        needed = {"LASTRO_ISPB": ISPB, "DATABASE_URL": self.site.database.url}
        return Lastro(self.site.directory, "serve", **needed, **settings)

    def load(self, count: int) -> None:
        self.site.database.query(
            "INSERT INTO lastro.outbox (type, key, payload)"
            f" SELECT 'order.placed', 'key' || mod(n, {KEYS}), {PAYLOAD}"
            f" FROM generate_series(1, {count}) n"
        )
        self.site.database.query("ANALYZE lastro.outbox")

    def subscribe(self, receiver: WebhookReceiver) -> dict[str, str]:
        """Starts the receiver, and returns the settings of a server that posts to it."""
        settings = {"WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1"}
        with self.server(**settings) as server, HttpLedger(server) as client:
            hook = {"url": receiver.url, "event_types": ["order.*"]}
            receiver.start(client.http.post("/v1/webhooks", json=hook).json()["secret"])
        return settings


def add_jobs(count: int) -> str:
    return (
        "SELECT count(*) FROM graphile_worker.add_jobs(ARRAY("
        f" SELECT ('deliver', {PAYLOAD}, null, null, null, null, null, null)"
        f" ::graphile_worker.job_spec FROM generate_series(1, {count}) n))"
    )


class Graphile:
    name = "graphile"
    append = f"SELECT graphile_worker.add_job('deliver', ({PAYLOAD})::json) FROM (SELECT 1 n) t"
    burst = add_jobs(BURST)

    def __init__(self, site: Site) -> None:
        self.site = site
        self.server().migrate()

    def server(self, **settings: object) -> GraphileWorker:
        return GraphileWorker(self.site.directory, self.site.database, **settings)

    def load(self, count: int) -> None:
        self.site.database.query(add_jobs(count))
        self.site.database.query("VACUUM ANALYZE graphile_worker._private_jobs")

    def subscribe(self, receiver: WebhookReceiver) -> dict[str, str]:
        secret = f"whsec_{base64.b64encode(os.urandom(32)).decode()}"
        receiver.start(secret)
        return {"WEBHOOK_URL": receiver.url, "WEBHOOK_SECRET": secret}


Side = type[Ours] | type[Graphile]


@contextmanager
def fresh_site() -> Iterator[Site]:
    settings = {"durable": True, "shared_buffers": "512MB", "max_wal_size": "8GB"}
    with fresh_directory() as directory, Postgres(directory, **settings) as postgres:
        yield Site(directory, postgres.create_database())


@contextmanager
def fresh_stream(site: Site) -> Iterator[Nats]:
    with Nats(site.directory) as nats:
        nats.jetstream("add_stream", name=STREAM, subjects=[SUBJECTS])
        yield nats


def wait_for_stream(nats: Nats, count: int) -> float:
    """The seconds between its first message and its last, by the server's own stamps."""
    seen, grew = 0, time.monotonic()
    while seen < count:
        time.sleep(0.25)
        reply = nats.run(lambda client: client.request(f"$JS.API.STREAM.INFO.{STREAM}", timeout=30))
        state = json.loads(reply.data)["state"]
        if state["messages"] > seen:
            seen, grew = state["messages"], time.monotonic()
        assert time.monotonic() - grew < STALL_S, f"stalled at {seen} of {count} events"
    assert seen == count, f"{seen} messages for {count} events"
    first, last = (datetime.fromisoformat(state[key]) for key in ("first_ts", "last_ts"))
    return (last - first).total_seconds()


def drain_to_jetstream(kind: Side, count: int, long_transaction: bool = False) -> float:
    with fresh_site() as site, fresh_stream(site) as nats, ExitStack() as stack:
        side = kind(site)
        if long_transaction:
            holder = stack.enter_context(site.database.connect())
            holder.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            holder.execute("SELECT pg_current_xact_id()")
        side.load(count)
        site.database.query("CHECKPOINT")
        with side.server(NATS_URL=nats.url):
            rate = count / wait_for_stream(nats, count)
    progress(f"  {kind.name:<9}{rate:>9,.0f} events/s over {count:,}")
    return rate


def idle_p99_ms(kind: Side) -> float:
    async def time_events(client: Client, connection: psycopg.Connection) -> list[float]:
        arrivals: asyncio.Queue[float] = asyncio.Queue()

        async def arrive(_: Msg) -> None:
            arrivals.put_nowait(time.perf_counter())

        await client.jetstream().subscribe(SUBJECTS, cb=arrive)
        latencies = []
        for _ in range(IDLE_EVENTS + 1):
            connection.execute(kind.append)
            started = time.perf_counter()
            connection.commit()
            latencies.append(await asyncio.wait_for(arrivals.get(), STALL_S) - started)
            await asyncio.sleep(IDLE_PAUSE_S)
        return sorted(1000 * latency for latency in latencies[1:])  # The first meets start-up.

    with (
        fresh_site() as site,
        fresh_stream(site) as nats,
        kind(site).server(NATS_URL=nats.url),
        site.database.connect() as connection,
    ):
        latencies = nats.run(lambda client: time_events(client, connection))
    p50, p99 = (latencies[len(latencies) * percent // 100] for percent in (50, 99))
    progress(f"  {kind.name:<9}p50 {p50:.2f} ms, p99 {p99:.2f} ms")
    return p99


def drain_to_webhook(kind: Side) -> float:
    with fresh_site() as site, WebhookReceiver(site.directory) as receiver:
        side = kind(site)
        settings = side.subscribe(receiver)
        side.load(WEBHOOK_BACKLOG)
        site.database.query("CHECKPOINT")
        with side.server(**settings):
            first, last = receiver.wait(WEBHOOK_BACKLOG)
    rate = WEBHOOK_BACKLOG / (last - first)
    progress(f"  {kind.name:<9}{rate:>9,.0f} webhooks/s")
    return rate


def burst_ms(kind: Side) -> float:
    with fresh_site() as site, WebhookReceiver(site.directory) as receiver:
        side = kind(site)
        with side.server(**side.subscribe(receiver)), site.database.connect() as connection:
            time.sleep(1)  # Past start-up.
            connection.execute(kind.burst)
            started = time.time()
            connection.commit()
            elapsed_ms = 1000 * (receiver.wait(BURST)[1] - started)
    progress(f"  {kind.name:<9}{elapsed_ms:>9.0f} ms")
    return elapsed_ms


def jetstream(wanted: set[str], rounds: int) -> list[Figure]:
    progress("Draining a backlog to JetStream")
    others = {
        "jetstream_rate": functools.partial(drain_to_jetstream, Graphile, BACKLOG),
        "rate_kept": functools.partial(drain_to_jetstream, Ours, GROWTH * BACKLOG, True),
    }
    others = {key: run for key, run in others.items() if key in wanted}
    ours, *rates = alternate(
        lambda: drain_to_jetstream(Ours, BACKLOG), *others.values(), rounds=rounds
    )
    return [
        advantage(key, ours, other, "events/s", 4)
        if key == "jetstream_rate"
        else advantage(key, other, ours, "events/s", 0.8)
        for key, other in zip(others, rates, strict=True)
    ]


def idle(_: set[str], rounds: int) -> list[Figure]:
    progress("One event at a time, from commit to a JetStream consumer")
    ours, theirs = alternate(
        lambda: idle_p99_ms(Ours), lambda: idle_p99_ms(Graphile), rounds=rounds
    )
    return [Figure("idle_p99_ms", ours, "ms", ours, theirs, at_most=10)]


def webhooks(_: set[str], rounds: int) -> list[Figure]:
    progress("Draining a backlog to a webhook endpoint")
    ours, theirs = alternate(
        lambda: drain_to_webhook(Ours), lambda: drain_to_webhook(Graphile), rounds=rounds
    )
    return [advantage("webhook_rate", ours, theirs, "webhooks/s", 3)]


def burst(_: set[str], rounds: int) -> list[Figure]:
    progress("A burst of webhooks, from commit to the last one's arrival")
    ours, theirs = alternate(lambda: burst_ms(Ours), lambda: burst_ms(Graphile), rounds=rounds)
    return [Figure("drain_1000_ms", ours, "ms", ours, theirs, at_most=250)]


# The figures that each part of the benchmark gives.
PARTS = {
    jetstream: ["jetstream_rate", "rate_kept"],
    webhooks: ["webhook_rate"],
    burst: ["drain_1000_ms"],
    idle: ["idle_p99_ms"],
}


def main(arguments: list[str]) -> None:
    keys = [key for part in PARTS.values() for key in part]
    options = parse_options("events", __doc__, keys, arguments)
    wanted = set(options.figures)
    parts = [part for part, gives in PARTS.items() if wanted & set(gives)]
    print_figures([figure for part in parts for figure in part(wanted, options.rounds)])
