"""Mixed traffic at a modest rate for half an hour, or SOAK_SECONDS: memory, descriptors, threads
and latency must be at the end what they were near the start."""

import os
import socket
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx

from bench.figures import progress
from bench.money_site import MoneySite, money_site
from gates.runner import Check, Shared
from harness.grpc_client import GrpcLedger
from harness.http_client import LedgerClient
from harness.keys import KEY, pay_by, resolve
from harness.money import Bank, accepted, pix_credit
from harness.process import wait_until
from harness.public import Person, public_settings
from harness.receiver import Receiver
from harness.records import account, transfer
from harness.rules import give_back, receive
from harness.wallets import place, try_capture

SECONDS = int(os.environ.get("SOAK_SECONDS", 1800))
SCENES_PER_S = 2
LIVE_PER_S = 1
WALLETS = 200
# The run has this many parts. The first is for warming up; the second and last are compared.
PARTS = 5


class Traffic:
    """Each scene is a few calls that belong together, and raises if one goes wrong."""

    def __init__(self, site: MoneySite) -> None:
        self.server, self.bank = site.server, site.bank
        self.wallets = self.bank.get("/v1/wallets", limit=WALLETS)["wallets"]
        self.wallet, self.other = self.wallets[:2]
        accounts = [account(), account()]
        self.bank.create_accounts(accounts)
        self.accounts = [each["id"] for each in accounts]
        self.scenes: list[Callable[[], None]] = [
            getattr(self, name) for name in vars(Traffic) if name.startswith("scene_")
        ]

    def play(self, turn: int) -> tuple[str, float]:
        """The scene's name, and the seconds that it took."""
        self.wallet, self.other = (self.wallets[(turn + n) % len(self.wallets)] for n in (0, 1))
        scene = self.scenes[turn % len(self.scenes)]
        started = time.perf_counter()
        scene()
        return scene.__name__.removeprefix("scene_"), time.perf_counter() - started

    def move(self, ledger: LedgerClient) -> None:
        results = ledger.create_transfers([transfer(*self.accounts, 1) for _ in range(3)])
        assert {result["outcome"] for result in results} == {"created"}, results
        assert all(ledger.lookup_accounts(self.accounts))

    def scene_ledger_over_http(self) -> None:
        self.move(self.bank)

    def scene_new_grpc_connection(self) -> None:
        with GrpcLedger(self.server) as ledger:
            self.move(ledger)

    def scene_pix_in_and_return(self) -> None:
        returned = give_back(self.bank, receive(self.bank, self.wallet, "5.00"), "1.00")
        self.bank.judge(returned, "settled")

    def scene_pix_out(self) -> None:
        self.bank.judge(self.bank.pay(self.wallet, "1.00"), "settled")

    def scene_rejected_ted(self) -> None:
        self.bank.judge(self.bank.pay(self.wallet, "1.00", "ted"), "rejected", reason="AC03")

    def scene_pix_by_key(self) -> None:
        payment = pay_by(self.bank, self.wallet, amount="1.00", pix_key=KEY)
        resolve(self.bank, payment)
        self.bank.judge(self.bank.wait_for(payment, "processing"), "settled")

    def scene_escrow(self) -> None:
        accepted(try_capture(self.bank, place(self.bank, self.wallet, "1.00"), self.other))

    def scene_new_wallet(self) -> None:
        self.bank.balance(self.bank.open_wallet())

    def scene_reads(self) -> None:
        self.bank.get(f"/v1/wallets/{self.wallet['id']}/statement", limit=2)
        self.bank.get("/v1/payments", limit=5)
        self.bank.get("/v1/calendar/2027-02-09")
        assert self.server.probe("/metrics")[0] == 200

    def scene_refusals(self) -> None:
        assert self.bank.try_pay(self.wallet, "99999999.00").status_code == 422
        assert self.bank.http.post("/v1/payments", content=b'{"kind": ').status_code == 400
        assert self.bank.http.get("/v1/wallets", headers={"Authorization": ""}).status_code == 401

    def scene_new_http_connections(self) -> None:
        """One is answered, one hangs up before its answer and one in the middle of its body."""
        with Bank(self.server) as caller:
            caller.balance(self.wallet)
        event = pix_credit(self.wallet, "1.00")
        body = httpx.Request("POST", self.server.url, json=event).content
        head = f"POST /v1/rail/events HTTP/1.1\r\nHost: lastro\r\nContent-Length: {len(body)}\r\n"
        head += f"Authorization: Bearer {self.server.token}\r\n\r\n"
        host, port = self.server.http_address.split(":")
        for sent in (body, body[:20]):
            with socket.create_connection((host, int(port))) as connection:
                connection.sendall(head.encode() + sent)

    def scene_public_device(self) -> None:
        with Person(self.server) as person:
            accepted(person.http.post("/devices"), 201)
            assert not person.is_signed_in


def measure(site: MoneySite) -> dict[str, float]:
    sql = "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend'"
    return {
        "memory (KiB)": site.server.status("RssAnon"),
        "descriptors": len(list(Path(f"/proc/{site.server.child.pid}/fd").iterdir())),
        "threads": site.server.status("Threads"),
        "database connections": site.database.value(sql),
    }


# A worker connects to the database when it first has a job, which may be late.
ALLOWED_RISE = {"memory (KiB)": 2048, "descriptors": 2, "threads": 0, "database connections": 2}

# What was measured in one part of the run, by name.
Samples = dict[str, list[float]]


def play_part(site: MoneySite, traffic: Traffic, turns: range) -> Samples:
    samples: Samples = defaultdict(list)
    started = time.monotonic()
    for turn in turns:
        time.sleep(max(0, started + (turn - turns.start) / SCENES_PER_S - time.monotonic()))
        name, seconds = traffic.play(turn)
        samples[name].append(seconds * 1000)
        if turn % len(traffic.scenes) == 0:
            for name, value in measure(site).items():
                samples[name].append(value)
    progress(f"  {measure(site)}")
    return samples


def compare(early: Samples, late: Samples) -> Iterator[Check]:
    for name, allowed in ALLOWED_RISE.items():
        before, after = (statistics.median_low(part.pop(name)) for part in (early, late))
        yield Check(f"rise in {name}", after - before, at_most=allowed, beside=f"from {before:,}")
    for name in early:
        # Whatever else runs on the machine slows some calls. What the server adds slows them all.
        before, after = (min(part[name]) for part in (early, late))
        medians = " to ".join(f"{statistics.median(part[name]):.1f}" for part in (early, late))
        what = f"{name.replace('_', ' ')}: late over early, at its fastest"
        yield Check(what, after / before, at_most=2, beside=f"median {medians} ms")


def run(_: Shared) -> Iterator[Check]:
    settings = public_settings(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    with Receiver() as receiver, money_site(**settings) as site:
        site.open_wallets(WALLETS, funds="1000.00")
        hook = {"url": receiver.url, "event_types": ["wallet.*"]}
        accepted(site.bank.http.post("/v1/webhooks", json=hook), 201)
        traffic = Traffic(site)
        turns = max(SECONDS * SCENES_PER_S // PARTS, len(traffic.scenes))
        with site.live_pix(LIVE_PER_S) as live:
            parts = [
                play_part(site, traffic, range(n * turns, (n + 1) * turns)) for n in range(PARTS)
            ]
        yield from compare(parts[1], parts[-1])
        yield Check("Pix over NATS", live["count"], at_least=SECONDS * LIVE_PER_S * 0.9)
        opened = sum(len(part["new_wallet"]) for part in parts)
        wait_until(lambda: len(receiver.requests) >= opened, "the last webhooks")
        yield Check("webhooks", len(receiver.requests), at_least=opened)
        errors = [line for line in site.server.log.splitlines() if '"level":"error"' in line]
        yield Check("errors logged", len(errors), exactly=0, beside="".join(errors[:1])[:200])
        site.bank.audit()
