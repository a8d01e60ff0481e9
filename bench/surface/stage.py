"""An institution on its third day, with something in every table that a route reads."""

import base64
import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from bench.money_site import MoneySite, money_site, wait_for_checkpoint
from bench.servers import fresh_directory
from harness.books import HEADER, line_in
from harness.directory import join
from harness.disasters import command
from harness.money import NOON, accepted, pix_credit
from harness.process import wait_until
from harness.public import Person, create_event, public_settings
from harness.rail import publish
from harness.receiver import Receiver
from harness.rules import receive

SUNDAY, MONDAY, TUESDAY, WEDNESDAY = "2027-02-28", "2027-03-01", "2027-03-02", "2027-03-03"
LATER = "2027-06-01"
PATIENCE_S = 600
OPERATOR_TOKEN = "token-of-a-named-operator"
NOBODY = {"id": "", "branch": "0001", "number": "999999999"}
SECRET = f"whsec_{base64.b64encode(os.urandom(32)).decode()}"
PARTICIPANTS = "ISPB,Nome_Reduzido,Número_Código,Participa_da_Compe,Acesso_Principal,Nome_Extenso\n"
PARTICIPANTS += "".join(f"{n:08},BANCO {n},n/a,Não,RSFN,Banco {n}\n" for n in range(1, 200))
PARTICIPANTS += "99999A04,LOJA,999,Não,RSFN,Loja\n"


@dataclass(frozen=True)
class Size:
    wallets: int
    payments: int  # Over two days. A tenth are of one wallet, the busy one.
    backlog: int  # Of each kind of thing that waits for somebody.


class Stage:
    def __init__(self, site: MoneySite, size: Size, receiver: Receiver, person: Person) -> None:
        self.site, self.size, self.receiver, self.person = site, size, receiver, person
        self.bank, self.server, self.database = site.bank, site.server, site.database
        join(self.bank, self.bank, "home")
        self.hook = self.first("/v1/webhooks")
        site.open_wallets(size.wallets, funds="100000.00")
        listed = json.loads((site.directory / "wallets.json").read_text())
        self.busy, self.quiet = (self.bank.get(f"/v1/wallets/{listed[n]['id']}") for n in (0, -1))
        for next_day in (TUESDAY, WEDNESDAY):
            self._live_a_day()
            self.bank.move_clock(f"{next_day}T15:00:00Z")
        self.close(MONDAY, reason="daily")
        self._pile_up(listed)
        self._sign_up()
        self.post("/v1/participant-lists", **self.participant_list())
        self.bank.move_clock(f"{WEDNESDAY}T16:00:00Z")
        self.statement = self._write_statement()
        self.wait_for_sinks()
        wait_for_checkpoint(self.database)
        self.database.query("VACUUM ANALYZE")

    def post(self, path: str, /, **body: object) -> dict:
        response = self.bank.try_post(path, body or None)
        assert response.is_success, response.text
        return response.json()

    def first(self, path: str, **parameters: object) -> dict:
        """The first item of a list."""
        page = self.bank.get(path, **parameters)
        return next(value for value in page.values() if isinstance(value, list))[0]

    def close(self, day: str, **body: object) -> None:
        path = f"/v1/days/{day}/close"
        wait_until(lambda: self.bank.try_post(path, body).status_code == 200, path, PATIENCE_S)

    def block(self, wallet: dict) -> dict:
        credit = receive(self.bank, wallet, "1.00")
        return self.post("/v1/blocks", payment_id=credit["id"], reason="reported")

    def participant_list(self) -> dict:
        return {"content_base64": base64.b64encode(PARTICIPANTS.encode()).decode(), "reason": "new"}

    def file(self, name: str, text: str) -> Path:
        path = self.site.directory / name
        path.write_text(text)
        return path

    def wait_for_sinks(self) -> None:
        def is_delivered() -> bool:
            log = self.bank.get("/v1/events/sinks")
            waiting = self.database.value("SELECT EXISTS (SELECT FROM lastro.outbox)")
            return not waiting and all(
                sink["position"] >= log["last_position"] for sink in log["sinks"]
            )

        wait_until(is_delivered, "every event to be delivered", PATIENCE_S)

    def _live_a_day(self) -> None:
        twentieth = self.size.payments // 20
        self.site.load("in", count=twentieth * 6, window=4096)
        self.site.load("out", count=twentieth * 3, window=512)
        self.site.load("in", count=twentieth, window=4096, pick="first")

    def _pile_up(self, listed: list[dict]) -> None:
        site, count = self.site, self.size.backlog
        site.load("out", False, count=count, window=64)
        site.load("out", False, count=count, window=64, members=f',"scheduled_for":"{LATER}"')
        nobody = self.file("nobody.json", json.dumps([NOBODY]))
        site.load("in", False, count=count, window=64, wallets=nobody)
        publish(site.nats, [b'{"event": "unheard.of", "n": %d}' % n for n in range(count)])
        lines = (line_in(pix_credit(NOBODY, "1.00"), f"{SUNDAY}T15:00:00Z") for _ in range(count))
        unheard = self.file("unheard.csv", "\n".join([HEADER, *lines]))
        run = command(self.server, "reconcile", "statement", unheard, "--day", SUNDAY)
        assert run.returncode == 3, run.stderr
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(self.block, listed[: count // 2]))

    def _sign_up(self) -> None:
        accepted(self.person.sign_up(), 201)
        self.own_wallet = self.bank.get(
            f"/v1/wallets/{self.person.http.post('/wallet').json()['id']}"
        )
        key = {"pix_key": self.person.email, "reason": "registered"}
        accepted(self.bank.http.put(f"/v1/wallets/{self.own_wallet['id']}/pix-key", json=key))
        self.bank.http.put(
            f"/v1/wallets/{self.own_wallet['id']}/verification", json={"verified": True}
        )
        own = self.file("own.json", json.dumps([self.own_wallet]))
        self.site.load("in", count=self.size.backlog, wallets=own, amount="100.00")
        sql = """INSERT INTO lastro.users (email, name, tax_id)
                 SELECT n || '@example.com', name, tax_id
                 FROM lastro.users, generate_series(1, %s) n"""
        self.database.query(sql, self.size.wallets)
        self.venue_event = create_event(self.bank.http, size=1000)

    def _write_statement(self) -> Path:
        """The rail's, for Monday."""
        sql = """SELECT rail_id, id, inbound, amount FROM lastro.payments
                 WHERE created_at < %s AND rail_id IS NOT NULL"""
        lines = []
        for rail_id, id, inbound, amount in self.database.query(sql, TUESDAY):
            way = ",in" if inbound else f"{id},out"
            lines.append(f"{rail_id},{way},pix,{Decimal(amount) / 10_000:.2f},{NOON}")
        return self.file("monday.csv", "\n".join([HEADER, *lines]))


@contextmanager
def open_stage(size: Size, **settings: object) -> Iterator[Stage]:
    limits = ("SIGNUPS", "LOGINS", "DEVICES", "FAILURES", "CALLS")
    settings |= public_settings(**{f"LIMIT_{name}": 1_000_000 for name in limits})
    settings |= {"WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1", "HOLDS_MONITOR": "true"}
    settings |= {
        "RECONCILE_INTERVAL_MS": 0,
        "MONEY_DEADLINE_MS": 30_000,
        "CHECKPOINT_POLL_MS": 1000,
    }
    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver())
        tokens = stack.enter_context(fresh_directory()) / "tokens.ini"
        tokens.write_text(f"[operator]\ntoken = {OPERATOR_TOKEN}\nscope = admin\n")
        site = stack.enter_context(money_site(LASTRO_TOKENS_FILE=tokens, **settings))
        yield Stage(site, size, receiver, stack.enter_context(Person(site.server)))
