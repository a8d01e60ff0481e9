"""`lastro simulate` against real servers, and the connector's schemas against what the two say."""

import json
import urllib.error
import urllib.request

import pytest
from jsonschema import Draft202012Validator

from harness.lastro import run_lastro
from harness.money import NOON, Bank, accepted
from harness.process import ROOT, free_port, wait_until
from harness.rail import announced
from harness.simulator import Simulator, missing_sorts, recorded

DAY = NOON[:10]
SCHEMA = json.loads((ROOT / "docs/connector.schema.json").read_text())
UNFINISHED = """SELECT count(*) FROM lastro.payments
                WHERE state IN ('pending', 'resolving', 'processing') OR next_state IS NOT NULL"""
FAULTS = {"reject_percent": 10, "duplicate_percent": 20, "silent_percent": 5, "lost_percent": 5}


@pytest.fixture
def start_bank(start_serve, database, stack):
    def start(**settings):
        settings = {
            "SANDBOX_CLOCK": NOON,
            "MONEY_DEADLINE_MS": 30_000,
            "KEY_LOOKUP_TIMEOUT_MS": 600_000,
            "WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1",
            "WEBHOOK_RETRY_MS": 20,
            "WEBHOOK_ATTEMPTS": 100,
            **settings,
        }
        return stack.enter_context(Bank(start_serve(**settings), database))

    return start


@pytest.fixture
def simulate(stack, tmp_path_factory):
    return lambda bank, *words, **options: stack.enter_context(
        Simulator(tmp_path_factory.mktemp("simulator"), bank.server, *words, **options)
    )


def names_of(direction):
    return [each["$ref"].rpartition("/")[2] for each in SCHEMA["$defs"][direction]["oneOf"]]


def faults_of(event):
    schema = {"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{event['event']}"}
    return [fault.message for fault in Draft202012Validator(schema).iter_errors(event)]


def test_traffic_of_every_kind_under_faults_leaves_equal_books_and_fits_the_schemas(
    start_bank, simulate, start_nats, database
):
    bank = start_bank(NATS_URL=start_nats().url, RAIL_INQUIRY_MS=500)
    rail = simulate(bank, open_wallets=8, incoming_rate=200, caller_rate=400, delay_ms=20, **FAULTS)
    wait_until(lambda: not missing_sorts(database), "payments of every sort", 100)
    counts = rail.stop()
    assert not {"refused.invalid_field", "refused.missing_field", "refused.unknown_route"} & set(
        counts
    )
    rail.start(incoming_rate=0, caller_rate=0)
    wait_until(lambda: database.value(UNFINISHED) == 0, "every verdict", 120)
    wait_until(lambda: rail.agrees_with(database, DAY), "the books to agree", 60)
    bank.tell(echo := {"event": "rail.echo", "id": "check-1", "text": "hello"})
    rail.stop()
    assert bank.letters() == []

    sent = [event for name in names_of("to_connector") for event in announced(database, name)]
    told = [*rail.messages(), echo]
    samples = {}
    for event in sent + told:
        samples.setdefault((event["event"], *sorted(event)), event)
    for event in samples.values():
        assert faults_of(event) == [], event
    assert {event["event"] for event in sent} == set(names_of("to_connector"))
    assert set(names_of("from_connector")) - {event["event"] for event in told} == {
        "payment.accepted"
    }


def test_the_schema_is_valid_and_refuses_what_is_wrong():
    Draft202012Validator.check_schema(SCHEMA)
    verdict = {"event": "payment.accepted", "payment_id": "00001a57-0000-0000-0000-000000000000"}
    assert Draft202012Validator(SCHEMA).is_valid(verdict)
    assert faults_of({**verdict, "event": "payment.settled", "amount": "1050"})
    assert faults_of({**verdict, "event": "payment_request"})


def test_over_http_its_statement_agrees_with_the_records(start_bank, simulate, database, tmp_path):
    bank = start_bank()
    rail = simulate(bank, open_wallets=3, incoming_rate=1000, count=40, duplicate_percent=50)
    wait_until(lambda: rail.made() == 40 and rail.agrees_with(database, DAY), "the credits")
    counts = simulate(bank, "callers", caller_rate=1000, count=40).finish()
    made = "SELECT count(*) FROM lastro.payments WHERE NOT inbound AND kind <> 'med'"
    assert database.value(made) == counts["payments_created"] > 20
    wait_until(lambda: database.value(UNFINISHED) == 0, "every verdict")
    wait_until(lambda: rail.agrees_with(database, DAY), "the books to agree")
    assert rail.statement("2027-03-02").count("\n") == 1

    (tmp_path / "rail.csv").write_text(rail.statement(DAY))
    run = run_lastro(
        *("reconcile", "statement", tmp_path / "rail.csv", "--day", DAY, "--json"),
        *(
            "--as-of",
            bank.pay(bank.open_wallet(), "1.00", scheduled_for="2027-04-01")["created_at"],
        ),
        LASTRO_URL=bank.server.url,
        LASTRO_TOKEN=bank.server.token,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    bank.audit()

    forged = urllib.request.Request(f"http://{rail.address}/rail", b'{"event": "rail.inquiry"}')
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(forged)


def test_it_remembers_through_a_crash_and_refuses_for_good_what_it_never_saw(
    start_bank, simulate, start_nats, database
):
    nats = start_nats()
    bank = start_bank(NATS_URL=nats.url, RAIL_INQUIRY_MS=3_600_000)
    wallet = bank.open_wallet("10.00")
    rail = simulate(bank, silent_percent=100)
    paid = bank.pay(wallet, "1.00")
    wait_until(lambda: rail.settled(DAY), "the silent settlement")
    assert bank.payment(paid)["state"] == "processing"
    rail.kill()
    with rail.memory.open("a") as memory:
        memory.write('{"id": "cut sho')
    rail.start(silent_percent=0, lost_percent=100)
    lost = bank.pay(wallet, "2.00")

    bank.move_clock("2027-03-01T17:00:00Z")
    bank.wait_for(paid, "settled")
    assert bank.wait_for(lost, "failed")["rail_reason"] == "never_received"

    rail.stop()
    rail.start(lost_percent=0)
    request = next(each for each in bank.events(lost["id"]) if each["event"] == "payment_request")
    posing = {**request, "payment_id": wallet["id"]}
    for type, event in (("payment_request", request), ("order.shipped", posing)):
        body = json.dumps(event).encode()
        nats.jetstream("publish", f"lastro.events.{type}", body, headers={"Lastro-Type": type})
    last = bank.wait_for(bank.pay(wallet, "3.00"), "settled")
    assert [line[0] for line in rail.settled(DAY)] == [paid["id"], last["id"]]
    assert (bank.balance(wallet), bank.letters()) == (("6.00", "0.00"), [])


def test_what_it_could_not_deliver_goes_after_a_restart(start_bank, simulate, database):
    bank = start_bank()
    rail = simulate(bank, open_wallets=1, incoming_rate=1000, count=10, delay_ms=3_600_000)
    wait_until(lambda: rail.made() == 10, "the traffic")
    rail.kill()
    first = [message["amount"] for message in rail.messages()]
    rail.start(incoming_rate=0, delay_ms=0)
    wait_until(lambda: rail.agrees_with(database, DAY), "the books to agree")

    assert len(recorded(database)) == 10

    again = simulate(bank, incoming_rate=1000, count=10, delay_ms=3_600_000)
    wait_until(lambda: again.made() == 10, "the same traffic")
    again.stop()
    assert [message["amount"] for message in again.messages()] == first


def test_it_refuses_what_could_do_harm_and_says_why(start_bank, simulate, tmp_path):
    bank = start_bank(WEBHOOK_ALLOWED_NETWORKS=None)
    settings = {"LASTRO_URL": bank.server.url, "LASTRO_TOKEN": bank.server.token}

    def refusal(*words, status=1):
        run = run_lastro("simulate", *words, "--listen", f"127.0.0.1:{free_port()}", **settings)
        assert (run.returncode, run.stdout) == (status, "")
        return run.stderr

    assert "WEBHOOK_ALLOWED_NETWORKS=127.0.0.1" in refusal()
    bank.open_wallet("1.00")
    assert "add --play-money" in refusal("--incoming-rate", 1)
    assert accepted(bank.http.get("/v1/webhooks"))["webhooks"] == []
    assert "--caller-rate" in refusal("callers", status=2)

    other = tmp_path / "notes.txt"
    other.write_text("not its own")
    assert "is not a memory" in refusal("--play-money", "--memory", other)
    assert other.read_text() == "not its own"
    for damage in "nonsense", '{"number": 1, "message": 5}', '{"settlement": {"kind": "a,b"}}':
        other.write_text(f'{{"lastro_simulator_memory":1}}\n{{}}\n{damage}\n')
        assert "damaged at line 3" in refusal("statement", "--memory", other, "--day", DAY)
