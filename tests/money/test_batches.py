"""Large batches, which go ahead with the wallets that are free."""

import json

import pytest

from harness.money import pix_credit
from harness.process import wait_until
from harness.rail import publish, wait_for_acknowledgements, wait_for_consumer

pytestmark = pytest.mark.threaded

EACH = 500


def test_a_large_batch_does_what_it_can_while_a_wallet_is_held(start_bank, start_nats, database):
    nats = start_nats()
    bank = start_bank(NATS_URL=nats.url, DATABASE_DEADLINE_MS=120_000)
    wait_for_consumer(bank.server)
    held, *free = wallets = [bank.open_wallet() for _ in range(3)]
    bank.server.stop()
    credits = [pix_credit(wallet, "1.00") for _ in range(EACH) for wallet in wallets]
    publish(nats, [json.dumps(credit).encode() for credit in credits])

    recorded = "SELECT count(*) FROM lastro.shown_payments WHERE wallet_id = ANY (%s::uuid[])"
    with database.connect() as holder:
        holder.execute("SELECT FROM lastro.wallets WHERE id = %s FOR UPDATE", [held["id"]])
        bank.server.start()
        ids = [wallet["id"] for wallet in free]
        wait_until(lambda: database.value(recorded, ids) >= 50, "the free wallets' intents")
        assert database.value(recorded, [held["id"]]) == 0

    wait_for_acknowledgements(nats)
    assert [bank.balance(wallet) for wallet in wallets] == [(f"{EACH}.00", "0.00")] * 3
    bank.audit()
