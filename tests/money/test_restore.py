"""A database that has gone back in time, and one that has only been restarted."""

from harness.books import FEES, HEADER, Books
from harness.disasters import (
    back_up,
    command,
    reconcile_restore,
    report,
    restore,
    swap_for_backup,
    write_wallets,
)
from harness.money import CPF, Bank, accepted, pix_credit, refusal
from harness.process import wait_until
from harness.rules import pix_return

HOLDER = {"holder": {"name": "Titular Esquecida", "tax_id": CPF}}
HALTED = (503, "books_halted")


def halted(database):
    return database.value("SELECT halted IS NOT NULL FROM lastro.books")


def requests_for(bank, payment):
    return [each for each in bank.events(payment["id"]) if each["event"] == "payment_request"]


def test_what_a_restore_lost_is_adopted_and_no_replay_pays_or_credits_twice(
    start_bank, database, tmp_path
):
    bank = start_bank(PIX_OUT_FEE="0.50")
    wallet = bank.open_wallet("100.00")
    old_hold = bank.pay(wallet, "5.00")
    backup = back_up(database, tmp_path / "backup")

    newcomer = accepted(bank.try_post("/v1/wallets", HOLDER, "newcomer"), 201)
    credits = [pix_credit(wallet, "7.00"), pix_credit(newcomer, "20.00")]
    credits.append(pix_credit({"branch": "9", "number": "9"}, "3.00"))
    for each in credits:
        bank.tell(each)
    bank.judge(old_hold, "settled")
    inside = {"kind": "internal", "creditor": {"wallet_id": newcomer["id"]}}
    orders = {"settled": {}, "rejected": {}, "open": {}, "inside": inside}
    paid = {key: bank.pay(wallet, "10.00", key=key, **fields) for key, fields in orders.items()}
    bank.judge(paid["settled"], "settled")
    bank.judge(paid["rejected"], "rejected")
    before = {each["id"]: bank.balance(each) for each in (wallet, newcomer)}
    bank.server.stop()
    restore(database, backup)

    bank = start_bank(PIX_OUT_FEE="0.50")
    assert halted(database)
    assert refusal(bank.try_pay(wallet, "10.00", key="open")) == HALTED
    assert refusal(bank.try_pay(newcomer, "1.00")) == HALTED
    assert refusal(bank.try_judge(paid["open"], "settled")) == (503, "not_finished")
    assert bank.tell(credits[0]) == "applied"
    bank.tell(pix_credit(wallet, "1.00"))
    assert refusal(bank.try_tell(credits[1])) == (503, "not_finished")

    early = command(bank.server, "restore", "resume", "--reason", "Too soon")
    assert (early.returncode, "chain_not_adopted" in early.stderr) == (1, True)
    dry_run = command(bank.server, "restore", "adopt", "--dry-run")
    assert "the records lack: 8. Debits are stopped." in dry_run.stdout
    shown = reconcile_restore(bank.server)["chains"]
    assert [(each["description"], each["mode"], each["amount"]) for each in shown][1:4] == [
        ("Pix sent", "post", "5.00"),
        ("Pix sent", "hold", "10.00"),
        ("Pix sent", "hold", "10.00"),
    ]

    [nameless] = report(bank.server, "restore", "show", status=3)["nameless_wallets"]
    assert nameless["id"] == newcomer["id"]
    assert refusal(bank.try_pay(newcomer, "1.00")) == (422, "wallet_blocked")
    again = accepted(bank.try_post("/v1/wallets", HOLDER, "newcomer"), 201)
    same = ("id", "number", "holder", "state", "verified")
    assert [again[name] for name in same] == [newcomer[name] for name in same]
    assert report(bank.server, "restore", "show")["halted"] is None

    assert [bank.tell(each) for each in credits] == ["duplicate"] * 3
    assert refusal(bank.try_tell({**credits[2], "amount": "4.00"})) == (
        422,
        "conflicting_duplicate",
    )
    replayed = {key: bank.pay(wallet, "10.00", key=key, **fields) for key, fields in orders.items()}
    assert {key: (each["id"], each["state"], each["fee"]) for key, each in replayed.items()} == {
        key: (paid[key]["id"], state, paid[key]["fee"])
        for key, state in zip(orders, ("settled", "failed", "review", "settled"), strict=True)
    }
    assert refusal(bank.try_pay(wallet, "11.00", key="open")) == (409, "idempotency_conflict")
    assert bank.balance(newcomer) == before[newcomer["id"]]
    assert (before[wallet["id"]], bank.balance(wallet)) == (("70.50", "10.50"), ("71.50", "10.50"))

    hold = paid["open"]
    wait_until(lambda: bank.events(hold["id"])[-1]["event"] == "rail.inquiry", "an inquiry")
    assert requests_for(bank, hold) == []
    bank.judge(hold, "settled", end_to_end_id=hold["end_to_end_id"])
    assert bank.payment(hold)["end_to_end_id"] == hold["end_to_end_id"]
    bank.pay(wallet, "71.00")
    actions = database.query("SELECT action, why FROM lastro.actions ORDER BY number")
    assert actions == [("restore.adopt", "Restored"), ("restore.resume", "Compared")]
    bank.audit()


def test_a_restore_under_a_running_server_stops_the_very_next_debit(
    start_bank, shared_postgres, database, tmp_path
):
    bank = start_bank()
    wallet, other = bank.open_wallet("100.00"), bank.open_wallet()
    credit = pix_credit(wallet, "50.00")
    bank.tell(credit)
    [(credit_id,)] = database.query("SELECT id::text FROM lastro.payments WHERE amount = 500000")
    later = bank.pay(wallet, "1.00", scheduled_for="2027-03-02")
    backup = back_up(database, tmp_path / "backup")

    bank.pay(wallet, "10.00", key="once")
    bank.move_clock("2027-03-02T15:00:00Z")
    bank.wait_for(later, "processing")
    accepted(bank.try_post(f"/v1/payments/{credit_id}/returns", {"amount": "50.00"}), 201)
    escrow = accepted(
        bank.try_post("/v1/escrows", {"wallet_id": wallet["id"], "amount": "9.00"}), 201
    )
    capture = {"creditor_wallet_id": other["id"], "amount": "4.00"}
    accepted(bank.try_post(f"/v1/escrows/{escrow['id']}/capture", capture))
    before = bank.balance(wallet)
    swap_for_backup(shared_postgres, database, backup)

    def answer():
        found = refusal(bank.try_pay(wallet, "10.00", key="once"))
        return not found[1].startswith("database_") and found

    assert wait_until(answer, "the database to be back") == HALTED
    wait_until(lambda: bank.server.metric("lastro_books_halted") == 1, "the metric")
    assert bank.payment(later)["state"] == "scheduled"
    reconcile_restore(bank.server)

    assert (bank.payment(later)["state"], requests_for(bank, later)) == ("review", [])
    twice = bank.try_post(f"/v1/payments/{credit_id}/returns", {"amount": "0.01"})
    assert refusal(twice) == (422, "return_exceeds_original")
    assert accepted(bank.try_post(f"/v1/escrows/{escrow['id']}/capture", capture))["recovered"]
    assert (bank.balance(wallet), bank.balance(other)) == (before, ("4.00", "0.00"))
    bank.audit()


def test_overdrafts_blocks_and_adjustments_are_adopted_too(start_bank, database, tmp_path):
    bank = start_bank()
    debtor, suspect, heir = bank.open_wallet(), bank.open_wallet("40.00"), bank.open_wallet()
    [(pix,)] = database.query("SELECT id::text FROM lastro.payments")
    bank.tell(pix_credit({"branch": "9", "number": "9"}, "3.00"))
    lost = database.value("SELECT id::text FROM lastro.payments WHERE state = 'suspended'")
    why = {"reason": "a test"}
    accepted(bank.http.put(f"/v1/wallets/{debtor['id']}/overdraft", json={"limit": "50.00", **why}))
    backup = back_up(database, tmp_path / "backup")

    def requests():
        adjustment = {"wallet_id": heir["id"], "entry": "credit", "amount": "2.00", **why}
        answers = [
            bank.try_pay(debtor, "20.00", key="drawn"),
            bank.try_post("/v1/adjustments", adjustment, "adjusted"),
            bank.try_post(f"/v1/suspense/{lost}/assign", {"wallet_id": heir["id"], **why}),
        ]
        return [[each.json()[name] for name in ("id", "kind", "amount")] for each in answers]

    def balances():
        return [
            bank.get(f"/v1/wallets/{each['id']}")["balance"] for each in (debtor, suspect, heir)
        ]

    first = requests()
    bank.tell(pix_credit(debtor, "5.00"))
    accepted(bank.try_post("/v1/blocks", {"payment_id": pix, **why}), 201)
    before = balances()
    bank.server.stop()
    restore(database, backup)
    bank = start_bank()
    reconcile_restore(bank.server)
    assert (requests(), balances()) == (first, before)
    assert Books(bank, None).reconcile() == []


def lose_commits(bank, start_bank, backup):
    bank.server.stop()
    restore(bank.database, backup)
    return start_bank(RECONCILE_INTERVAL_MS=0)


def test_what_is_taken_during_a_halt_neither_repays_twice_nor_hides_a_lost_chain(
    start_bank, database, tmp_path
):
    bank = start_bank()
    debtor, buyer, seller = bank.open_wallet(), bank.open_wallet("9.00"), bank.open_wallet()
    terms = {"limit": "50.00", "reason": "a test"}
    accepted(bank.http.put(f"/v1/wallets/{debtor['id']}/overdraft", json=terms))
    bank.judge(bank.pay(debtor, "20.00"), "settled")
    placing = {"wallet_id": buyer["id"], "amount": "9.00"}
    escrow = accepted(bank.try_post("/v1/escrows", placing), 201)
    backup = back_up(database, tmp_path / "backup")
    bank.tell(pix_credit(debtor, "20.00"))
    capture = {"creditor_wallet_id": seller["id"], "amount": "4.00"}
    accepted(bank.try_post(f"/v1/escrows/{escrow['id']}/capture", capture))

    bank = lose_commits(bank, start_bank, backup)
    bank.tell(pix_credit(debtor, "15.00"))
    bank.try_post(f"/v1/escrows/{escrow['id']}/release", {})
    assert bank.payment(escrow)["ledger_fault"] == "chain_conflicts"
    reconcile_restore(bank.server)
    assert bank.payment(escrow)["state"] == "captured"
    assert [bank.balance(each)[0] for each in (debtor, buyer, seller)] == ["15.00", "5.00", "4.00"]
    bank.audit()


def test_no_finding_that_adoption_has_answered_is_adjusted(start_bank, database, tmp_path):
    bank = start_bank(RECONCILE_INTERVAL_MS=0)
    wallet = bank.open_wallet("7.00")
    bank.move_clock("2027-03-02T15:00:00Z")
    bank.tell(pix_credit(wallet, "100.00"))
    (tmp_path / "rail.csv").write_text(HEADER + "\n")
    words = ["reconcile", "statement", tmp_path / "rail.csv", "--day", "2027-03-01"]
    report(bank.server, *words, status=3)
    backup = back_up(database, tmp_path / "backup")
    books = Books(bank, None)
    books.adjust(books.only("unsettled_credit"))
    bank.pay(wallet, "10.00")

    books = Books(lose_commits(bank, start_bank, backup), None)
    found = [each for each in books.reconcile() if "divergent" not in each["kind"]]
    assert {each["kind"] for each in found} == {
        "unsettled_credit",
        "unrecorded_transfer",
        "orphan_hold",
    }
    reconcile_restore(books.bank.server)
    refusals = {refusal(books.try_adjust(each, keep="records")) for each in found}
    assert refusals == {(409, "finding_not_current")}
    assert (books.reconcile(), books.bank.balance(wallet)) == ([], ("90.00", "10.00"))
    books.bank.audit()


def test_a_stray_credit_that_was_reversed_is_not_reversed_again(books, start_bank, tmp_path):
    wallet = books.bank.open_wallet("30.00")
    books.plant_transfer(FEES, wallet, "10.00")
    books.reconcile()
    stray = books.only("unrecorded_transfer")
    backup = back_up(books.database, tmp_path / "backup")
    books.adjust(stray, keep="records")

    books = Books(lose_commits(books.bank, start_bank, backup), books.ledger)
    reconcile_restore(books.bank.server)
    assert refusal(books.try_adjust(stray, keep="records")) == (409, "finding_adjusted")
    books.adjust(stray, keep="ledger")
    assert (books.reconcile(), books.bank.balance(wallet)[0]) == ([], "30.00")


def test_adopted_entries_name_their_day_and_no_replay_changes_a_closed_one(
    start_bank, database, tmp_path
):
    bank = start_bank()
    wallet = bank.open_wallet()
    backup = back_up(database, tmp_path / "backup")
    credit = pix_credit(wallet, "7.00", settled_at="2027-03-02T03:00:01Z")
    bank.tell(credit)
    bank.judge(bank.pay(wallet, "1.00"), "settled")

    bank = lose_commits(bank, start_bank, backup)
    bank.move_clock("2027-03-02T15:00:00Z")
    reconcile_restore(bank.server)
    bank.move_clock("2027-03-03T15:00:00Z")
    (tmp_path / "rail.csv").write_text(HEADER + "\n")
    words = ["reconcile", "statement", tmp_path / "rail.csv", "--day", "2027-03-02"]
    assert report(bank.server, *words)["summary"]["straddling"] == 2
    report(bank.server, "books", "close", "2027-03-02", "--reason", "daily", status=3)
    journal = bank.get("/v1/days/2027-03-02/journal")
    assert {each["origin_day"] for each in journal["entries"]} == {"2027-03-01"}
    assert bank.tell(credit) == "duplicate"
    assert bank.get("/v1/days/2027-03-02/journal") == journal


def test_an_adopted_schedule_learns_its_end_to_end_id_and_so_gets_its_return(
    start_bank, database, tmp_path
):
    bank = start_bank()
    wallet = bank.open_wallet("10.00")
    terms = {"key": "rent", "scheduled_for": "2027-03-02"}
    later = bank.pay(wallet, "4.00", **terms)
    backup = back_up(database, tmp_path / "backup")
    bank.move_clock("2027-03-02T15:00:00Z")
    sent = bank.wait_for(later, "processing")
    bank.judge(sent, "settled")

    bank = lose_commits(bank, start_bank, backup)
    bank.move_clock("2027-03-02T16:00:00Z")
    reconcile_restore(bank.server)
    bank.move_clock("2027-03-03T15:00:00Z")
    report(bank.server, "books", "close", "2027-03-02", "--reason", "daily", status=3)
    journal = bank.get("/v1/days/2027-03-02/journal")
    assert bank.judge(sent, "settled", end_to_end_id=sent["end_to_end_id"]) == "duplicate"
    bank.tell(pix_return(sent, "4.00"))
    assert bank.balance(wallet) == ("10.00", "0.00")
    assert bank.get("/v1/days/2027-03-02/journal") == journal
    assert refusal(bank.try_pay(wallet, "5.00", **terms)) == (409, "idempotency_conflict")


def test_a_lost_import_is_run_again_and_a_chain_can_be_left_out(start_bank, database, tmp_path):
    bank = start_bank()
    wallet = bank.open_wallet()
    backup = back_up(database, tmp_path / "backup")
    write_wallets(tmp_path / "contas.csv", 3)
    report(bank.server, "wallets", "import", tmp_path / "contas.csv")
    bank.tell(pix_credit(wallet, "2.00"))
    bank.server.stop()
    restore(database, backup)

    server = start_bank().server
    words = ["wallets", "import", tmp_path / "contas.csv"]
    assert "lastro restore show" in report(server, *words, status=1)["refusals"][0]["cause"]
    shown = report(server, "restore", "show", status=3)
    adopt = ["restore", "adopt", "--reason", "Restored", "--through"]
    unseen = command(server, *adopt, shown["chains"][0]["timestamp"])
    assert shown["chains"][1]["id"] in unseen.stderr
    report(server, *adopt, shown["through"], "--skip", shown["chains"][-1]["id"])
    assert report(server, *words)["added"] == 3
    report(server, "restore", "resume", "--reason", "Compared")
    assert database.query(
        "SELECT number, name, settled FROM lastro.wallets ORDER BY branch, 1"
    ) == [
        (wallet["number"], wallet["holder"]["name"], 0),
        *((str(n), f"Titular {n}", 100_000) for n in (1, 2, 3)),
    ]
    assert database.value("SELECT count(*) FROM lastro.actions WHERE action = 'restore.skip'") == 1


def test_crashes_and_a_restore_that_lost_nothing_halt_nothing(
    start_postgres, start_serve, stack, tmp_path
):
    own_postgres = start_postgres()
    database = own_postgres.create_database()
    server = start_serve(DATABASE_URL=database.url, MONEY_DEADLINE_MS=30_000)
    bank = stack.enter_context(Bank(server, database))
    wallet = bank.open_wallet("100.00")

    def pays(key):
        response = bank.try_pay(wallet, "1.00", key=key)
        assert response.is_success or refusal(response) != HALTED
        return response.is_success

    own_postgres.crash()
    own_postgres.start()
    wait_until(lambda: pays("after PostgreSQL's crash"), "a payment")
    server.kill()
    server.start()
    assert pays("after lastro's crash")
    server.stop()
    restore(database, back_up(database, tmp_path / "backup"))
    server.start()
    assert pays("after a restore")
    assert (halted(database), bank.balance(wallet)) == (False, ("97.00", "3.00"))
    assert "books_not_halted" in command(server, "restore", "resume", "--reason", "Why not").stderr


def test_instances_restart_one_at_a_time_and_the_backup_is_a_way_back(
    start_bank, shared_postgres, database, stack, start_serve, tmp_path
):
    banks = [start_bank(), start_bank()]
    wallet = banks[0].open_wallet("10.00")
    backup = back_up(database, tmp_path / "backup")
    for restarted, other in (banks, reversed(banks)):
        restarted.server.stop()
        other.pay(wallet, "1.00")
        restarted.server.start()
    assert command(banks[0].server, "reconcile").returncode == 0
    for bank in banks:
        bank.server.stop()

    older = shared_postgres.create_database()
    restore(older, backup)
    server = start_serve(DATABASE_URL=older.url, MONEY_DEADLINE_MS=30_000)
    assert len(reconcile_restore(server)["chains"]) == 2
    assert stack.enter_context(Bank(server, older)).balance(wallet) == ("8.00", "2.00")


def test_an_adopted_ted_gets_its_return_and_learns_its_control_number_once(
    start_bank, database, tmp_path
):
    bank = start_bank()
    wallet = bank.open_wallet("10.00")
    backup = back_up(database, tmp_path / "backup")
    sent = bank.pay(wallet, "4.00", "ted")
    number, other = "STR20270301000000001", "STR20270301000000002"
    bank.judge(sent, "settled", control_number=number)

    bank = lose_commits(bank, start_bank, backup)
    reconcile_restore(bank.server)
    assert bank.get("/v1/payments", id=number)["payments"] == []
    back = {"event": "ted.returned", "control_number": "STR20270301000000003", "amount": "4.00"}
    bank.tell({**back, "payment_id": sent["id"]})
    assert bank.balance(wallet) == ("10.00", "0.00")

    bank.move_clock("2027-03-02T15:00:00Z")
    report(bank.server, "books", "close", "2027-03-01", "--reason", "daily", status=3)
    journal = bank.get("/v1/days/2027-03-01/journal")
    for each in number, other:
        assert bank.judge(sent, "settled", control_number=each) == "duplicate"
    [found] = bank.get("/v1/payments", id=number)["payments"]
    assert (found["id"], found["control_number"], found["recovered"]) == (sent["id"], number, True)
    assert bank.get("/v1/days/2027-03-01/journal") == journal
