"""Replaying the records into an empty ledger."""

import json
import shutil

import pytest

from harness.books import Books
from harness.disasters import back_up, reconcile_restore, report, restore, write_wallets
from harness.http_client import HttpLedger
from harness.lastro import Lastro, run_lastro
from harness.money import ISPB, NOON, Bank, accepted, new_ledger_number, pix_credit
from harness.process import wait_until
from harness.records import account, outcomes, transfer


@pytest.fixture
def site(database, tmp_path):
    """Makes servers, not yet started, for one database and the embedded ledger of a folder."""
    number = new_ledger_number()
    return lambda folder, **settings: Lastro(
        tmp_path / folder,
        "serve",
        LASTRO_ISPB=ISPB,
        DATABASE_URL=database.url,
        MONEY_LEDGER=number,
        SANDBOX_CLOCK=NOON,
        **settings,
    )


def rebuild(database, server, *words, beside_a_server=False):
    """Into the ledger that this server would use."""
    if not beside_a_server:
        database.wait_until_unused()
    ledger = {name: server.settings.get(name) for name in ("LASTRO_DATA", "TB_ADDRESSES")}
    return run_lastro("rebuild", *words, DATABASE_URL=database.url, **ledger)


def rebuilt(database, server, *words):
    run = rebuild(database, server, "--json", *words)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def test_a_lost_ledger_comes_back_with_its_balances_holds_and_ids(
    site, database, tigerbeetle_server, stack, tmp_path
):
    with site("lost", PIX_OUT_FEE="0.50") as server, Bank(server, database) as bank:
        wallet, other = bank.open_wallet(), bank.open_wallet()
        credit = pix_credit(wallet, "100.00")
        bank.tell(credit)
        bank.pay(wallet, "30.00", "internal", creditor={"wallet_id": other["id"]})
        bank.judge(bank.pay(other, "29.50"), "settled")
        bank.judge(bank.pay(wallet, "60.00"), "rejected")
        hold = bank.pay(wallet, "60.00")
        new = site("new", TB_ADDRESSES=tigerbeetle_server.native_address)
        assert "lastro serve is running" in rebuild(database, new, beside_a_server=True).stderr
    assert "has these books already" in rebuild(database, server).stderr

    plan = rebuilt(database, new, "--dry-run")
    assert (plan["wallets"], plan["chains"]) == (2, 7)
    assert "lastro rebuild" in new.refusal()
    done = rebuilt(database, new)
    assert (done["chains"], done["open_holds"], done["resumed"]) == (7, 2, False)
    backup = back_up(database, tmp_path / "backup")

    with new, Bank(new, database) as bank:
        assert (bank.balance(wallet), bank.balance(other)) == (("9.50", "60.50"), ("0.00", "0.00"))
        assert bank.tell(credit) == "duplicate"
        bank.judge(hold, "settled")
        bank.pay(wallet, "9.00")
        bank.audit()
    assert "replaced by a rebuilt one" in server.refusal()

    restore(database, backup)
    with new, Bank(new, database) as bank:
        assert len(reconcile_restore(new)["chains"]) == 2
        bank.audit()


def test_no_server_starts_on_a_rebuild_that_stopped_and_it_goes_on_from_there(
    site, database, tmp_path
):
    with site("lost") as server:
        write_wallets(tmp_path / "contas.csv", 2500)
        report(server, "wallets", "import", tmp_path / "contas.csv")
    new = site("new")
    last = "id = (SELECT id FROM lastro.postings ORDER BY ledger_timestamp DESC LIMIT 1)"
    database.query(f"UPDATE lastro.postings SET legs[3] = legs[3] + 1000000 WHERE {last}")
    assert "reason has a control" in rebuild(database, new, "--reason", "a\tb").stderr
    assert rebuild(database, new, "--reason", "Lost the disk").returncode == 1
    assert "lastro rebuild" in new.refusal()
    database.query(f"UPDATE lastro.postings SET legs[3] = legs[3] - 1000000 WHERE {last}")

    [(damaged,)] = database.query(
        "UPDATE lastro.wallets SET settled = settled + 100 WHERE number = '7' RETURNING id::text"
    )
    assert f"the balance of wallet {damaged}" in rebuild(database, new).stderr
    assert "lastro rebuild" in new.refusal()
    database.query("UPDATE lastro.wallets SET settled = settled - 100 WHERE number = '7'")

    done = rebuilt(database, new)
    assert (done["resumed"], done["transfers"]) == (True, 2500)
    actions = database.query("SELECT who, why FROM lastro.actions WHERE action = 'ledger.rebuild'")
    assert sorted(why for _, why in actions) == ["Lost the disk", *["none was given"] * 2]
    assert all(", as database role " in who for who, _ in actions)
    with new, Bank(new, database) as bank:
        bank.audit()


def test_an_adopted_balance_is_rebuilt_and_a_ledger_in_use_is_left_alone(site, database, tmp_path):
    server = site("lost")
    number = server.settings["MONEY_LEDGER"]
    source = account(ledger=number)
    adopted = account(ledger=number, flags=["debits_must_not_exceed_credits"])
    for folder in ("lost", "in_use"):
        with Lastro(tmp_path / folder) as gateway, HttpLedger(gateway) as ledger:
            ledger.create_accounts([source, adopted])
            [made] = ledger.create_transfers(
                [transfer(source["id"], adopted["id"], 500_000, ledger=number)]
            )
            assert outcomes([made]) == ["created"]
    with server, Bank(server, database) as bank:
        row = {"branch": "1", "number": "1", "name": "A", "tax_id": "39053344705"}
        body = {
            "wallets": [{**row, "ledger_account_id": str(adopted["id"])}],
            "cut_over": database.value("SELECT now()").isoformat(),
            "reason": "Moving in",
        }
        accepted(bank.try_post("/v1/wallet-imports", body))
        wallet = {"id": database.value("SELECT id::text FROM lastro.wallets")}
        bank.judge(bank.pay(wallet, "45.00"), "settled")
        assert Books(bank, None).reconcile() == []
    assert "has accounts already" in rebuild(database, site("in_use")).stderr
    new = site("new")
    rebuilt(database, new)
    with new, Bank(new, database) as bank:
        assert bank.balance(wallet) == ("5.00", "0.00")
        assert Books(bank, None).reconcile() == []
        bank.audit()


def test_no_server_starts_on_an_old_copy_of_its_ledger(site, database, tmp_path):
    with site("ledger") as server:
        pass
    shutil.copytree(tmp_path / "ledger", tmp_path / "copy")
    with server, Bank(server, database) as bank:
        bank.open_wallet("1.00")
        marked = """SELECT checked_through >= (SELECT max(ledger_timestamp) FROM lastro.postings)
                    FROM lastro.ledger_watch"""
        wait_until(lambda: database.value(marked), "the mark to follow the ledger")
    assert "the ledger is behind the database" in site("copy").refusal()
