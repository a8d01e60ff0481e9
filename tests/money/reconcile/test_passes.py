"""Reconciliation of the records with the ledger, and the adjustment that mends each finding."""

import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.books import FEES, SINK, Books, brief, units
from harness.http_client import HttpLedger
from harness.lastro import run_lastro
from harness.money import CPF, accepted, pix_credit, refusal
from harness.process import wait_until
from harness.proxy import Proxy
from harness.records import account, new_id, transfer


def alerts(books):
    sql = """SELECT payload::json FROM lastro.events WHERE type = 'alert.raised'
             UNION ALL SELECT payload::json FROM lastro.outbox WHERE type = 'alert.raised'"""
    return sorted(payload["code"] for (payload,) in books.database.query(sql))


@pytest.mark.threaded
def test_live_traffic_raises_no_alarm_and_hides_none(start_books, tigerbeetle_server, stack):
    settings = {"TB_ADDRESSES": tigerbeetle_server.native_address, "RECONCILE_INTERVAL_MS": 1}
    bank = start_books(**settings).bank
    books = Books(bank, stack.enter_context(HttpLedger(tigerbeetle_server)))
    wallets = [bank.open_wallet("1000.00") for _ in range(4)]
    stop = threading.Event()

    def trade(wallet):
        while not stop.is_set():
            bank.tell(pix_credit(wallet, "2.00"))
            bank.judge(bank.pay(wallet, "1.00"), "settled")
            bank.judge(bank.pay(wallet, "1.00"), "rejected")

    with ThreadPoolExecutor() as pool:
        traders = [pool.submit(trade, wallet) for wallet in wallets[1:]]
        try:
            for full in (False, True) * 4:
                assert books.reconcile(full=full) == []
            books.plant_transfer(SINK, wallets[0], "5.00")
            expected = [("divergent_wallet", "5.00"), ("unrecorded_transfer", "5.00")]
            wait_until(lambda: len(books.findings()) >= 2, "a pass that nobody asked for")
        finally:
            stop.set()
        assert [trader.result() for trader in traders] == [None] * 3
    books.reconcile()
    assert brief(books.findings(state="all")) == brief(books.findings()) == expected


def test_a_chain_that_the_ledger_has_and_the_records_await_is_no_finding(
    start_books, embedded_server, stack
):
    proxy = stack.enter_context(Proxy(int(embedded_server.native_address.rpartition(":")[2])))
    books = start_books()
    wallet = books.bank.open_wallet("10.00")
    deaf = start_books(TB_ADDRESSES=f"127.0.0.1:{proxy.port}", READ_DEADLINE_MS=2000).bank
    deaf.move_clock("2027-03-01T16:00:00Z")  # So that the other never finds its chain overdue.
    hold = deaf.bytes_of_write(1002)
    with ThreadPoolExecutor() as pool, proxy.holding("replies", once_sent=hold):
        paying = pool.submit(deaf.pay, wallet, "4.00")
        ids = [books.account_id(wallet)]
        wait_until(lambda: books.ledger.lookup_accounts(ids)[0]["debits_pending"], "the hold")
        # The instance that cannot hear the ledger is woken first, and must give the pass up.
        asked = accepted(deaf.try_post("/v1/reconciliation"), 202)["pass"]
        wait_until(lambda: books.progress()["finished"] >= asked, "the other to take over", 60)
        assert books.findings(state="all") == []
        in_flight = "SELECT amount FROM lastro.payments WHERE next_state IS NOT NULL"
        assert books.database.query(in_flight) == [(units("4.00"),)]
    assert paying.result()["amount"] == "4.00"
    assert books.reconcile() == []


def test_a_phantom_credit_is_found_alerted_once_and_mended_for_good(books):
    bank = books.bank
    wallet = bank.open_wallet()
    planted = books.plant_transfer(SINK, wallet, "50.00")
    run = books.command("reconcile")
    assert (run.returncode, f"transfer_id={planted}" in run.stdout) == (3, True), run.stderr
    expected = [("divergent_wallet", "50.00"), ("unrecorded_transfer", "50.00")]
    assert brief(books.reconcile(full=True)) == expected
    assert alerts(books) == ["divergent_wallet", "unrecorded_transfer"]
    wait_until(lambda: bank.server.metric("lastro_findings_open") == 2, "the gauge")

    cause = books.only("unrecorded_transfer")
    assert (cause["debit"], cause["credit"]) == ("sink", wallet["id"])
    symptom = books.try_adjust(books.only("divergent_wallet"), keep="records")
    assert refusal(symptom) == (409, "finding_has_cause")
    assert refusal(books.try_adjust(cause)) == (422, "missing_field")

    words = ["adjust", "--finding", cause["number"], "--keep", "records", "--reason", "stray"]
    rehearsal = books.command(*words, "--dry-run")
    assert f"50.00 from {wallet['id']} to sink\n" in rehearsal.stdout
    assert (books.in_ledger(wallet), bank.get("/v1/adjustments")["payments"]) == (50, [])
    runs = [books.command(*words, "--idempotency-key", "T-1", "--json") for _ in range(2)]
    assert json.loads(runs[0].stdout) == json.loads(runs[1].stdout)
    assert refusal(books.try_adjust(cause, keep="records")) == (409, "finding_adjusted")

    assert books.reconcile(full=True) == []
    assert {each["kind"]: each["state"] for each in books.findings(state="all")} == {
        "divergent_wallet": "cleared",
        "unrecorded_transfer": "mended",
    }
    assert (books.in_ledger(wallet), books.command("reconcile").returncode) == (0, 0)
    assert books.database.query("SELECT DISTINCT code FROM lastro.journal") == [(9116,)]
    bank.audit()


def test_either_side_may_be_kept_for_a_transfer_that_only_one_has(books):
    bank = books.bank
    for planting, keep, totals in [
        ("ledger", "ledger", ["97.00", "103.00"]),
        ("ledger", "records", ["100.00", "100.00"]),
        ("records", "ledger", ["100.00", "100.00"]),
        ("records", "records", ["100.00", "103.00"]),
    ]:
        wallets = [bank.open_wallet("100.00") for _ in range(2)]
        if planting == "ledger":
            planted, kind = books.plant_transfer(*wallets, "3.00"), "unrecorded_transfer"
        else:
            planted, kind = books.plant_record(wallets[1], "3.00"), "missing_transfer"
        assert {each["kind"] for each in books.reconcile()} == {kind, "divergent_wallet"}
        assert books.only(kind)["transfer_id"] == str(planted)
        books.adjust(books.only(kind), keep=keep)
        assert books.reconcile() == books.reconcile(full=True) == []
        assert [bank.balance(wallet)[0] for wallet in wallets] == totals
    bank.audit()


def test_an_orphan_hold_is_open_until_it_is_voided_by_anybody(books):
    wallet = books.bank.open_wallet("10.00")
    books.bank.pay(wallet, "1.00")
    holds = [books.plant_transfer(wallet, SINK, "2.00", flags=["pending"]) for _ in range(2)]
    assert sorted((each["kind"], each["held_difference"]) for each in books.reconcile()) == [
        ("divergent_wallet", "4.00"),
        ("orphan_hold", "2.00"),
        ("orphan_hold", "2.00"),
    ]
    void = {"id": new_id(), "pending_id": holds[0], "flags": ["void_pending_transfer"]}
    books.ledger.create_transfers([void])
    books.reconcile()
    assert books.only("divergent_wallet")["held_difference"] == "2.00"
    books.adjust(books.only("orphan_hold"))
    assert books.reconcile() == books.reconcile(full=True) == []
    assert books.bank.balance(wallet) == ("9.00", "1.00")
    books.bank.audit()


def test_a_hold_that_only_the_records_have_is_sent_again(books):
    wallet = books.bank.open_wallet("10.00")
    planted = uuid.UUID(int=0x1A57 << 96 | 1 << 8)
    sql = """INSERT INTO lastro.postings SELECT %s, %s, booked_at, 1,
             ARRAY[1002 + (1 << 16), serial, -4, 20000] FROM lastro.wallets"""
    books.database.query(sql, planted, planted)
    books.plant_balance(wallet, "2.00", "reserved")
    assert [each["held_difference"] for each in books.reconcile()] == ["-2.00"] * 2
    books.adjust(books.only("missing_transfer"))
    assert books.reconcile() == books.reconcile(full=True) == []
    books.bank.audit()


def test_an_edited_row_is_put_back_from_its_entries_and_holds(books):
    wallet = books.bank.open_wallet("10.00")
    books.bank.pay(wallet, "1.00")
    books.plant_balance(wallet, "7.00")
    books.plant_balance(wallet, "2.00", "reserved")
    [finding] = books.reconcile()
    assert (finding["difference"], finding["held_difference"]) == ("-7.00", "-2.00")
    assert books.adjust(finding)["legs"] == []
    assert (books.reconcile(), books.bank.balance(wallet)) == ([], ("9.00", "1.00"))
    books.bank.audit()


def test_an_altered_record_is_found_and_clears_when_it_is_put_back(books):
    books.bank.open_wallet("10.00")
    assert books.reconcile() == []
    books.database.query("UPDATE lastro.postings SET legs[4] = legs[4] + 10000")
    assert brief(books.reconcile(full=True)) == [
        ("missing_transfer", "-11.00"),
        ("unrecorded_transfer", "10.00"),
    ]
    books.database.query("UPDATE lastro.postings SET legs[4] = legs[4] - 10000")
    assert books.reconcile(full=True) == []


def test_a_chart_account_that_no_finding_explains_is_found(books):
    books.bank.open_wallet("10.00")
    books.plant_transfer(SINK, FEES, "4.00")
    assert brief(books.reconcile()) == [("unrecorded_transfer", "4.00")]
    books.database.query("DELETE FROM lastro.findings")
    found = {each["credit"]: each for each in books.reconcile()}
    assert brief(found.values()) == [("divergent_account", "-4.00"), ("divergent_account", "4.00")]
    for finding in found.values():
        books.adjust(finding, keep="records")
    assert (books.reconcile(), books.in_ledger(FEES)) == ([], 0)
    books.bank.audit()


def test_a_chart_accounts_finding_that_traffic_keeps_open_takes_no_adjustment(start_books):
    books = start_books(RECONCILE_INTERVAL_MS=0)
    books.plant_transfer(SINK, FEES, "4.00")
    books.reconcile()
    books.database.query("DELETE FROM lastro.findings")
    stale = next(each for each in books.reconcile() if each["credit"] == "fees")

    def fly(amount):
        """A chain out of the fees account that stays in flight."""
        books.database.query("DELETE FROM lastro.payments")
        sql = """INSERT INTO lastro.payments (id, amount, fee, version, attempts, created_at,
                     changed_at, due_at, inbound, kind, state, next_state, details, legs)
                 VALUES (gen_random_uuid(), 1, 0, 1, 0, now(), now(), '2100-01-01', false,
                     'funding', 'pending', 'settled', '{}', ARRAY[5060, -5, -6, %s])"""
        books.database.query(sql, units(amount))

    # Tracing it all again finds the transfer, which explains the difference.
    fly("10.00")
    assert brief(books.reconcile(full=True)) == [
        ("divergent_account", "4.00"),
        ("unrecorded_transfer", "4.00"),
    ]
    assert refusal(books.try_adjust(stale, keep="records")) == (503, "account_busy")
    fly("1.00")
    assert refusal(books.try_adjust(stale, keep="records")) == (409, "finding_not_current")
    assert (brief(books.reconcile()), books.in_ledger(FEES)) == (
        [("unrecorded_transfer", "4.00")],
        4,
    )


def test_other_accounts_and_history_before_a_cut_over_raise_no_alarm(books):
    wallet = books.bank.open_wallet()
    number = books.bank.ledger_number()
    ids = [new_id(), new_id(), books.account_id(wallet)]
    books.ledger.create_accounts([account(id=id, ledger=number) for id in ids[:2]])
    moves = [(0, 1), (0, 2), (2, 1)]
    made = books.ledger.create_transfers(
        [transfer(ids[a], ids[b], ledger=number) for a, b in moves]
    )
    books.database.query("UPDATE lastro.wallets SET cut_over = %s", made[-1]["timestamp"])
    assert books.reconcile() == []
    assert books.progress()["checked"]["transfers"] == 3

    books.ledger.create_transfers([transfer(ids[0], ids[2], 10_000, ledger=number)])
    assert brief(books.reconcile()) == [
        ("divergent_wallet", "1.00"),
        ("unrecorded_transfer", "1.00"),
    ]
    assert books.progress()["checked"]["transfers"] == 1
    books.adjust(books.only("unrecorded_transfer"), keep="records")
    assert books.reconcile(full=True) == []


def test_imported_and_mended_books_still_agree_with_a_rebuilt_ledger(
    books, start_books, start_lastro, tmp_path
):
    path = tmp_path / "wallets.csv"
    path.write_text(f"branch,number,name,tax_id,balance\n0042,7,Titular,{CPF},12.50\n")
    assert books.command("wallets", "import", path).returncode == 0
    wallet = books.bank.open_wallet()
    books.plant_transfer(SINK, wallet, "50.00")
    books.reconcile()
    books.adjust(books.only("unrecorded_transfer"), keep="records")
    books.plant_transfer(SINK, FEES, "1.00")
    assert brief(books.reconcile()) == [("unrecorded_transfer", "1.00")]

    books.bank.server.stop()
    books.database.wait_until_unused()
    empty = {"TB_ADDRESSES": start_lastro(native=True).native_address}
    names = {"DATABASE_URL": books.database.url, "MONEY_LEDGER": books.bank.ledger_number()}
    rebuilt = run_lastro("rebuild", **empty, **names)
    assert rebuilt.returncode == 0, rebuilt.stderr
    assert start_books(**empty).reconcile() == []


def test_two_instances_find_each_thing_once_across_pages(start_books):
    first, second = (start_books(RECONCILE_INTERVAL_MS=1) for _ in range(2))
    wallet = first.bank.open_wallet()
    ends, number = (first.account_id(SINK), first.account_id(wallet)), first.bank.ledger_number()
    first.ledger.create_transfers([transfer(*ends, 100, ledger=number) for _ in range(600)])
    wait_until(lambda: len(second.findings(kind="unrecorded_transfer")) == 600, "a paced pass")
    first.bank.server.stop()
    assert len(second.reconcile(full=True)) == 601
    assert alerts(second).count("unrecorded_transfer") == 600
    assert accepted(second.bank.http.get("/v1/findings/1"))["number"] == 1
    assert refusal(second.bank.http.get("/v1/findings?kind=odd")) == (400, "invalid_request")
