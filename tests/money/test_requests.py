"""What reaches the rail through the sinks, and what becomes of a payment whose messages die."""

import json
from collections import Counter

import pytest

from harness.money import accepted, refusal
from harness.process import wait_until
from harness.receiver import HANG, Receiver

REQUESTS = ["payment_request", "transfer_request", "rail.inquiry"]
HOOKS = {
    "WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1",
    "WEBHOOK_RETRY_MS": 20,
    "RAIL_INQUIRY_MS": 1_800_000,
    "EVENTS_LEASE_MS": 60_000,
}
WITHHELD = "lastro_rail_requests_withheld_total"


def subscribe(bank, receiver, types=("*",)):
    body = {"url": receiver.url, "event_types": types}
    return accepted(bank.http.post("/v1/webhooks", json=body), 201)


class Sinks:
    """JetStream and a webhook, each taking every event."""

    def __init__(self, bank, nats, receiver):
        self.bank, self.nats, self.receiver = bank, nats, receiver
        self.names = ["jetstream", subscribe(bank, receiver)["sink"]]

    def seen(self, payment):
        """The types of the payment's events, as each sink has delivered them."""
        published = [json.loads(message.data) for message in self.nats.messages()]
        posted = [request.value for request in list(self.receiver.requests)]
        return [
            [event["event"] for event in events if event.get("payment_id") == payment["id"]]
            for events in (published, posted)
        ]

    def wait(self, payment, type, times=1):
        def arrived():
            seen = self.seen(payment)
            return all(types.count(type) >= times for types in seen) and seen

        return wait_until(arrived, f"{type} at both sinks", 60)

    def stop(self):
        """Once every delivery is on record, since one that is not would come again."""
        sql = """SELECT bool_and(position = (SELECT max(position) FROM lastro.events)
                                 AND needed_from IS NULL) FROM lastro.sinks"""
        wait_until(lambda: self.bank.database.value(sql), "the sinks to catch up")
        self.bank.server.stop()

    def replay(self):
        for name in self.names:
            self.bank.database.query("SELECT lastro.replay_events(%s, 1)", name)


@pytest.fixture
def start_sinks(start_bank, start_nats, stack):
    def start(**settings):
        nats = start_nats()
        bank = start_bank(NATS_URL=nats.url, **HOOKS, **settings)
        return bank, Sinks(bank, nats, stack.enter_context(Receiver()))

    return start


@pytest.mark.threaded
def test_no_replay_or_restart_sends_the_request_of_a_final_payment_again(start_sinks):
    """Mojaloop once forwarded the duplicate of a committed transfer."""
    bank, sinks = start_sinks()
    wallet = bank.open_wallet("10.00")
    settled = bank.pay(wallet, "1.00", key="settled")
    rejected, waiting = bank.pay(wallet, "1.00", "ted"), bank.pay(wallet, "1.00")
    bank.move_clock("2027-03-01T16:00:00Z")
    for payment in settled, rejected, waiting:
        sinks.wait(payment, "rail.inquiry")
    bank.judge(settled, "settled")
    bank.judge(rejected, "rejected")
    sinks.wait(settled, "pix.settled")
    sinks.wait(rejected, "ted.failed")
    sinks.stop()
    sinks.replay()
    bank.server.start()

    assert bank.pay(wallet, "1.00", key="settled")["state"] == "settled"
    for payment, end in (settled, "pix.settled"), (rejected, "ted.failed"):
        for types in sinks.wait(payment, end, times=2):
            assert sorted(Counter(type for type in types if type in REQUESTS).values()) == [1, 1]
    sinks.wait(waiting, "payment_request", times=2)
    assert bank.server.metric(WITHHELD, outcome="dropped") >= 8


def test_requests_wait_out_a_halt_and_none_that_the_ledger_has_ended_follows_it(start_sinks):
    bank, sinks = start_sinks()
    database = bank.database
    wallet = bank.open_wallet("10.00")
    ended, forgotten, waiting = (bank.pay(wallet, "1.00") for _ in range(3))
    for payment in ended, forgotten, waiting:
        sinks.wait(payment, "payment_request")

    # As in a backup from before the settlement.
    row = "SELECT legs FROM lastro.payments WHERE id = %s"
    legs = database.value(row, forgotten["id"])
    bank.judge(forgotten, "settled")
    sinks.wait(forgotten, "pix.settled")
    sinks.stop()
    forget = "UPDATE lastro.payments SET state = 'processing', legs = %s WHERE id = %s"
    database.query(forget, legs, forgotten["id"])
    database.query("UPDATE lastro.books SET halted = 'restored'")
    sinks.replay()
    bank.server.start()

    sinks.wait(waiting, "pix.processing", times=2)
    delayed = bank.server.metric(WITHHELD, outcome="delayed")
    wait_until(lambda: bank.server.metric(WITHHELD, outcome="delayed") > delayed + 6, "more looks")
    bank.judge(ended, "settled")
    assert [types.count("payment_request") for types in sinks.wait(ended, "pix.settled")] == [1, 1]
    assert [types.count("payment_request") for types in sinks.seen(waiting)] == [1, 1]
    assert [types.count("pix.settled") for types in sinks.seen(forgotten)] == [1, 1]

    database.query("UPDATE lastro.books SET halted = NULL")
    sinks.wait(waiting, "payment_request", times=2)
    for types in sinks.wait(forgotten, "pix.settled", times=2):
        assert types.count("payment_request") == 1
    assert bank.letters() == []


def test_a_request_that_lies_in_a_webhooks_queue_is_judged_when_its_turn_comes(start_bank, stack):
    bank = start_bank(**HOOKS, WEBHOOK_TIMEOUT_MS=60_000)
    receiver = stack.enter_context(Receiver(lambda _: HANG))
    subscribe(bank, receiver, ["pix.processing", "pix.failed", *REQUESTS])
    payment = bank.pay(bank.open_wallet("1.00"), "1.00")
    receiver.wait(1)
    bank.judge(payment, "rejected")
    receiver.release.set()
    types = [request.value["event"] for request in receiver.wait(2)]
    assert types == ["pix.processing", "pix.failed"]


def replay_letter(bank, letter):
    assert (
        accepted(bank.http.post(f"/v1/dead-letters/{letter['id']}/replay"))["state"] == "replayed"
    )


def letter_of(bank, payment, type):
    def find():
        return [
            each for each in bank.letters(event_type=type) if each["event_key"] == payment["id"]
        ]

    return wait_until(find, f"a dead {type}")[0]


def test_a_dead_request_goes_to_review_and_is_replayed_only_while_it_has_no_verdict(
    start_bank, stack
):
    bank = start_bank(**HOOKS, WEBHOOK_ATTEMPTS=1)
    connector = stack.enter_context(Receiver(lambda _: 500))
    subscribe(bank, connector, ["ted.failed", *REQUESTS])
    wallet = bank.open_wallet("10.00")
    ted, pix = bank.pay(wallet, "1.00", "ted"), bank.pay(wallet, "2.00")
    for payment in ted, pix:
        shown = bank.wait_for(payment, "review")
        assert (shown["reason"], shown["stuck"]) == ("request_dead_lettered", True)
    assert bank.balance(wallet) == ("7.00", "3.00")
    assert [event["event"] for event in bank.events(pix["id"])][2:] == [
        "pix.review",
        "alert.raised",
    ]

    bank.judge(ted, "rejected")
    letter_of(bank, ted, "ted.failed")
    connector.answer = lambda _: 200
    for payment, type in (ted, "transfer_request"), (ted, "ted.failed"), (pix, "payment_request"):
        replay_letter(bank, letter_of(bank, payment, type))
    again = sorted(request.value["event"] for request in connector.wait(5)[3:])
    assert again == ["payment_request", "ted.failed"]
    bank.judge(pix, "settled")
    assert "reason" not in bank.payment(pix)
    assert bank.balance(wallet) == ("8.00", "0.00")
    bank.audit()


def test_a_request_that_jetstream_will_not_take_goes_to_review(start_bank, start_nats):
    nats = start_nats()
    nats.jetstream("add_stream", name="LASTRO_EVENTS", subjects=["lastro.events.*.>"])
    bank = start_bank(NATS_URL=nats.url, NATS_PUBLISH_ATTEMPTS=1)
    payment = bank.pay(bank.open_wallet("1.00"), "1.00")
    assert bank.wait_for(payment, "review")["reason"] == "request_dead_lettered"
    bank.judge(payment, "settled")
    replay_letter(bank, letter_of(bank, payment, "payment_request"))
    wait_until(lambda: bank.server.metric(WITHHELD, outcome="dropped"), "it to be dropped")
    waiting = "SELECT count(*) FROM lastro.jetstream_waiting"
    wait_until(lambda: bank.database.value(waiting) == 0, "the sink to be done with it")
    assert bank.letters() == []


def test_a_dead_verdict_reaches_review_across_a_crash_and_its_replay_ends_the_payment(
    start_bank, stack
):
    bank = start_bank(**HOOKS, WEBHOOK_ATTEMPTS=1, INBOX_ATTEMPTS=1)
    subscribe(bank, stack.enter_context(Receiver(lambda _: 500)), ["pix.processing"])
    wallet = bank.open_wallet("10.00")
    payment, bystander = bank.pay(wallet, "4.00"), bank.pay(wallet, "1.00")
    letter_of(bank, bystander, "pix.processing")
    bank.database.query("""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
        CREATE TRIGGER refuse BEFORE UPDATE ON lastro.payments EXECUTE FUNCTION refuse()""")
    verdict = bank.try_judge({"id": payment["id"].upper()}, "settled")
    assert refusal(verdict) == (422, "database_error")
    bank.server.kill()
    bank.database.query("DROP FUNCTION refuse CASCADE")
    bank.server.start()

    assert bank.wait_for(payment, "review")["reason"] == "verdict_dead_lettered"
    assert (bank.payment(bystander)["state"], bank.balance(wallet)) == (
        "processing",
        ("5.00", "5.00"),
    )
    replay_letter(bank, {"id": verdict.json()["dead_letter_id"]})
    assert (bank.payment(payment)["state"], bank.balance(wallet)) == ("settled", ("5.00", "1.00"))
    bank.audit()
