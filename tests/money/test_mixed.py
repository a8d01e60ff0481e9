"""Every feature at once, on a few wallets, from several threads and a seed."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from harness.keys import KEY, answer, try_pay_by
from harness.money import CPF, NOON, STRANGER, new_end_to_end_id, pix_credit
from harness.process import wait_until
from harness.rules import account_of, audit_claims, pix_return, try_return
from harness.wallets import try_act, try_capture, try_place, try_release

# For a longer search: MIXED_SEEDS="$(seq 100)".
SEEDS = [int(seed) for seed in os.environ.get("MIXED_SEEDS", "1").split()]
ROUNDS, THREADS, STEPS = 6, 4, 25
MAY_BE_REPEATED = {"block_busy", "not_finished", "database_unavailable"}


class Player:
    """Each move_... is one request, of a caller, an operator or the connector. Few of them know
    whether it makes sense by now."""

    def __init__(self, bank, records, wallets, now, seed):
        self.bank, self.records, self.wallets, self.now = bank, records, wallets, now
        self.random = random.Random(seed)

    def wallet(self):
        return self.random.choice(self.wallets)

    def amount(self):
        return f"{self.random.choice([1, 2, 5, 10, 30, 80])}.{self.random.choice(['00', '37'])}"

    def maybe(self, value):
        return self.random.choice([value, None])

    def creditor(self):
        return self.random.choice([STRANGER, STRANGER | {"tax_id": CPF}, account_of(self.wallet())])

    def day(self):
        return self.maybe(self.maybe((self.now + timedelta(days=1)).date().isoformat()))

    def pick(self, where, table="payments"):
        sql = f"SELECT id::text FROM lastro.{table} WHERE {where} ORDER BY id DESC LIMIT 6"
        rows = self.records.execute(sql).fetchall()
        if not rows:
            raise LookupError
        return self.bank.get(f"/v1/{table}/{self.random.choice(rows)[0]}")

    def move_credit(self):
        caution = self.random.random() < 0.15
        return self.bank.try_tell(
            pix_credit(self.wallet(), self.amount(), cautionary_block=caution)
        )

    def move_pay(self):
        kind = self.random.choice(["pix", "pix", "ted", "internal"])
        fields = {"creditor": self.creditor(), "scheduled_for": self.day()}
        return self.bank.try_pay(self.wallet(), self.amount(), kind, **fields)

    def move_pay_by_key(self):
        fields = {"pix_key": KEY, "amount": self.amount(), "scheduled_for": self.day()}
        return try_pay_by(self.bank, self.wallet(), **fields)

    def move_resolve(self):
        event = answer(self.pick("state = 'resolving'"), creditor=self.creditor())
        return self.bank.try_tell(event | self.random.choice([{}, {}, {"event": "key.not_found"}]))

    def move_judge(self):
        where = self.random.choice(["state IN ('processing', 'review')"] * 4 + ["true"])
        return self.bank.try_judge(self.pick(where), self.random.choice(["settled", "rejected"]))

    def move_cancel(self):
        payment = self.pick("state IN ('scheduled', 'resolving')")
        return self.bank.try_post(f"/v1/payments/{payment['id']}/cancel")

    def received(self):
        return self.pick("kind IN ('pix', 'ted') AND (inbound OR other_wallet IS NOT NULL)")

    def move_give_back(self):
        return try_return(self.bank, self.received(), self.maybe(self.amount()))

    def move_get_back(self):
        sent = self.pick("kind = 'pix' AND NOT inbound AND rail_id IS NOT NULL")
        name = sent.get("end_to_end_id", new_end_to_end_id())
        return self.bank.try_tell(pix_return({"end_to_end_id": name}, self.amount()))

    def move_block(self):
        body = {"payment_id": self.received()["id"], "amount": self.maybe(self.amount())}
        return self.bank.try_post("/v1/blocks", {**body, "reason": "a notice"})

    def move_decide_block(self):
        block = self.pick("state = 'active'", "blocks")
        verb = self.random.choice(["confirm", "refund", "refund", "release"])
        return self.bank.try_post(f"/v1/blocks/{block['id']}/{verb}", {"reason": "decided"})

    def move_place(self):
        return try_place(self.bank, self.wallet(), self.amount())

    def move_end_escrow(self):
        escrow = self.pick("kind = 'escrow' AND state IN ('pending', 'held')")
        if self.random.random() < 0.3:
            return try_release(self.bank, escrow)
        return try_capture(self.bank, escrow, self.wallet(), amount=self.maybe(self.amount()))

    def move_set_terms(self):
        path = f"/v1/wallets/{self.wallet()['id']}"
        name, body = self.random.choice(
            [("overdraft", {"limit": self.amount()}), ("caution", {"enabled": False})] * 3
            + [("caution", {"enabled": True})]
        )
        return self.bank.http.put(f"{path}/{name}", json={**body, "reason": "a test"})

    def move_change_state(self):
        step = self.random.choice(["block", *["unblock"] * 8])
        return try_act(self.bank, self.wallet(), step)

    def play(self):
        """The moves that were accepted."""
        names = MOVES + ["move_credit", "move_pay", "move_judge"] * 2
        made = set()
        for name in self.random.choices(names, k=STEPS):
            try:
                response = getattr(self, name)()
            except LookupError:
                continue
            if response.is_success:
                made.add(name)
            elif response.is_server_error:
                assert response.json()["code"] in MAY_BE_REPEATED, response.text
        return made


MOVES = [name for name in vars(Player) if name.startswith("move_")]

# Each finds what must never be.
FAULTS = {
    "an overdrawn wallet": "SELECT id FROM lastro.wallets WHERE settled < reserved",
    "a balance that went below zero": "SELECT payment FROM lastro.entries WHERE balance < 0",
    "a claim left in flight": """SELECT id FROM lastro.wallets
        WHERE standing[8] <> 0 OR standing[12] <> 0 OR standing[13] <> 0""",
    "money that a block is owed and has not taken": """SELECT id FROM lastro.wallets
        WHERE withheld > 0 AND settled > reserved""",
    "a hold that no payment has": """SELECT id FROM lastro.wallets WHERE reserved <> (
        SELECT coalesce(sum(amount + fee), 0) FROM lastro.payments
        WHERE wallet = serial AND state IN ('processing', 'review', 'held'))""",
    "returns above their original": """SELECT id FROM lastro.payments AS original WHERE amount < (
        SELECT sum(amount) FROM lastro.payments
        WHERE origin = original.id AND kind = original.kind AND state <> 'failed')""",
    "a payment both returned and voided": """SELECT id FROM lastro.payments AS original
        WHERE state = 'failed'
            AND EXISTS (SELECT FROM lastro.payments WHERE origin = original.id)""",
    "a block that miscounts its refunds": """SELECT id FROM lastro.blocks WHERE refunding <> (
        SELECT coalesce(sum((details::json ->> 'block_amount')::numeric * 10000), 0)
        FROM lastro.payments
        WHERE details::json ->> 'block_id' = blocks.id::text
            AND state IN ('processing', 'review'))""",
    "money in transit": "SELECT FROM lastro.journal WHERE account = -4 HAVING sum(amount) <> 0",
}

# What the rail has brought, less what it has taken, and what the reserve stands for.
BACKING = """SELECT (SELECT sum(CASE WHEN inbound THEN amount ELSE -amount END) FROM lastro.payments
    WHERE kind IN ('pix', 'ted') AND (inbound OR (state = 'settled' AND other_wallet IS NULL))),
    (SELECT -sum(amount) FROM lastro.journal WHERE account = -1)"""
MOVING = """SELECT FROM lastro.blocks WHERE state = 'active' AND expires_at <= %s
    UNION ALL SELECT FROM lastro.due_schedules(%s, 1)
    UNION ALL SELECT FROM lastro.payments
    WHERE next_state IS NOT NULL OR (state = 'resolving' AND due_at <= %s)"""


@pytest.mark.parametrize("seed", SEEDS)
def test_no_mix_of_features_loses_money_or_aborts(start_bank, seed):
    fees = {"PIX_IN_FEE": "0.10", "PIX_OUT_FEE": "0.25+1%", "FEE_SPLITS": "33%"}
    # So long that nothing falls due by the real clock, once the moves have ended.
    bank = start_bank(NIGHT_LIMIT="60.00", KEY_LOOKUP_TIMEOUT_MS=3_600_000, **fees)
    wallets = [bank.open_wallet("100.00") for _ in range(3)]
    now = datetime.fromisoformat(NOON)
    made = set()
    with ThreadPoolExecutor(THREADS) as pool, bank.database.connect(autocommit=True) as records:
        for round, hours in zip(range(ROUNDS), [0, 11, 10, 24, 12, 12 * 24 + 12], strict=True):
            now += timedelta(hours=hours)
            bank.move_clock(now.isoformat())
            seeds = [f"{seed} {round} {thread}" for thread in range(THREADS)]
            players = [Player(bank, records, wallets, now, each) for each in seeds]
            made.update(*pool.map(Player.play, players))
    assert len(made) > len(MOVES) / 2

    wait_until(lambda: not bank.database.query(MOVING, now, now, now), "all to come to rest", 120)
    audit_claims(bank)
    assert {name for name, sql in FAULTS.items() if bank.database.query(sql)} == set()
    [(brought, backed)] = bank.database.query(BACKING)
    assert brought == backed
    alerts = {line["code"] for line in bank.server.logged("money_alert")}
    assert alerts <= {"suspense", "contradictory_verdict", "verdict_dead_lettered"}
    assert CPF not in bank.server.log and STRANGER["tax_id"] not in bank.server.log
