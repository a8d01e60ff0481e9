"""A database starts only on the ledger that it has been used with."""

from harness.lastro import Lastro


def test_another_ledger_or_database_stops_start_up_with_its_explanation(
    start_bank, shared_postgres, start_lastro, tmp_path
):
    bank = start_bank()
    wallet = bank.open_wallet("1.00")
    bank.server.stop()

    def refusal(**changes):
        return Lastro(tmp_path, "serve", **{**bank.server.settings, **changes}).refusal()

    emptied = refusal(TB_ADDRESSES=None, LASTRO_DATA=tmp_path / "empty")
    assert "another or has been emptied" in emptied
    assert f"on ledger {wallet['ledger']}, and MONEY_LEDGER is 7" in refusal(MONEY_LEDGER=7)
    stranger = shared_postgres.create_database().url
    assert "bound to another database" in refusal(DATABASE_URL=stranger)

    elsewhere = start_lastro(native=True).native_address
    start_bank(DATABASE_URL=stranger, TB_ADDRESSES=elsewhere)
    assert "bound to another database" in refusal(TB_ADDRESSES=elsewhere)

    bank.server.start()
    assert bank.balance(wallet) == ("1.00", "0.00")
