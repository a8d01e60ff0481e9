"""The clock starts at noon on Monday 1 March 2027, and only the tests move it on."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.money import (
    ISPB,
    NOON,
    STRANGER,
    accepted,
    audited_bank,
    new_end_to_end_id,
    pix_credit,
    refusal,
)
from harness.process import wait_until

MONDAY, TUESDAY, WEDNESDAY, THURSDAY, FRIDAY, SATURDAY = (f"2027-03-0{n}" for n in range(1, 7))
KEY = "loja@example.com"
WAITING = """SELECT count(*) FROM pg_stat_activity
             WHERE datname = current_database() AND wait_event_type = 'Lock'"""


@pytest.fixture(scope="module")
def clocked_bank(tmp_path_factory, shared_postgres, embedded_server):
    directory = tmp_path_factory.mktemp("schedules")
    settings = {"KEY_LOOKUP_TIMEOUT_MS": 50_000, "TED_OUT_FEE": "1.00", "TZ": "Asia/Tokyo"}
    with audited_bank(directory, shared_postgres, embedded_server, **settings) as bank:
        yield bank


@pytest.fixture
def bank(clocked_bank):
    clocked_bank.move_clock(NOON)
    return clocked_bank


def go_to(bank, date, time="08:00"):
    bank.move_clock(f"{date}T{time}:00-03:00")


def schedule(bank, wallet, amount, kind="ted", date=TUESDAY, **fields):
    payment = bank.pay(wallet, amount, kind, scheduled_for=date, **fields)
    assert payment["state"] == "scheduled"
    return payment


def try_cancel(bank, payment):
    return bank.http.post(f"/v1/payments/{payment['id']}/cancel")


def names(bank, payment):
    return [event["event"] for event in bank.events(payment["id"])]


def wait_for_event(bank, payment, name, count=1):
    wait_until(lambda: names(bank, payment).count(name) >= count, name)
    return [event for event in bank.events(payment["id"]) if event["event"] == name][count - 1]


def count_in(bank, state):
    sql = "SELECT count(*) FROM lastro.payments WHERE state = %s"
    return bank.database.value(sql, state)


def wait_for_steps(bank):
    """Until the executor has read its queue twice more."""
    sql = """SELECT max(query_start) FROM pg_stat_activity
             WHERE datname = current_database() AND application_name LIKE %s AND state = 'idle'"""
    seen = set()

    def has_stepped():
        seen.add(bank.database.value(sql, "%schedules%"))
        return len(seen - {None}) > 2

    wait_until(has_stepped, "the executor to look at its queue")


def test_a_ted_holds_nothing_until_eight_on_its_day_and_then_goes_like_any_other(bank):
    wallet = bank.open_wallet("20.00")
    early = schedule(bank, wallet, "1.00", "pix")
    ted = schedule(bank, wallet, "10.00", date=WEDNESDAY, description="Rent")
    assert (ted["scheduled_for"], ted["next_try_at"]) == (WEDNESDAY, "2027-03-03T11:00:00.000Z")
    assert "funds" in ted["warning"]
    assert bank.balance(wallet) == ("20.00", "0.00")

    go_to(bank, WEDNESDAY, "07:50")
    bank.wait_for(early, "processing")
    assert bank.payment(ted) == ted

    go_to(bank, WEDNESDAY)
    sent = bank.wait_for(ted, "processing")
    assert not {"warning", "next_try_at", "stuck"} & sent.keys()
    assert bank.balance(wallet) == ("8.00", "12.00")
    assert names(bank, ted) == ["ted.scheduled", "ted.processing", "transfer_request"]
    request = bank.events(ted["id"])[-1]
    assert (request["creditor"], request["description"]) == (STRANGER, "Rent")
    bank.judge(ted, "settled")
    assert bank.balance(wallet) == ("8.00", "1.00")


def test_a_ted_without_funds_fails_and_a_repeat_of_its_request_shows_that(bank):
    wallet, key = bank.open_wallet("10.00"), str(uuid.uuid4())
    ted = schedule(bank, wallet, "10.00", key=key)
    go_to(bank, WEDNESDAY)
    failed = bank.wait_for(ted, "failed")
    assert failed["reason"] == "insufficient_balance"
    assert names(bank, ted) == ["ted.scheduled", "ted.failed"]
    assert bank.balance(wallet) == ("10.00", "0.00")
    assert bank.pay(wallet, "10.00", "ted", key, scheduled_for=TUESDAY) == failed


def test_a_wallet_that_was_blocked_meanwhile_pays_nothing(bank):
    wallet = bank.open_wallet("10.00")
    pix = schedule(bank, wallet, "1.00", "pix")
    accepted(bank.try_post(f"/v1/wallets/{wallet['id']}/block", {"reason": "Court order"}))
    go_to(bank, TUESDAY)
    assert bank.wait_for(pix, "failed")["reason"] == "wallet_blocked"
    assert bank.balance(wallet) == ("10.00", "0.00")


def test_today_in_sao_paulo_means_now(bank):
    wallet = bank.open_wallet("10.00")
    assert bank.pay(wallet, "1.00", "ted", scheduled_for=MONDAY)["state"] == "processing"
    bank.move_clock("2027-03-02T01:00:00Z")
    assert bank.pay(wallet, "1.00", scheduled_for=MONDAY)["state"] == "processing"
    assert refusal(bank.try_pay(wallet, "99.00", scheduled_for=MONDAY))[1] == "insufficient_balance"
    late = bank.try_pay(wallet, "1.00", "ted", scheduled_for=MONDAY)
    assert refusal(late) == (422, "outside_ted_hours")
    schedule(bank, wallet, "1.00")


@pytest.mark.parametrize(
    ("kind", "date", "words", "next_date"),
    [
        ("ted", "2027-02-26", "has passed", MONDAY),
        ("pix", "2027-02-28", "has passed", MONDAY),
        ("ted", SATURDAY, "Saturday", "2027-03-08"),
        ("ted", "2027-03-26", "Good Friday", "2027-03-29"),
        ("ted", "2027-04-31", "does not have", "2027-05-03"),
        ("pix", "2027-04-31", "does not have", "2027-05-01"),
        ("pix", "2028-02-30", "does not have", "2028-03-01"),
        ("pix", "2029-03-01", "after 2029-02-28", None),
    ],
)
def test_a_date_that_cannot_be_is_refused_with_the_next_that_can(
    bank, kind, date, words, next_date
):
    response = bank.try_pay(bank.open_wallet(), "1.00", kind, scheduled_for=date)
    assert refusal(response) == (422, "invalid_schedule_date")
    assert words in response.json()["detail"]
    assert response.json().get("next_valid_date") == next_date


@pytest.mark.parametrize("date", ["", "02/03/2027", "2027-13-31", "2027-03-00", NOON, 20270302])
def test_what_is_no_date_is_never_taken_for_now(bank, date):
    response = bank.try_pay(bank.open_wallet("1.00"), "1.00", scheduled_for=date)
    assert refusal(response) == (422, "invalid_field")


def test_what_could_never_be_sent_is_refused_at_once(bank):
    wallet = bank.open_wallet()
    nobody = bank.try_pay({"id": str(uuid.uuid4())}, "1.00", scheduled_for=TUESDAY)
    assert refusal(nobody) == (404, "wallet_not_found")
    ours = {**STRANGER, "ispb": ISPB}
    response = bank.try_pay(wallet, "1.00", scheduled_for=TUESDAY, creditor=ours)
    assert refusal(response) == (422, "creditor_not_found")


@pytest.mark.parametrize("kind", ["internal", "pix", "ted"])
def test_a_schedule_to_one_of_our_wallets_settles_on_its_day(bank, kind):
    wallet, other = bank.open_wallet("5.00"), bank.open_wallet()
    account = {"branch": other["branch"], "number": other["number"], "ispb": ISPB}
    creditor = {**STRANGER, **account, "tax_id": other["holder"]["tax_id"]}
    creditor = {"wallet_id": other["id"]} if kind == "internal" else creditor
    payment = schedule(bank, wallet, "5.00", kind, creditor=creditor)
    assert bank.balance(other) == ("0.00", "0.00")
    go_to(bank, TUESDAY)
    bank.wait_for(payment, "settled")
    assert (bank.balance(wallet), bank.balance(other)) == (("0.00", "0.00"), ("5.00", "0.00"))


def test_a_pix_short_of_funds_notifies_and_is_tried_once_more_in_the_evening(bank):
    wallet = bank.open_wallet()
    first, second = (schedule(bank, wallet, "5.00", "pix", SATURDAY) for _ in range(2))
    go_to(bank, SATURDAY)
    notice = wait_for_event(bank, second, "pix.postponed")
    assert (notice["state"], notice["reason"]) == ("scheduled", "insufficient_balance")
    assert notice["next_try_at"] == "2027-03-06T21:00:00.000Z"
    assert not {"stuck", "end_to_end_id"} & notice.keys()

    bank.tell(pix_credit(wallet, "6.00"))
    go_to(bank, SATURDAY, "18:00")
    assert bank.wait_for(second, "failed")["reason"] == "insufficient_balance"
    sent = bank.wait_for(first, "processing")
    assert "reason" not in sent
    assert sent["end_to_end_id"].startswith(f"E{ISPB}202703061500")
    assert bank.balance(wallet) == ("1.00", "5.00")


def test_a_pix_that_the_ledger_refused_in_the_morning_is_debited_once_in_the_evening(bank):
    wallet = bank.open_wallet("5.00")
    pix = schedule(bank, wallet, "5.00", "pix")
    bank.tamper(wallet, "-5.00")
    go_to(bank, TUESDAY)
    assert wait_for_event(bank, pix, "pix.postponed")["reason"] == "insufficient_balance"
    bank.tamper(wallet, "5.00")
    assert bank.balance(wallet) == ("5.00", "0.00")
    go_to(bank, TUESDAY, "18:00")
    bank.wait_for(pix, "processing")
    bank.judge(pix, "settled")
    assert bank.balance(wallet) == ("0.00", "0.00")
    assert names(bank, pix).count("payment_request") == 1


def test_a_pix_that_the_ledger_refuses_twice_fails(bank):
    wallet = bank.open_wallet("5.00")
    pix = schedule(bank, wallet, "5.00", "pix")
    bank.tamper(wallet, "-5.00")
    go_to(bank, TUESDAY, "20:00")
    assert wait_for_event(bank, pix, "pix.postponed")["next_try_at"] >= "2027-03-03T00:00"
    go_to(bank, TUESDAY, "21:05")
    assert bank.wait_for(pix, "failed")["reason"] == "insufficient_balance"
    bank.tamper(wallet, "5.00")
    assert bank.balance(wallet) == ("5.00", "0.00")


def test_a_ted_whose_day_was_missed_goes_on_the_next_business_day(bank):
    ted = schedule(bank, bank.open_wallet("5.00"), "1.00", date=FRIDAY)
    go_to(bank, FRIDAY, "17:30")
    notice = wait_for_event(bank, ted, "ted.postponed")
    assert (notice["reason"], notice["next_try_at"]) == (
        "outside_ted_hours",
        "2027-03-08T11:00:00.000Z",
    )
    go_to(bank, "2027-03-08", "17:20")
    assert bank.wait_for(ted, "processing")["scheduled_for"] == FRIDAY


def test_a_schedule_more_than_a_week_late_expires(bank):
    wallet = bank.open_wallet("5.00")
    stale, late = (schedule(bank, wallet, "1.00", "pix", date) for date in (TUESDAY, WEDNESDAY))
    go_to(bank, "2027-03-10", "12:00")
    assert bank.wait_for(stale, "failed")["reason"] == "schedule_expired"
    assert bank.wait_for(late, "processing")["end_to_end_id"][9:21] == "202703101500"


def test_overrides_made_after_a_ted_was_scheduled_move_it(bank):
    wallet = bank.open_wallet("5.00")
    ted = schedule(bank, wallet, "1.00", date="2027-06-01")
    for date, body in ("01", {"business_day": False}), ("02", {"ted_opens": "12:00"}):
        accepted(bank.http.put(f"/v1/calendar/2027-06-{date}", json={"reason": "Test", **body}))
    refused = bank.try_pay(wallet, "1.00", "ted", scheduled_for="2027-06-01")
    assert refused.json()["next_valid_date"] == "2027-06-02"
    other = schedule(bank, wallet, "1.00", date="2027-06-02")
    noon = "2027-06-02T15:00:00.000Z"
    go_to(bank, "2027-06-01")
    assert wait_for_event(bank, ted, "ted.postponed")["next_try_at"] == noon
    go_to(bank, "2027-06-02")
    wait_until(lambda: bank.payment(other)["next_try_at"] == noon, "it to wait for the opening")
    bank.move_clock(noon)
    bank.wait_for(ted, "processing")
    bank.wait_for(other, "processing")


def test_a_cancel_with_a_reason_is_recorded_once_as_an_operators_action(bank):
    payment = schedule(bank, bank.open_wallet(), "1.00")
    path = f"/v1/payments/{payment['id']}/cancel"
    assert bank.try_post(path, {"reason": 7}).is_client_error
    assert bank.payment(payment)["state"] == "scheduled"
    for _ in range(2):
        assert accepted(bank.try_post(path, {"reason": "by phone"}))["state"] == "cancelled"
    [action] = bank.get("/v1/actions", subject=payment["id"])["actions"]
    assert (action["action"], action["reason"]) == ("schedule.cancel", "by phone")


def test_schedules_are_listed_by_page_until_they_are_cancelled(bank):
    wallet = bank.open_wallet("9.00")
    made = [schedule(bank, wallet, "1.00", date=date) for date in (FRIDAY, TUESDAY, THURSDAY)]
    schedule(bank, bank.open_wallet(), "1.00")

    def listed(**parameters):
        return bank.get("/v1/schedules", wallet_id=wallet["id"], **parameters)

    assert listed(limit=2) == {"schedules": made[:2], "next": made[1]["id"]}
    assert listed(limit=2, after=made[1]["id"]) == {"schedules": made[2:]}
    assert listed(**{"from": WEDNESDAY, "to": THURSDAY}) == {"schedules": made[2:]}
    assert len(bank.get("/v1/schedules")["schedules"]) > 3
    assert refusal(bank.http.get("/v1/schedules?wallet_id=7")) == (400, "invalid_request")

    cancelled = accepted(try_cancel(bank, made[1]))
    assert (cancelled["state"], cancelled["reason"]) == ("cancelled", "cancelled_by_caller")
    assert accepted(try_cancel(bank, made[1])) == cancelled
    assert listed() == {"schedules": [made[0], made[2]]}
    go_to(bank, THURSDAY)
    bank.wait_for(made[2], "processing")
    assert names(bank, made[1]) == ["ted.scheduled", "ted.cancelled"]
    assert refusal(try_cancel(bank, made[2])) == (409, "not_cancellable")
    assert refusal(try_cancel(bank, {"id": uuid.uuid4()})) == (404, "payment_not_found")


def answer_lookup(bank, payment, count, **creditor):
    lookup = wait_for_event(bank, payment, "rail.key_lookup", count)
    answer = {"event": "key.resolved", "lookup_id": lookup["lookup_id"], "key": KEY}
    answer |= {"end_to_end_id": new_end_to_end_id(), "creditor": {**STRANGER, **creditor}}
    bank.tell(answer)
    return answer["end_to_end_id"]


def schedule_by_key(bank, wallet, amount):
    body = {"kind": "pix", "wallet_id": wallet["id"], "amount": amount, "pix_key": KEY}
    pix = accepted(bank.try_post("/v1/payments", {**body, "scheduled_for": TUESDAY}), 201)
    answer_lookup(bank, pix, 1)
    scheduled = bank.wait_for(pix, "scheduled")
    assert scheduled["creditor"] == STRANGER
    assert "end_to_end_id" not in scheduled
    return pix


def test_a_key_is_resolved_again_and_its_wallets_later_schedules_wait_for_that(bank):
    wallet = bank.open_wallet("5.00")
    pix = schedule_by_key(bank, wallet, "5.00")
    ted = schedule(bank, wallet, "1.00")
    unrelated = schedule(bank, bank.open_wallet("5.00"), "1.00")
    go_to(bank, TUESDAY)
    bank.wait_for(unrelated, "processing")
    assert (bank.payment(pix)["state"], bank.payment(ted)["state"]) == ("resolving", "scheduled")
    assert bank.balance(wallet) == ("5.00", "0.00")
    end_to_end_id = answer_lookup(bank, pix, 2, number="7654321")
    sent = bank.wait_for(pix, "processing")
    assert (sent["end_to_end_id"], sent["creditor"]["number"]) == (end_to_end_id, "7654321")
    assert bank.wait_for(ted, "failed")["reason"] == "insufficient_balance"


def test_a_key_that_has_left_one_of_our_wallets_is_paid_where_it_now_is(bank):
    wallet, other = bank.open_wallet("5.00"), bank.open_wallet()
    holder = {"tax_id": other["holder"]["tax_id"]}
    body = {"kind": "pix", "wallet_id": wallet["id"], "amount": "5.00", "pix_key": KEY}
    pix = accepted(bank.try_post("/v1/payments", {**body, "scheduled_for": TUESDAY}), 201)
    answer_lookup(bank, pix, 1, ispb=ISPB, branch=other["branch"], number=other["number"], **holder)
    assert bank.wait_for(pix, "scheduled")["creditor_wallet_id"] == other["id"]
    go_to(bank, TUESDAY)
    answer_lookup(bank, pix, 2, **holder)
    assert bank.wait_for(pix, "processing")["creditor"]["ispb"] == STRANGER["ispb"]
    assert bank.balance(other) == ("0.00", "0.00")


def test_a_key_that_has_a_new_holder_or_is_gone_cancels_its_pix(bank):
    wallet = bank.open_wallet("5.00")
    moved, gone = (schedule_by_key(bank, wallet, "1.00") for _ in range(2))
    go_to(bank, TUESDAY)
    answer_lookup(bank, moved, 2, tax_id="39053344705")
    lookup = wait_for_event(bank, gone, "rail.key_lookup", 2)
    bank.tell({"event": "key.not_found", "lookup_id": lookup["lookup_id"]})
    assert bank.wait_for(moved, "cancelled")["reason"] == "creditor_mismatch"
    assert bank.wait_for(gone, "cancelled")["reason"] == "key_not_found"
    assert bank.balance(wallet) == ("5.00", "0.00")


def test_a_pix_by_key_outlasts_a_silent_connector_and_short_funds(bank):
    wallet = bank.open_wallet("2.00")
    pix = schedule_by_key(bank, wallet, "5.00")
    ted = schedule(bank, wallet, "1.00")
    for minute in range(5):
        go_to(bank, TUESDAY, f"08:0{2 * minute}")
        wait_for_event(bank, pix, "rail.key_lookup", minute + 2)
        assert bank.payment(ted)["state"] == "scheduled"
    go_to(bank, TUESDAY, "08:10")
    bank.wait_for(ted, "processing")
    assert bank.payment(pix)["reason"] == "key_lookup_timeout"
    go_to(bank, TUESDAY, "08:30")
    answer_lookup(bank, pix, 7)
    assert bank.wait_for(pix, "scheduled")["reason"] == "insufficient_balance"
    bank.tell(pix_credit(wallet, "5.00"))
    go_to(bank, TUESDAY, "18:00")
    answer_lookup(bank, pix, 8)
    bank.wait_for(pix, "processing")
    assert bank.balance(wallet) == ("0.00", "7.00")


def test_nothing_runs_or_fails_while_the_books_are_halted(start_bank):
    bank = start_bank()
    funded, empty = (schedule(bank, bank.open_wallet(funds), "1.00") for funds in ("1.00", None))
    bank.database.query("UPDATE lastro.books SET halted = 'a test'")
    go_to(bank, TUESDAY)
    wait_for_steps(bank)
    assert (bank.payment(funded), bank.payment(empty)) == (funded, empty)
    bank.database.query("UPDATE lastro.books SET halted = NULL")
    bank.wait_for(funded, "processing")
    bank.wait_for(empty, "failed")
    bank.audit()


def requested(bank, payments):
    return [names(bank, payment).count("transfer_request") for payment in payments]


def test_two_executors_send_each_once_and_a_wallets_in_the_order_they_were_made(start_bank):
    banks = [start_bank(SCHEDULES_PER_S=200, EVENTS_LEASE_MS=100) for _ in range(2)]
    wallets = [banks[0].open_wallet("9.00") for _ in range(2)]
    teds = [schedule(banks[0], wallets[n % 2], "1.00") for n in range(30)]
    # With no lease to keep them apart, both work on the same batches.
    banks[0].database.query(
        """CREATE OR REPLACE FUNCTION
           lastro.hold_lease(lease text, claimant uuid, duration_ms bigint) RETURNS bigint
           LANGUAGE sql AS $$ SELECT CASE lease WHEN 'schedules' THEN 1 ELSE 0 END $$"""
    )
    with banks[0].database.connect() as blocker, blocker.transaction():
        blocker.execute("SELECT FROM lastro.wallets FOR UPDATE")
        for bank in banks:
            go_to(bank, TUESDAY)
        wait_until(lambda: bank.database.value(WAITING) >= 2, "both to want the same batch")
    wait_until(lambda: count_in(bank, "processing") + count_in(bank, "failed") == 30, "all to run")
    assert requested(bank, teds) == [1] * 18 + [0] * 12
    bank.audit()


def test_a_cancel_that_races_the_execution_has_one_winner(bank):
    wallet = bank.open_wallet("100.00")
    teds = [schedule(bank, wallet, "1.00") for _ in range(12)]
    with ThreadPoolExecutor(len(teds)) as pool:
        with bank.database.connect() as blocker, blocker.transaction():
            blocker.execute("SELECT FROM lastro.wallets WHERE id = %s FOR UPDATE", [wallet["id"]])
            cancels = [pool.submit(try_cancel, bank, teds[0])]
            wait_until(lambda: bank.database.value(WAITING) >= 1, "a cancel to wait")
            go_to(bank, TUESDAY)
            wait_until(lambda: bank.database.value(WAITING) >= 2, "the executor to wait")
            cancels += [pool.submit(try_cancel, bank, ted) for ted in teds[1:]]
        statuses = [cancel.result().status_code for cancel in cancels]
    for ted, status in zip(teds, statuses, strict=True):
        bank.wait_for(ted, {200: "cancelled", 409: "processing"}[status])
    assert requested(bank, teds) == [int(status == 409) for status in statuses]
    assert bank.balance(wallet)[1] == f"{2 * statuses.count(409)}.00"


def test_a_crash_while_the_ledger_is_away_loses_none_and_sends_none_twice(
    start_bank, start_lastro, tmp_path
):
    ledger = start_lastro(native=True, LASTRO_DATA=tmp_path)
    settings = {"TB_ADDRESSES": ledger.native_address, "SCHEDULES_PER_S": 100}
    bank = start_bank(EVENTS_LEASE_MS=500, **settings)
    wallet = bank.open_wallet("8.00")
    teds = [schedule(bank, wallet, "1.00") for _ in range(10)]
    with ledger.paused():
        go_to(bank, TUESDAY)
        wait_until(lambda: count_in(bank, "pending") > 0, "a batch to be in flight")
        bank.server.kill()
    assert count_in(bank, "scheduled") > 0
    successor = start_bank(SANDBOX_CLOCK="2027-03-02T08:05:00-03:00", **settings)
    successor.wait_for(teds[-1], "failed")
    successor.audit()
    assert requested(successor, teds) == [1] * 8 + [0] * 2
    assert successor.balance(wallet) == ("0.00", "8.00")
