"""Stores a little of everything with this build, and adds it to releases/: ./dev record-release."""

import base64
import io
import json
import re
import subprocess
import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path

from db import stored_state as stored
from harness.books import HEADER, Books, line_in, line_out
from harness.directory import join
from harness.keys import KEY, answer, look_up, pay_by, resolve
from harness.lastro import Lastro, run_lastro
from harness.money import CPF, NOON, STRANGER, Bank, accepted, pix_credit
from harness.postgres import PROGRAMS, Postgres
from harness.process import wait_until
from harness.proxy import Proxy
from harness.public import Person, create_event
from harness.rail import echo
from harness.receiver import Receiver
from harness.rules import give_back, pix_return, receive, set_limits, set_term, told
from harness.wallets import act, collect, place, try_capture, try_release

MONDAY, WEDNESDAY = "2027-03-01", "2027-03-03"
NOBODY = {"branch": "0001", "number": "999"}
WHY = {"reason": "for the record"}
PARTICIPANTS = f"""Lista de participantes ativos do Pix
 ;Nome Reduzido;ISPB;CNPJ;Tipo de Participação no SPI;Modalidade de Participação no Pix
1;PAGAÇÃO IP;{STRANGER["ispb"]};;Indireta;Provedor de Conta Transacional
"""

# What waits for the real clock is made due, so that the archive opens alike on any date.
MAKE_DUE = """UPDATE lastro.leases SET expires_at = 'epoch';
              UPDATE lastro.webhook_keys SET due_at = 'epoch';
              UPDATE lastro.budgets SET full_ns = 0"""


class Story:
    """Each method stores one kind of thing."""

    def __init__(self, bank):
        self.bank, self.books = bank, Books(bank, bank)
        self.record = {"requests": [], "rail_events": [], "paths": []}
        bank.http.event_hooks["response"].append(self.note)

    def note(self, response):
        request = response.request
        key = request.headers.get("Idempotency-Key")
        response.read()
        if request.url.path == "/v1/rail/events" and response.is_success:
            self.record["rail_events"].append(json.loads(request.content))
        elif key and response.status_code == 201:
            made = {"path": request.url.path, "key": key, "id": response.json()["id"]}
            self.record["requests"].append({**made, "body": json.loads(request.content)})

    def show(self, *paths):
        self.record["paths"] += paths

    def put(self, path, **body):
        accepted(self.bank.http.put(path, json=body | WHY))

    def closed_day(self, directory):
        """With a stuck payment, a hold across midnight, and two findings, of which one is open."""
        bank = self.bank
        self.shop = bank.open_wallet(holder={"name": "Açaí & Cia", "tax_id": STRANGER["tax_id"]})
        self.payer = bank.open_wallet()
        credits = [pix_credit(self.payer, amount) for amount in ("900.00", "7.00", "8.00")]
        for credit in credits:
            bank.tell(credit)
        bank.judge(paid := bank.pay(self.payer, "20.00", description='Aluguel, "março"'), "settled")
        stuck = bank.pay(self.payer, "21.00")
        place(bank, self.payer, "22.00")

        bank.move_clock("2027-03-02T15:10:00Z")
        wait_until(lambda: bank.payment(stuck).get("stuck"), "the payment to be stuck")
        path = f"/v1/stuck-payments/{stuck['id']}/settle"
        accepted(bank.http.post(path, json=WHY, headers=stored.operator("ana")), 202)
        file = directory / "statement.csv"
        file.write_text("\n".join([HEADER, line_in(credits[0]), line_out(paid)]))
        assert self.books.command("reconcile", "statement", file, "--day", MONDAY).returncode == 3
        self.books.adjust(self.books.findings()[0])
        day = f"/v1/days/{MONDAY}"
        wait_until(lambda: bank.try_post(f"{day}/close", WHY).status_code == 200, "the close")
        self.show(day, f"/v1/rail/statements/{MONDAY}", "/v1/findings/1", "/v1/findings/2")
        for part in "journal", "trial-balance", "in-flight":
            self.show(f"{day}/{part}", f"{day}/{part}?format=csv")

    def payments(self):
        bank, payer = self.bank, self.payer
        ted = {"event": "ted.credited", "control_number": "STR20270302000000001"}
        told(bank, pix_credit(self.shop, "300.00", end_to_end_id=None) | ted)
        bank.pay(payer, "1.00", "internal", creditor={"wallet_id": self.shop["id"]})
        for kind in "pix", "ted":
            bank.judge(bank.pay(payer, "2.00", kind), "settled")
            bank.judge(bank.pay(payer, "3.00", kind), "rejected", reason="AC03")
            bank.pay(payer, "4.00", kind)
            bank.pay(payer, "5.00", kind, scheduled_for=WEDNESDAY)
        cancelled = bank.pay(payer, "6.00", scheduled_for=WEDNESDAY)
        accepted(bank.try_post(f"/v1/payments/{cancelled['id']}/cancel"))
        bank.try_judge(doubted := bank.pay(payer, "7.00"), "settled", amount="0.07")
        bank.wait_for(doubted, "review")
        accepted(try_capture(bank, place(bank, payer, "8.00"), self.shop, amount="2.50"))
        accepted(try_release(bank, place(bank, payer, "9.00")))
        bank.tell(pix_credit(payer, "10.00", event="pix.notice"))

    def returns_and_blocks(self):
        bank, wallet = self.bank, self.bank.open_wallet()
        credit = receive(bank, wallet, "100.00")
        bank.judge(give_back(bank, credit, "10.00"), "settled")
        give_back(bank, credit, "11.00")
        bank.judge(sent := bank.pay(wallet, "50.00"), "settled")
        bank.tell(pix_return(sent, "5.00"))
        block = accepted(bank.try_post("/v1/blocks", {"payment_id": credit["id"], **WHY}), 201)
        accepted(bank.try_post(f"/v1/blocks/{block['id']}/refund", {"amount": "3.00", **WHY}), 201)
        receive(bank, self.shop, "12.00", cautionary_block=True)
        self.show(f"/v1/payments/{credit['id']}/returns")

    def wallet_terms(self):
        bank, borrower = self.bank, self.bank.open_wallet("5.00")
        set_term(bank, borrower, "overdraft", limit="50.00")
        bank.judge(bank.pay(borrower, "15.00"), "settled")
        set_term(bank, borrower, "caution", enabled=True)
        set_limits(bank, self.payer, per_payment="400.00", per_day="800.00")
        set_limits(bank, self.payer, per_payment="450.00", night_starts="22:00")
        act(bank, bank.open_wallet("13.00"), "block")
        act(bank, bank.open_wallet(), "close")
        row = {"branch": "12", "number": "345", "name": "Antiga", "tax_id": CPF, "balance": "14.00"}
        accepted(bank.try_post("/v1/wallet-imports", {"wallets": [row], **WHY}))

    def keys(self):
        bank, payer = self.bank, self.payer
        self.put(f"/v1/wallets/{self.shop['id']}/pix-key", pix_key="acai@example.com")
        code = accepted(bank.try_post("/v1/brcodes", {"wallet_id": self.shop["id"]}), 201)
        receive(bank, self.shop, "15.00", txid=code["txid"])
        lookup = resolve(bank, look_up(bank, payer, pix_key=KEY))
        pay_by(bank, payer, amount="16.00", lookup_id=lookup["id"])
        unknown = pay_by(bank, payer, amount="17.00", pix_key=KEY)
        bank.tell(answer(unknown, event="key.not_found"))
        pay_by(bank, payer, amount="18.00", pix_key=KEY)
        self.show(f"/v1/wallets/{self.shop['id']}/pix-key", f"/v1/brcodes/{code['id']}")
        self.show(f"/v1/key-lookups/{lookup['id']}")

    def institution(self):
        bank = self.bank
        bank.tell(pix_credit(NOBODY, "19.00"))
        self.books.adjust(wallet_id=self.shop["id"], entry="credit", amount="2.50")
        funding = {"direction": "in", "amount": "1000.00", **WHY}
        accepted(bank.try_post("/v1/reserve/fundings", funding), 201)
        self.put("/v1/calendar/2027-12-24", ted_closes="11:00")
        self.put("/v1/own-participants/87654321", name="Cooperativa", settler=None, active=True)
        listed = {"content_base64": base64.b64encode(PARTICIPANTS.encode()).decode(), **WHY}
        assert bank.http.post("/v1/participant-lists", json=listed).is_success
        self.show("/v1/calendar", "/v1/own-participants", "/v1/participant-lists/pix")

    def user(self):
        bank = self.bank
        with Person(bank.server) as person:
            accepted(person.sign_up(), 201)
            wallet = person.http.post("/wallet").json()
            bank.tell(pix_credit(wallet, "30.00"))
            body = {"kind": "internal", "amount": "1.00"}
            body["creditor"] = {name: self.shop[name] for name in ("branch", "number")}
            paid = person.http.post("/payments", json=body, headers={"Idempotency-Key": "lunch"})
        payment = {"key": "lunch", "body": body, "id": accepted(paid, 201)["id"]}
        self.record["user"] = {"email": person.email, "wallet": wallet["id"], "payment": payment}
        event = create_event(bank.http, networks=["192.0.2.0/24"])
        accepted(bank.http.post(f"/v1/venue-events/{event['id']}/cancel"))
        self.show("/v1/users", "/v1/venue-events")

    def directory(self):
        """The bank is its own directory, for as long as it takes to list its wallets."""
        bank = self.bank
        join(bank, bank, "south")
        accepted(bank.http.post("/v1/directory/announcements"))
        count = len(bank.get("/v1/wallets")["wallets"])
        wait_until(lambda: len(bank.get("/v1/wallet/wallets")["wallets"]) == count, "the directory")
        [hook] = bank.get("/v1/webhooks")["webhooks"]
        assert bank.http.delete(f"/v1/webhooks/{hook['id']}").is_success
        self.show("/v1/wallet/wallets")

    def letters_and_webhook(self):
        """The endpoint is left disabled, as its port will be another's by the time of a test."""
        bank = self.bank
        bank.send(echo("once"))
        bank.send(b"\xff is not JSON")
        discarded = bank.send(b'{"event": "no.such"}').json()["dead_letter_id"]
        accepted(bank.http.post(f"/v1/dead-letters/{discarded}/discard", json={"note": "noise"}))

        answers = {"delivered": 200, "dead": 500, "waiting": (503, {"Retry-After": 3600})}
        with Receiver(lambda request: answers[request.key]) as receiver:
            body = {"url": receiver.url, "event_types": ["order.*", "ted.*"]}
            hook = accepted(bank.http.post("/v1/webhooks", json=body), 201)
            path = f"/v1/webhooks/{hook['id']}"
            ids = {key: bank.database.append(key=key) for key in answers}
            wait_until(lambda: len(bank.get(f"{path}/deliveries")["deliveries"]) == 4, "attempts")
            wait_until(lambda: bank.letters(source="webhook"), "a dead letter")
            accepted(bank.http.patch(path, json={"enabled": False}))
        self.record["webhook"] = {"path": path, "secret": hook["secret"], "owed": [ids["waiting"]]}
        self.show(path, f"{path}/deliveries", f"/v1/dead-letters/{discarded}")

    def crash(self, link):
        """Leaves events in the outbox, and two chains in flight, of which the ledger has one."""
        bank = self.bank
        bank.move_clock("2027-03-02T15:30:00Z")
        with bank.database.connect() as sequencer:
            sequencer.execute("SELECT pg_advisory_xact_lock(1819505778, 2)")
            bank.pay(self.payer, "23.00", "ted")
            self.record["webhook"]["owed"].append(bank.database.append(key="unpublished"))
            bank.http.headers["Request-Timeout-Ms"] = "1000"
            with link.holding("replies"):
                for amount in "24.00", "25.00":
                    assert bank.pay(self.payer, amount)["state"] == "pending"
                bank.server.kill()
                link.reset()
            bank.database.query("""SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
                                   WHERE application_name LIKE 'lastro%'""")


def store(directory, database):
    """Returns the stored files, and the record of what made them."""
    with ExitStack() as stack:
        ledger = stack.enter_context(Lastro(directory / "ledger", native=True))
        link = stack.enter_context(Proxy(int(ledger.native_address.rpartition(":")[2])))
        settings = stored.settings(directory, database) | {"SANDBOX_CLOCK": NOON}
        settings |= {"WEBHOOK_ATTEMPTS": 2, "WEBHOOK_RETRY_MS": 1}
        server = Lastro(directory, "serve", TB_ADDRESSES=f"127.0.0.1:{link.port}", **settings)
        story = Story(stack.enter_context(Bank(stack.enter_context(server), database)))
        story.closed_day(directory)
        story.payments()
        story.returns_and_blocks()
        story.wallet_terms()
        story.keys()
        story.institution()
        story.user()
        story.directory()
        story.letters_and_webhook()
        assert len(story.books.reconcile()) == 1
        story.crash(link)
    database.query(MAKE_DUE)
    dump = subprocess.check_output([PROGRAMS / "pg_dump", "--no-owner", database.url])
    dump = re.sub(rb"(?m)^\\(un)?restrict \w+\n", b"", dump)  # Only the latest psql knows these.
    files = {stored.DUMP: dump, stored.LEDGER: (ledger.data / stored.LEDGER).read_bytes()}
    return files, story.record


def paths_of_lists(bank):
    lists = "wallets payments schedules blocks suspense stuck-payments adjustments reserve/fundings"
    lists += " findings actions days dead-letters books/journal books/trial-balance"
    yield from (f"/v1/{name}" for name in lists.split())
    for wallet in collect(bank, "/v1/wallets", "wallets"):
        yield from (f"/v1/wallets/{wallet['id']}{part}" for part in ("", "/statement", "/limits"))
    for payment in collect(bank, "/v1/payments", "payments"):
        yield f"/v1/payments/{payment['id']}/timeline"
    yield from (f"/v1/dead-letters/{letter['id']}" for letter in bank.letters())


def main():
    version = re.search(r"\d+\.\d+\.\d+", run_lastro("--version").stdout)[0]
    archive = stored.RELEASES / f"{version}.tar.xz"
    if archive.exists():
        raise SystemExit(f"{archive} exists, and what a release stored is never replaced")
    with tempfile.TemporaryDirectory() as temporary, Postgres(Path(temporary)) as postgres:
        files, record = store(Path(temporary), postgres.create_database())
        with stored.opened(files, Path(temporary), postgres.create_database()) as bank:
            paths = [*record.pop("paths"), *paths_of_lists(bank)]
            record["answers"] = {path: stored.answer_to(bank, path) for path in paths}
            record["finished"] = stored.finish(bank)
    record["migrations"] = stored.migration_digests()
    files[stored.RECORD] = json.dumps(record, indent=1, ensure_ascii=False).encode()
    with tarfile.open(archive, "x:xz") as packed:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            packed.addfile(member, io.BytesIO(content))
    print(archive)


if __name__ == "__main__":
    main()
