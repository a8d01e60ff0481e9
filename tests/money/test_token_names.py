"""An Idempotency-Key belongs to a token's name, so no routine change may alter that name."""

import signal

from harness.money import Bank
from harness.process import wait_until


def pay_as(server, token, wallet):
    server.token = token
    with Bank(server) as bank:
        return bank.pay(wallet, "3.00", key="rent")["id"], bank.balance(wallet)


def test_a_repeat_with_a_rotated_token_is_the_same_payment(start_bank, tmp_path):
    file = tmp_path / "tokens.ini"
    file.write_text("[payments]\ntoken = old\nscope = write\n")
    bank = start_bank(LASTRO_TOKENS_FILE=file)
    wallet = bank.open_wallet("10.00")
    first = pay_as(bank.server, "old", wallet)

    file.write_text("[payments]\ntoken = old\ntoken = new\nscope = write\n")
    bank.server.signal(signal.SIGHUP)
    wait_until(lambda: bank.server.logged("reloaded"), "the reload")
    assert pay_as(bank.server, "new", wallet) == pay_as(bank.server, "old", wallet) == first


def test_a_repeat_after_the_data_has_moved_is_the_same_payment(start_serve, tmp_path):
    settings = {"LASTRO_TOKEN": None, "MONEY_DEADLINE_MS": 30_000}
    server = start_serve(LASTRO_DATA=tmp_path / "here", **settings)
    server.token = token = (tmp_path / "here/token").read_text().strip()
    with Bank(server) as bank:
        wallet = bank.open_wallet("10.00")
    first = pay_as(server, token, wallet)
    server.stop()

    moved = start_serve(LASTRO_DATA=(tmp_path / "here").rename(tmp_path / "there"), **settings)
    assert pay_as(moved, token, wallet) == first
