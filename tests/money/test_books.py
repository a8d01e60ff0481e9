"""Checkpoints, audits, the trial balance, the journal and the closing of a day."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import psycopg
import pytest

from harness.lastro import run_lastro
from harness.money import ISPB, accepted, new_end_to_end_id, pix_credit, refusal
from harness.process import wait_until
from harness.wallets import collect, place, read_sheet, try_release

# Made up: lastro takes whatever codes the operator gives it.
CODES = "wallets=9.0.0.00.01-1, reserve=90000022,spi = 9.0.0.00.03-3,transit=9.0.0.00.04-4"
MONDAY, TUESDAY = "2027-03-01", "2027-03-02"


def close(bank, day, **body):
    path, answers = f"/v1/days/{day}/close", []

    def is_done():
        answers.append(bank.try_post(path, body or {"reason": "daily"}))
        return answers[-1].status_code != 202

    wait_until(is_done, "the day to be summed")
    return accepted(answers[-1])


def books(bank, *words):
    return run_lastro("books", *words, LASTRO_URL=bank.server.url, LASTRO_TOKEN=bank.server.token)


def day_file(bank, day, name):
    return bank.http.get(f"/v1/days/{day}/{name}", params={"format": "csv"}).content.decode()


def units(text):
    return int(Decimal(text) * 10_000)


def test_sums_from_checkpoints_equal_a_full_scan_at_any_instant(start_bank):
    bank, chance = (
        start_bank(CHECKPOINT_POLL_MS=20, RECONCILE_INTERVAL_MS=0, PIX_IN_FEE="1%"),
        random.Random(6),
    )
    wallets = [bank.open_wallet("500.00") for _ in range(3)]
    held = []

    def wait_for_checkpoints():
        due = "SELECT lastro.find_due_seal(%s, 1000) IS NULL"
        wait_until(lambda: bank.database.value(due, now), "the checkpoints")

    # The clock also goes back, so that entries come late for hours that are already summed.
    for hour in [16, 17, 15, 19, 16, 20]:
        bank.move_clock(now := f"{MONDAY}T{hour}:30:00Z")
        wait_for_checkpoints()
        for wallet in wallets:
            amount = f"{chance.randrange(1, 40)}.{chance.randrange(100):02}"
            bank.tell(pix_credit(wallet, amount))
            held.append(bank.pay(wallet, amount))
        chance.shuffle(held)
        for verdict in ["settled", "rejected"]:
            bank.judge(held.pop(), verdict)
    assert bank.database.value("SELECT count(*) FROM lastro.checkpoints") >= 5

    scan = """SELECT least(account, 0), sum(amount) FROM lastro.journal WHERE booked_at < %s
              GROUP BY 1 ORDER BY 1 DESC"""
    own = """SELECT coalesce(sum(amount), 0) FROM lastro.journal JOIN lastro.wallets
             ON serial = journal.account WHERE id = %s AND journal.booked_at < %s"""
    for at in [f"{MONDAY}T{hour}:{minute}:00Z" for hour in range(15, 22) for minute in ("00", 45)]:
        lines = bank.get("/v1/books/trial-balance", to=at)["accounts"]
        expected = [total for _, total in bank.database.query(scan, at)]
        assert [units(line["closing"]) for line in lines] == expected
        past = bank.get(f"/v1/wallets/{wallets[0]['id']}/balance", at=at)["total"]
        assert units(past) == bank.database.value(own, wallets[0]["id"], at)
    for wallet in wallets:
        path = f"/v1/wallets/{wallet['id']}/audit"
        quick, full = bank.get(path), bank.get(path, full="true")
        assert quick["entries_read"] <= 3 < full["entries_read"]
        assert {**quick, "entries_read": 0} == {**full, "entries_read": 0}
        assert (quick["agrees"], quick["ledger"]) == (True, "agrees")
    bank.audit()

    path = f"/v1/wallets/{wallets[0]['id']}/audit"
    bank.tamper(wallets[0], "0.01")
    assert (bank.get(path)["agrees"], bank.get(path)["ledger"]) == (False, "diverges")
    bank.database.query("UPDATE lastro.entries SET amount = amount + 1 WHERE amount = 5000000")
    full = bank.get(f"/v1/wallets/{wallets[1]['id']}/audit", full="true")
    assert not full["agrees"] and not full["checkpoint"]["agrees"] and full["broken_entries"] > 0


def test_a_busy_hour_is_summed_before_it_ends(start_bank):
    bank = start_bank(CHECKPOINT_POLL_MS=50, RECONCILE_INTERVAL_MS=0)
    bank.move_clock(f"{MONDAY}T15:10:00Z")
    sql = """INSERT INTO lastro.postings
             SELECT id, id, %s::timestamptz + n / 100 * interval '1 ms', n, '{9002, -1, -20, 100}'
             FROM generate_series(1, 100001) AS n, CAST(lpad(n::text, 32, '0') AS uuid) AS id"""
    bank.database.query(sql, f"{MONDAY}T15:00:00Z")
    summed = "SELECT count(*) > 1 FROM lastro.checkpoints"
    wait_until(lambda: bank.database.value(summed), "a checkpoint", 60)


def test_a_closed_day_never_changes_and_a_late_entry_names_its_origin(start_bank):
    bank = start_bank(COSIF_ACCOUNTS=CODES, RECONCILE_INTERVAL_MS=0)
    wallet = bank.open_wallet("100.00")
    bank.judge(bank.pay(wallet, "10.00"), "settled")
    overnight, escrow = bank.pay(wallet, "20.00"), place(bank, wallet, "5.00")
    bank.move_clock(f"{MONDAY}T23:30:00-03:00")
    bank.tell(pix_credit(wallet, "0.01"))
    early = bank.try_post(f"/v1/days/{MONDAY}/close", {"reason": "daily"})
    assert refusal(early) == (409, "day_not_over")

    bank.move_clock(f"{TUESDAY}T09:00:00-03:00")
    bank.judge(overnight, "settled")
    dry = close(bank, MONDAY, dry_run=True)
    assert refusal(bank.http.get(f"/v1/days/{MONDAY}")) == (404, "day_not_closed")
    with ThreadPoolExecutor(2) as pool:
        report, again = pool.map(lambda _: close(bank, MONDAY), range(2))
    assert report == again
    assert all(report[part] == dry[part] for part in ["trial_balance", "in_flight", "tie_out"])
    assert report["trial_balance"]["accounts"][0] == {
        "cosif": "9.0.0.00.01-1",
        "account": "wallets",
        "opening": "0.00",
        "debits": "10.00",
        "credits": "100.01",
        "closing": "90.01",
    }
    assert report["in_flight"] == {"count": 2, "amount": "25.00", "held": "25.00"}
    assert report["tie_out"]["pix"] == {
        "in": {"count": 2, "amount": "100.01"},
        "out": {"count": 1, "amount": "10.00"},
    }
    assert report["tie_out"]["status"] == "no_statement"
    files = {
        name: day_file(bank, MONDAY, name) for name in ["journal", "trial-balance", "in-flight"]
    }
    assert [row["payment_id"] for row in read_sheet(files["in-flight"])] == [
        overnight["id"],
        escrow["id"],
    ]
    rows = read_sheet(files["journal"])
    assert [(row["debit_cosif"], row["credit_cosif"], row["amount"]) for row in rows[:3]] == [
        ('="90000022"', '="9.0.0.00.03-3"', "100,00"),
        ('="9.0.0.00.03-3"', '="9.0.0.00.04-4"', "100,00"),
        ('="9.0.0.00.04-4"', '="9.0.0.00.01-1"', "100,00"),
    ]
    assert (len(rows), rows[2]["credit_wallet_id"]) == (9, wallet["id"])

    # Another instance, with other codes and a clock that is still on Monday.
    behind = start_bank(COSIF_ACCOUNTS="wallets=1234567")
    behind.tell(pix_credit(wallet, "1.00"))
    accepted(try_release(behind, escrow))
    for amount, settled_at in [("2.00", f"{TUESDAY}T02:59:59Z"), ("3.00", f"{TUESDAY}T03:00:00Z")]:
        bank.tell(pix_credit(wallet, amount, settled_at=settled_at))
    bank.tell(pix_credit(wallet, "4.00", end_to_end_id=new_end_to_end_id(minute="202703021200")))
    bank.move_clock("2027-03-03T00:00:00-03:00")
    tuesday = close(bank, TUESDAY)
    assert (tuesday["trial_balance"]["accounts"][0]["opening"], tuesday["in_flight"]["count"]) == (
        "90.01",
        0,
    )
    entries = collect(bank, f"/v1/days/{TUESDAY}/journal", "entries", limit=2)
    assert Counter((each["amount"], each["origin_day"]) for each in entries) == {
        ("1.00", MONDAY): 3,
        ("2.00", MONDAY): 3,
        ("20.00", MONDAY): 3,
        ("3.00", None): 3,
        ("4.00", None): 3,
    }
    behind.move_clock("2027-03-04T00:00:00Z")
    assert close(behind, MONDAY) == report
    assert {name: day_file(behind, MONDAY, name) for name in files} == files
    assert [each["day"] for each in collect(bank, "/v1/days", "days", limit=1)] == [TUESDAY, MONDAY]
    assert len(bank.get("/v1/actions", subject=MONDAY)["actions"]) == len(bank.events(MONDAY)) == 1
    with pytest.raises(psycopg.errors.RaiseException, match="never changes"):
        bank.database.query("DELETE FROM lastro.days")
    bank.audit()


def test_closing_waits_for_a_transaction_that_could_still_book_in_the_day(start_bank):
    bank = start_bank(SANDBOX_CLOCK=f"{TUESDAY}T12:00:00Z")
    with bank.database.connect() as desk:
        desk.execute("SELECT lastro.open_desk()")
        waiting = accepted(bank.try_post(f"/v1/days/{MONDAY}/close", {"reason": "daily"}), 202)
        assert waiting["state"] == "sealing"
        bank.open_wallet("1.00")
    assert close(bank, MONDAY)["trial_balance"]["accounts"] == []


def test_the_command_closes_a_day_and_writes_files_of_many_pages(start_bank):
    bank = start_bank(COSIF_ACCOUNTS=CODES, RECONCILE_INTERVAL_MS=0)
    wallet = bank.open_wallet("1.00")
    bank.database.query("""
        INSERT INTO lastro.postings
        SELECT gen_random_uuid(), payment, booked_at + n / 700 * interval '1 second', n % 9, legs
        FROM lastro.postings, generate_series(1, 2499) AS n""")
    bank.move_clock("2027-03-03T12:00:00Z")
    assert books(bank, "close", MONDAY).returncode == 2
    dry = books(bank, "close", MONDAY, "--dry-run")
    assert (dry.returncode, "Not tied out: no statement" in dry.stdout) == (3, True)
    assert "has not been closed" in books(bank, "journal", MONDAY).stderr

    match = "INSERT INTO lastro.rail_statements VALUES (%s, gen_random_uuid(), now(), %s)"
    for day, agrees, status in [(MONDAY, True, 0), (TUESDAY, False, 3)]:
        bank.database.query(match, day, json.dumps({"agrees": agrees}))
        assert books(bank, "close", day, "--reason", "daily").returncode == status
    bank.database.query("DELETE FROM lastro.rail_statements")
    tie_out = json.loads(books(bank, "show", MONDAY, "--json").stdout)["tie_out"]
    assert (tie_out["rail_statement"], tie_out["pix"]["in"]["count"]) == ({"agrees": True}, 2500)
    assert "DIFFERS" in books(bank, "show", TUESDAY).stdout

    journal = read_sheet(books(bank, "journal", MONDAY).stdout)
    assert (len(journal), journal) == (7500, read_sheet(day_file(bank, MONDAY, "journal")))
    assert read_sheet(books(bank, "trial-balance", MONDAY).stdout)[0]["closing"] == "2500,00"
    statement = books(bank, "statement", wallet["id"], "--from", MONDAY, "--to", MONDAY)
    assert [row["amount"] for row in read_sheet(statement.stdout)] == ["1,00"]


@pytest.mark.parametrize(
    "setting, cause",
    [
        ("walets=1234567", '"walets" is not an account'),
        ("spi=1234567,spi=7654321", "spi is given twice"),
        ("spi=", "the code of spi must be"),
    ],
)
def test_a_bad_map_of_codes_stops_start_up(setting, cause):
    run = run_lastro("serve", LASTRO_ISPB=ISPB, COSIF_ACCOUNTS=setting)
    assert (run.returncode, cause in run.stderr) == (2, True), run.stderr
