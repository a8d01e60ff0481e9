"""What a release stored, packed with what it answered: one archive for each, in releases/.

record_release.py makes an archive, and opens it with that release through this module. The tests
do the same with today's lastro, and compare.
"""

import json
import subprocess
import tarfile
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from harness.books import Books
from harness.keys import resolve
from harness.lastro import Lastro
from harness.money import ISPB, Bank, accepted
from harness.postgres import PROGRAMS
from harness.process import ROOT, wait_until
from harness.public import public_settings
from harness.wallets import collect, try_capture

RELEASES = Path(__file__).with_name("releases")
DUMP, LEDGER, RECORD = "database.sql", "ledger.mdb", "record.json"

# Nothing that is stored falls due within minutes of the first, and all of it has by the second.
OPENED_AT, FINISHED_AT = "2027-03-02T15:15:00Z", "2027-03-04T15:00:00Z"
FOR_EVER_S = 4_000_000_000


def operator(name):
    return {"Authorization": f"Bearer {name * 8}"}


def settings(directory, database):
    tokens = directory / "tokens.ini"
    tokens.write_text("".join(f"[{n}]\ntoken = {n * 8}\nscope = admin\n" for n in ("ana", "bia")))
    return public_settings(
        LASTRO_ISPB=ISPB,
        DATABASE_URL=database.url,
        LASTRO_TOKENS_FILE=tokens,
        SANDBOX_CLOCK=OPENED_AT,
        PIX_IN_FEE="0.10",
        PIX_OUT_FEE="0.25+1%",
        FEE_SPLITS="33%",
        COSIF_ACCOUNTS="wallets=9.0.0.00.01-1,reserve=9.0.0.00.02-2",
        RAIL_INQUIRY_MS=3_600_000,
        KEY_LOOKUP_TIMEOUT_MS=3_600_000,
        EVENTS_RETENTION_S=FOR_EVER_S,
        WEBHOOK_LOG_RETENTION_S=FOR_EVER_S,
        WEBHOOK_ALLOWED_NETWORKS="127.0.0.1",
        RECONCILE_INTERVAL_MS=0,
        MONEY_DEADLINE_MS=30_000,
        DATABASE_DEADLINE_MS=30_000,
        READ_DEADLINE_MS=10_000,
    )


def migration_digests():
    files = sorted((ROOT / "src/db/migrations").iterdir())
    return {path.name: sha256(path.read_bytes()).hexdigest() for path in files}


def unpack(archive):
    with tarfile.open(archive) as packed:
        return {name: packed.extractfile(name).read() for name in (DUMP, LEDGER, RECORD)}


def record_of(archive):
    return json.loads(unpack(archive)[RECORD])


@contextmanager
def opened(files, directory, database):
    """A bank that has started on the stored files, and moved their outbox to the log."""
    words = ["-Xq", "-1", "-v", "ON_ERROR_STOP=1", "-f", "-", "-o", "/dev/null", database.url]
    subprocess.run([PROGRAMS / "psql", *words], input=files[DUMP], check=True)
    server = Lastro(directory, "serve", **settings(directory, database))
    server.data.mkdir(mode=0o700)
    (server.data / LEDGER).write_bytes(files[LEDGER])
    with server, Bank(server, database) as bank:
        wait_until(lambda: not database.query("SELECT FROM lastro.outbox"), "the relay")
        yield bank


def answer_to(bank, path):
    response = bank.http.get(path)
    assert response.status_code == 200, (path, response.text)
    return response.json() if "json" in response.headers["Content-Type"] else response.text


def payments_in(bank, *states):
    found = collect(bank, "/v1/payments", "payments")
    return [payment for payment in found if payment["state"] in states]


def finish(bank):
    """Ends all that was left open, as the rail and the operators would. Returns the outcome."""
    stored = {payment["id"] for payment in collect(bank, "/v1/payments", "payments")}
    for payment in payments_in(bank, "resolving"):
        resolve(bank, payment)
    for payment in bank.get("/v1/stuck-payments")["payments"]:
        if payment["state"] == "processing":  # The first operator asked before the upgrade.
            path = f"/v1/stuck-payments/{payment['id']}/settle"
            accepted(bank.http.post(path, json={"reason": "agreed"}, headers=operator("bia")))
    bank.move_clock(FINISHED_AT)
    wait_until(lambda: not payments_in(bank, "pending", "scheduled"), "all that is due to go", 60)

    for payment in payments_in(bank, "processing", "review"):
        verdict = "rejected" if payment["kind"] == "ted" else "settled"
        assert bank.judge(payment, verdict) == "applied"
    wallets = collect(bank, "/v1/wallets", "wallets")
    for escrow in payments_in(bank, "held"):
        accepted(try_capture(bank, escrow, wallets[-1]))
    for block in bank.get("/v1/blocks", state="active")["blocks"]:
        accepted(bank.try_post(f"/v1/blocks/{block['id']}/release", {"reason": "cleared"}))
    for credit in bank.get("/v1/suspense")["payments"]:
        body = {"wallet_id": wallets[-1]["id"], "reason": "found"}
        accepted(bank.try_post(f"/v1/suspense/{credit['id']}/assign", body))
    books = Books(bank, bank)
    for finding in books.findings():
        books.adjust(finding)

    bank.audit()
    payments = collect(bank, "/v1/payments", "payments")
    return {
        "balances": {w["id"]: bank.get(f"/v1/wallets/{w['id']}")["balance"] for w in wallets},
        "states": {each["id"]: each["state"] for each in payments if each["id"] in stored},
        "accounts": bank.get("/v1/books/trial-balance")["accounts"],
    }
