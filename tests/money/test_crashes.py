"""Every flow, stopped at each of its steps: by kill -9, or by a link that goes quiet."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import httpx
import pytest

from harness.http_client import HttpLedger
from harness.money import CPF, NOON, STRANGER, pix_credit, refusal
from harness.process import wait_until
from harness.proxy import Proxy

INTENT, OUTCOME = 1, 2

# A commit stops inside PostgreSQL for as long as a test holds the lock of its step.
GATES = f"""
    CREATE FUNCTION pass_gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_advisory_xact_lock_shared(
            CASE WHEN to_jsonb(NEW) ->> 'next_state' IS NULL THEN {OUTCOME} ELSE {INTENT} END);
        RETURN NULL;
    END $$;
    CREATE CONSTRAINT TRIGGER gate AFTER INSERT OR UPDATE ON lastro.payments
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pass_gate();
    CREATE CONSTRAINT TRIGGER gate AFTER INSERT ON lastro.wallets
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pass_gate()"""
WAITING = """SELECT pid FROM pg_stat_activity WHERE datname = current_database()
             AND wait_event = 'advisory' AND query ~* '^commit'"""
IN_FLIGHT = "SELECT count(*) FROM lastro.payments WHERE next_state IS NOT NULL"


class Stage:
    """An instance whose way to the ledger can be cut, and whose commits can be stopped."""

    def __init__(self, bank, link, ledger, connection):
        self.bank, self.link, self.ledger, self.connection = bank, link, ledger, connection
        self.now = datetime.fromisoformat(NOON)
        self.number = bank.ledger_number()
        bank.database.query(GATES)

    def value(self, sql):
        return self.connection.execute(sql).fetchone()[0]

    def ledger_size(self):
        where = {"ledger": self.number, "limit": 250}
        return len(self.ledger.query_accounts(**where) + self.ledger.query_transfers(**where))

    @contextmanager
    def gate(self, step):
        """Gives a function that waits for a commit to arrive, and names its process."""
        self.connection.execute("SELECT pg_advisory_lock(%s)", [step])
        yield lambda: wait_until(lambda: self.connection.execute(WAITING).fetchone(), "a commit")[0]
        # The second waits its turn behind the commit.
        for function in "unlock", "xact_lock":
            self.connection.execute(f"SELECT pg_advisory_{function}(%s)", [step])

    def recover(self):
        """Lets enough time pass for recovery to take over, and waits for it."""
        self.now += timedelta(minutes=2)
        self.bank.move_clock(self.now.isoformat())
        wait_until(lambda: self.value(IN_FLIGHT) == 0, "recovery", 60)


@pytest.fixture
def start_stage(start_bank, embedded_server, stack):
    def start(**settings):
        link = stack.enter_context(Proxy(int(embedded_server.native_address.rpartition(":")[2])))
        defaults = {"TB_ADDRESSES": f"127.0.0.1:{link.port}", "PIX_OUT_FEE": "0.50"}
        defaults |= {"RAIL_INQUIRY_MS": 86_400_000, "DATABASE_POOL_SIZE": 2}
        bank = start_bank(**{**defaults, **settings})
        ledger = stack.enter_context(HttpLedger(embedded_server))
        return Stage(
            bank, link, ledger, stack.enter_context(bank.database.connect(autocommit=True))
        )

    return start


def kill_at_commit(step, commits):
    def crash(stage, _scene, send):
        with stage.gate(step) as arrival:
            send()
            process = arrival()
            stage.bank.server.kill()
            if not commits:
                assert stage.value(f"SELECT pg_terminate_backend({process}, 60000)")

    return crash


def kill_at_ledger(lost):
    def crash(stage, scene, send):
        size, sent = stage.ledger_size(), stage.link.request_bytes
        with stage.link.holding(lost, once_sent=stage.bank.bytes_of_write(scene.code)):
            is_in_flight = send()
            if lost == "replies":
                wait_until(lambda: stage.ledger_size() > size, "the ledger to apply it")
            else:
                wait_until(lambda: is_in_flight() and stage.link.request_bytes > sent, "a request")
            stage.bank.server.kill()
            stage.link.reset()
        assert (stage.ledger_size() > size) == (lost == "replies")

    return crash


STEPS = {
    "before the intent commits": kill_at_commit(INTENT, commits=False),
    "with the intent's commit unanswered": kill_at_commit(INTENT, commits=True),
    "with the ledger's request lost": kill_at_ledger("requests"),
    "with the ledger's reply lost": kill_at_ledger("replies"),
    "before the outcome commits": kill_at_commit(OUTCOME, commits=False),
    "after the outcome commits": kill_at_commit(OUTCOME, commits=True),
}


@dataclass
class Scene:
    """A request, and what must be seen if it has had no effect, and once it has had one."""

    path: str
    body: dict
    look: Any
    before: Any
    after: Any
    events: list
    code: int  # Of a record that it writes to the ledger.


def credit(bank):
    wallet = bank.open_wallet()
    return Scene(
        "/v1/rail/events",
        pix_credit(wallet, "4.00"),
        lambda: bank.balance(wallet),
        before=("0.00", "0.00"),
        after=("4.00", "0.00"),
        events=["pix.received"],
        code=1001,
    )


def payment(bank):
    wallet = bank.open_wallet("10.00")
    return Scene(
        "/v1/payments",
        {"kind": "pix", "wallet_id": wallet["id"], "amount": "4.00", "creditor": STRANGER},
        lambda: bank.balance(wallet),
        before=("10.00", "0.00"),
        after=("5.50", "4.50"),
        events=["payment_request", "pix.processing"],
        code=1002,
    )


def verdict(bank, name, left, event):
    wallet = bank.open_wallet("10.00")
    return Scene(
        "/v1/rail/events",
        {"event": name, "payment_id": bank.pay(wallet, "4.00")["id"]},
        lambda: bank.balance(wallet),
        before=("5.50", "4.50"),
        after=(left, "0.00"),
        events=[event],
        code=1002,
    )


def settlement(bank):
    return verdict(bank, "payment.settled", "5.50", "pix.settled")


def rejection(bank):
    return verdict(bank, "payment.rejected", "10.00", "pix.failed")


def internal_payment(bank):
    wallet, other = bank.open_wallet("10.00"), bank.open_wallet()
    body = {"kind": "internal", "wallet_id": wallet["id"], "amount": "4.00"}
    return Scene(
        "/v1/payments",
        {**body, "creditor": {"wallet_id": other["id"]}},
        lambda: (*bank.balance(wallet), *bank.balance(other)),
        before=("10.00", "0.00", "0.00", "0.00"),
        after=("6.00", "0.00", "4.00", "0.00"),
        events=["internal.settled"],
        code=3001,
    )


def wallet_opening(bank):
    name = str(uuid.uuid4())
    return Scene(
        "/v1/wallets",
        {"holder": {"name": name, "tax_id": CPF}},
        lambda: bank.database.value("SELECT count(*) FROM lastro.wallets WHERE name = %s", name),
        before=0,
        after=1,
        events=["wallet.opened"],
        code=1,
    )


def committed_events(stage):
    sql = "SELECT id, type FROM lastro.outbox UNION ALL SELECT id, type FROM lastro.events"
    return set(stage.connection.execute(sql))


def play(stage, scene, step, has_intent):
    """Kills the instance in the middle of the request. Recovery alone must finish what was
    recorded, and the same request again must leave it done once."""
    bank, key = stage.bank, str(uuid.uuid4())
    earlier = committed_events(stage)
    with ThreadPoolExecutor(1) as pool, ExitStack() as cleanup:
        cleanup.callback(bank.server.kill)
        calls = []

        def send():
            calls.append(pool.submit(bank.try_post, scene.path, scene.body, key))
            return lambda: not has_intent or stage.value(IN_FLIGHT) == 1

        STEPS[step](stage, scene, send)
        assert isinstance(calls[0].exception(), httpx.TransportError), scene
    bank.server.start()
    stage.recover()
    is_recorded = step != "before the intent commits" if has_intent else step.startswith("after")
    assert scene.look() == (scene.after if is_recorded else scene.before), scene

    again = bank.try_post(scene.path, scene.body, key)
    assert again.is_success, (scene, again.text)
    assert again.json().get("outcome") in (None, "duplicate" if is_recorded else "applied"), scene
    assert scene.look() == scene.after, scene
    assert sorted(type for _, type in committed_events(stage) - earlier) == scene.events, scene


@pytest.mark.parametrize(
    "step",
    [pytest.param(step, marks=pytest.mark.threaded) if "after" in step else step for step in STEPS],
)
def test_a_crash_leaves_every_flow_done_once(start_stage, tmp_path, step):
    # The embedded ledger restarts sooner than a session with another, and is killed too.
    own_ledger = {} if "ledger" in step else {"TB_ADDRESSES": None, "LASTRO_DATA": tmp_path}
    stage = start_stage(WRITE_DEADLINE_MS=60_000, **own_ledger)
    for flow in credit, payment, settlement, rejection, internal_payment:
        play(stage, flow(stage.bank), step, has_intent=True)
    if "intent" not in step:
        play(stage, wallet_opening(stage.bank), step, has_intent=False)
    stage.bank.audit()


def hurried(bank, path, body, key, until):
    """Repeats a request, with little time, while a busy machine keeps it from its database."""

    def send():
        headers = {"Idempotency-Key": key, "Request-Timeout-Ms": "400"}
        answer = bank.http.post(path, json=body, headers=headers)
        assert until(answer) or answer.status_code >= 500, answer.text
        return until(answer) and answer

    return wait_until(send, "an answer")


def code_is(code):
    return lambda answer: answer.json().get("code") == code


@pytest.mark.threaded
def test_a_silent_ledger_leaves_work_pending_and_is_never_taken_for_an_answer(start_stage):
    stage = start_stage()
    bank = stage.bank
    paying, crediting, opening = payment(bank), credit(bank), wallet_opening(bank)
    with stage.link.holding():
        made = hurried(bank, paying.path, paying.body, "pay", lambda answer: answer.is_success)
        assert (made.status_code, made.json()["state"]) == (201, "pending")
        for _ in "first", "duplicate":
            hurried(bank, crediting.path, crediting.body, "credit", code_is("not_finished"))
        hurried(bank, opening.path, opening.body, "open", code_is("ledger_unavailable"))
        shown = bank.http.get(
            f"/v1/wallets/{paying.body['wallet_id']}", headers={"Request-Timeout-Ms": "400"}
        )
        assert shown.status_code in (503, 504), shown.text
        assert bank.events(made.json()["id"]) == []
    stage.recover()
    wait_until(lambda: bank.server.ready, "the breaker to close")
    assert bank.payment(made.json())["state"] == "processing"
    assert bank.tell(crediting.body) == "duplicate"
    assert (paying.look(), crediting.look(), opening.look()) == (paying.after, crediting.after, 0)
    bank.audit()


def test_an_uncertain_commit_says_to_repeat_the_key_and_pays_once(start_stage, database, stack):
    link = stack.enter_context(Proxy(database.port))
    stage = start_stage(DATABASE_URL=database.through(link.port).url)
    bank = stage.bank
    scenes = {INTENT: payment(bank), OUTCOME: payment(bank)}
    answers = {}
    for step, scene in scenes.items():
        with ThreadPoolExecutor(1) as pool, stage.gate(step) as arrival:

            def send(scene=scene, step=step):
                answer = bank.try_post(scene.path, scene.body, f"key {step}")
                return not answer.json().get("not_sent") and answer

            call = pool.submit(wait_until, send, "the request to be taken")
            arrival()
            link.reset()
            answers[step] = call.result()
        wait_until(lambda send=send: (answer := send()) and answer.is_success, "the repeat")
        stage.recover()

    assert refusal(answers[INTENT]) == (503, "commit_unknown")
    assert "same Idempotency-Key" in answers[INTENT].json()["detail"]
    assert (answers[OUTCOME].status_code, answers[OUTCOME].json()["state"]) == (201, "pending")
    assert stage.value("SELECT sum(reserved) FROM lastro.wallets") == 2 * 45_000
    bank.audit()
