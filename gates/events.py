"""Events out and in on two instances, while lastro, PostgreSQL and NATS are killed in turn."""

import asyncio
import itertools
import json
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

import httpx
import nats
import psycopg
from nats.aio.msg import Msg

from bench.figures import progress
from bench.servers import fresh_directory
from gates.rig import crash
from gates.runner import Check, Shared
from harness import rail
from harness.lastro import Lastro
from harness.money import ISPB
from harness.nats import Nats
from harness.postgres import Database, Postgres
from harness.process import wait_until

EVENTS = 100_000
ROUNDS = 8
WRITERS = 3
GROUPS = 20  # Of keys. A transaction takes one group's next number, and announces it on each key.
GROUP_KEYS = 50
BURST = 100
POISON_EVERY = 200

# Short waits for a dead instance, so that every kill meets work in flight.
SETTINGS = {"LASTRO_ISPB": ISPB, "EVENTS_LEASE_MS": 500, "NATS_INBOX_ACK_WAIT_MS": 2000}

SCHEMA = f"""
    CREATE TABLE groups AS SELECT generate_series(1, {GROUPS}) AS id, 0 AS number;
    CREATE TABLE committed (id uuid)"""

WRITE = f"""
    WITH taken AS (UPDATE groups SET number = number + 1 WHERE id = %s RETURNING id, number)
    INSERT INTO committed
    SELECT lastro.append_event('order.placed', id || '-' || member, number)
    FROM taken, generate_series(1, {GROUP_KEYS}) AS member"""


@dataclass
class Traffic:
    """Writers and a rail connector, which go on through every failure until they are stopped."""

    database: Database
    broker: Nats
    servers: list[Lastro]
    stopping: threading.Event = field(default_factory=threading.Event)
    rollbacks: list[int] = field(default_factory=list)
    echoes: set[str] = field(default_factory=set)  # These two hold what a door has accepted.
    poisons: set[bytes] = field(default_factory=set)

    def write(self) -> None:
        while not self.stopping.wait(0.05):
            with suppress(psycopg.OperationalError), self.database.connect() as connection:
                while not self.stopping.wait(0.02):
                    connection.execute(WRITE, [random.randint(1, GROUPS)])
                    time.sleep(random.uniform(0, 0.02))  # So that commits overtake one another.
                    if random.random() < 0.1:
                        connection.rollback()
                        self.rollbacks.append(GROUP_KEYS)
                    else:
                        connection.commit()

    def message(self, door: str, number: int) -> bytes:
        """The caller keeps sending it until it is accepted."""
        id = f"{door}-{number}"
        if number % POISON_EVERY == 0:
            poison = json.dumps({"id": id}).encode()
            self.poisons.add(poison)
            return poison
        self.echoes.add(id)
        return rail.echo(id)

    def post(self) -> None:
        with ExitStack() as stack:
            doors = [stack.enter_context(rail.Rail(server)) for server in self.servers]

            def accepts(message: bytes) -> bool:
                with suppress(httpx.TransportError):
                    return random.choice(doors).send(message).status_code in (200, 422)
                return False

            for number in itertools.takewhile(self.goes_on, itertools.count()):
                message = self.message("http", number)
                wait_until(lambda message=message: accepts(message), "an HTTP door", 60)

    async def publish(self) -> None:
        async def ignore(_: Exception) -> None:
            pass

        client = await nats.connect(
            self.broker.url, reconnect_time_wait=0.05, max_reconnect_attempts=-1, error_cb=ignore
        )
        jetstream = client.jetstream(timeout=1)
        for first in itertools.takewhile(self.goes_on, itertools.count(step=BURST)):
            waiting = [self.message("nats", number) for number in range(first, first + BURST)]
            waiting += waiting[::10]
            deadline = time.monotonic() + 60
            while waiting:
                assert time.monotonic() < deadline, "NATS takes no message"
                sends = (jetstream.publish(rail.SUBJECT, each) for each in waiting)
                ends = zip(
                    waiting, await asyncio.gather(*sends, return_exceptions=True), strict=True
                )
                waiting = [each for each, end in ends if isinstance(end, Exception)]
                await asyncio.sleep(0.05)
        await client.close()

    def goes_on(self, _: int) -> bool:
        return not self.stopping.wait(0.01)


def await_movement(traffic: Traffic, events: int) -> None:
    """Until that many have committed, and both the sink and the inbox are seen at work."""
    database = traffic.database
    receipts = "SELECT count(*) FROM lastro.inbox_receipts WHERE id LIKE 'nats-%'"
    applied, published = database.value(receipts), traffic.broker.count()

    def moved() -> bool:
        time.sleep(random.uniform(0.05, 0.2))
        return (
            database.value("SELECT sum(number) FROM groups") * GROUP_KEYS >= events
            and database.value(receipts) > applied
            and traffic.broker.count() > published
        )

    wait_until(moved, "events to flow", timeout=60)


def kill_in_turn(traffic: Traffic, postgres: Postgres) -> None:
    """Each alone, and then all together, which start again in the order of `everything`."""
    first, second = traffic.servers
    everything = [postgres, traffic.broker, first, second]
    turns = [[first], [postgres], [second], [traffic.broker]] * ROUNDS
    turns.insert(len(turns) // 2, everything)
    for turn, victims in enumerate(turns, 1):
        await_movement(traffic, EVENTS * turn // (len(turns) + 1))
        progress(f"  kills {turn} of {len(turns)}")
        crash(victims)
        for victim in victims:
            victim.start()
    await_movement(traffic, EVENTS)


def drain(traffic: Traffic) -> list[Msg]:
    rail.wait_for_acknowledgements(traffic.broker)
    backlog = """SELECT EXISTS (SELECT FROM lastro.outbox) OR needed_from IS NOT NULL
                        OR position < (SELECT max(position) FROM lastro.events)
                 FROM lastro.sinks WHERE name = 'jetstream'"""
    wait_until(lambda: not traffic.database.value(backlog), "the sink to catch up", 60)
    return traffic.broker.messages()


def judge_outbox(traffic: Traffic, orders: dict[str, Msg], repeats: int) -> Iterator[Check]:
    committed = {id for (id,) in traffic.database.query("SELECT id::text FROM committed")}
    numbers = defaultdict(list)
    for message in orders.values():
        numbers[message.headers["Lastro-Key"]].append(int(message.data))
    disordered = sum(seen != sorted(seen) for seen in numbers.values())
    kills = f"each of the four killed {ROUNDS + 1} times"
    yield Check("events committed", len(committed), at_least=EVENTS, beside=kills)
    yield Check("events rolled back", sum(traffic.rollbacks), at_least=EVENTS // 50)
    yield Check(
        "events lost", len(committed - orders.keys()), exactly=0, beside=f"{repeats} repeats"
    )
    yield Check("events from a rollback", len(orders.keys() - committed), exactly=0)
    yield Check("keys out of order", disordered, exactly=0, beside=f"of {len(numbers):,}")


def judge_inbox(traffic: Traffic, echoes: list[Msg], deaths: list[Msg]) -> Iterator[Check]:
    effects = Counter(json.loads(message.data)["id"] for message in echoes)
    letters = dict(traffic.database.query("SELECT id::text, payload FROM lastro.dead_letters"))
    announced = Counter(json.loads(message.data)["id"] for message in deaths)
    yield Check("inbox messages accepted", len(traffic.echoes), at_least=EVENTS // 10)
    yield Check("inbox effects missing", len(traffic.echoes - effects.keys()), exactly=0)
    yield Check("inbox effects in excess", (effects - Counter(traffic.echoes)).total(), exactly=0)
    yield Check("dead letters", len(letters), exactly=len(traffic.poisons))
    yield Check("poison without a letter", len(traffic.poisons - set(letters.values())), exactly=0)
    yield Check("letters not announced once", sum(announced[id] != 1 for id in letters), exactly=0)


def judge(traffic: Traffic, messages: list[Msg]) -> Iterator[Check]:
    """Reads as a subscriber does: the first delivery of each event id counts."""
    events: dict[str, dict[str, Msg]] = defaultdict(dict)
    for message in messages:
        events[message.subject.removeprefix("lastro.events.")].setdefault(
            message.headers["Lastro-Id"], message
        )
    repeats = len(messages) - sum(map(len, events.values()))
    yield from judge_outbox(traffic, events["order.placed"], repeats)
    yield from judge_inbox(
        traffic, [*events["rail.echoed"].values()], [*events["dead_letter.created"].values()]
    )


def run(_: Shared) -> Iterator[Check]:
    with ExitStack() as stack:
        directory = stack.enter_context(fresh_directory())
        postgres = stack.enter_context(Postgres(directory, durable=True))
        broker = stack.enter_context(Nats(directory))
        ledger = stack.enter_context(Lastro(directory / "ledger", native=True))
        settings = {**SETTINGS, "DATABASE_URL": postgres.admin.url, "NATS_URL": broker.url}
        settings |= {"TB_ADDRESSES": ledger.native_address}
        servers = [stack.enter_context(Lastro(directory / n, "serve", **settings)) for n in "ab"]
        postgres.admin.query(SCHEMA)
        traffic = Traffic(postgres.admin, broker, servers)
        jobs = [*[traffic.write] * WRITERS, traffic.post, lambda: asyncio.run(traffic.publish())]
        with ThreadPoolExecutor(len(jobs)) as pool:
            running = [pool.submit(job) for job in jobs]
            try:
                kill_in_turn(traffic, postgres)
            finally:
                traffic.stopping.set()
        for job in running:
            job.result()
        yield from judge(traffic, drain(traffic))
