"""A database starts only on the ledger that it has been used with, and stays on it."""

import shutil
import uuid

import pytest

from harness.cluster import Cluster
from harness.http_client import HttpLedger
from harness.lastro import Lastro, run_lastro
from harness.money import NOON, pix_credit, refusal
from harness.process import wait_until
from harness.records import account, statuses, transfer


def test_another_ledger_or_database_stops_start_up_with_its_explanation(
    start_bank, shared_postgres, start_lastro, tmp_path
):
    bank = start_bank()
    wallet = bank.open_wallet("1.00")
    bank.server.stop()

    def start_up(**changes):
        return Lastro(tmp_path, "serve", **{**bank.server.settings, **changes}).refusal()

    emptied = start_up(TB_ADDRESSES=None, LASTRO_DATA=tmp_path / "empty")
    assert "another or has been emptied" in emptied
    assert f"on ledger {wallet['ledger']}, and MONEY_LEDGER is 7" in start_up(MONEY_LEDGER=7)
    stranger = shared_postgres.create_database().url
    assert "bound to another database" in start_up(DATABASE_URL=stranger)

    elsewhere = start_lastro(native=True).native_address
    start_bank(DATABASE_URL=stranger, TB_ADDRESSES=elsewhere)
    assert "bound to another database" in start_up(TB_ADDRESSES=elsewhere)

    bank.server.start()
    assert bank.balance(wallet) == ("1.00", "0.00")


@pytest.fixture
def ledger(tmp_path, stack):
    """Its clients keep their sessions when it restarts, whatever data it then has."""
    return stack.enter_context(Lastro(tmp_path / "ledger", native=True))


def restart_on(ledger, folder):
    ledger.stop()
    ledger.env["LASTRO_DATA"] = str(folder)
    ledger.start()


def wait_for_notice(bank):
    wait_until(lambda: bank.server.logged("ledger_emptied"), "the error in the log")


def rebuild(bank, addresses):
    bank.database.wait_until_unused()
    return run_lastro("rebuild", DATABASE_URL=bank.database.url, TB_ADDRESSES=addresses)


def states_once_sent(bank, *payments):
    bank.move_clock(NOON.replace("T15", "T16"))
    bank.audit()
    return [bank.payment(payment)["state"] for payment in payments]


def test_nothing_is_sent_to_a_cluster_that_was_emptied_so_it_can_be_rebuilt_as_it_is(
    start_cluster, start_bank, tmp_path
):
    cluster = start_cluster()
    empty = Cluster(tmp_path / "empty")
    bank = start_bank(**cluster.settings)
    wallet = bank.open_wallet("10.00")
    held = bank.pay(wallet, "1.00")
    cluster.replicas[0].kill()
    empty.files[0].replace(cluster.files[0])
    cluster.replicas[0].start()

    paid = bank.pay(wallet, "2.00")
    assert paid["state"] == "pending"
    assert refusal(bank.try_tell(pix_credit(wallet, "5.00"))) == (503, "not_finished")
    assert refusal(bank.try_judge(held, "settled")) == (503, "not_finished")
    wait_for_notice(bank)
    bank.server.stop()

    run = rebuild(bank, cluster.addresses)
    assert run.returncode == 0, run.stderr
    bank.server.start()
    wait_until(lambda: bank.http.get(f"/v1/wallets/{wallet['id']}").is_success, "a balance")
    assert states_once_sent(bank, held, paid) == ["settled", "processing"]
    assert bank.balance(wallet) == ("12.00", "2.00")


def test_the_refusal_of_somebody_elses_ledger_fails_no_payment(start_bank, ledger, tmp_path):
    bank = start_bank(TB_ADDRESSES=ledger.native_address)
    wallet = bank.open_wallet("10.00")
    own = ledger.env["LASTRO_DATA"]
    with Lastro(tmp_path / "other") as other, HttpLedger(other) as client:
        anchor = account(id=bank.chart_account_id(15), ledger=wallet["ledger"], user_data_128=7)
        assert statuses(client.create_accounts([anchor])) == ["created"]
    restart_on(ledger, other.env["LASTRO_DATA"])
    paid = bank.pay(wallet, "2.00")
    assert paid["state"] == "pending"
    wait_for_notice(bank)

    restart_on(ledger, own)
    assert states_once_sent(bank, paid) == ["processing"]


def test_an_old_copy_of_the_ledger_is_noticed(start_bank, ledger, tmp_path):
    own = ledger.env["LASTRO_DATA"]
    bank = start_bank(TB_ADDRESSES=ledger.native_address, RECONCILE_INTERVAL_MS=0)
    wallet = bank.open_wallet()
    ledger.stop()
    shutil.copytree(own, tmp_path / "copy")
    ledger.start()
    bank.tell(pix_credit(wallet, "10.00"))

    def lookups():
        return ledger.metric("tbgw_rpc_duration_ms_count", operation="lookup_transfers")

    wait_until(lookups, "the credit to become the witness")
    restart_on(ledger, tmp_path / "copy")
    wait_for_notice(bank)
    assert bank.server.probe("/readyz")[0] == 503
    assert bank.pay(wallet, "2.00")["state"] == "pending"
    assert refusal(bank.http.get(f"/v1/wallets/{wallet['id']}")) == (503, "ledger_unavailable")


def test_no_rebuild_takes_a_ledger_that_has_refused_a_chain_in_flight(start_bank, ledger, tmp_path):
    bank = start_bank(TB_ADDRESSES=ledger.native_address)
    wallet = bank.open_wallet("10.00")
    restart_on(ledger, tmp_path / "empty")
    paid = bank.pay(wallet, "2.00")
    bank.server.stop()
    with HttpLedger(ledger) as client:  # In case the server had noticed before it sent the chain.
        client.create_transfers([transfer(1, 2, id=uuid.UUID(paid["id"]).int)])
    assert "empty it again" in rebuild(bank, ledger.native_address).stderr

    restart_on(ledger, tmp_path / "emptied_again")
    assert rebuild(bank, ledger.native_address).returncode == 0
    bank.server.start()
    assert states_once_sent(bank, paid) == ["processing"]
