"""The rail asks before it settles."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.money import CPF, pix_credit, refusal


def notice_for(wallet, **creditor):
    event = pix_credit(wallet, "5.00", event="pix.notice")
    event["creditor"] |= creditor
    return event


def answers(bank, notice):
    events = bank.events(notice["end_to_end_id"])
    for event in events:
        assert event["event"] == "rail.notice_answer"
        assert event["end_to_end_id"] == notice["end_to_end_id"]
    return [(event["answer"], event.get("reason")) for event in events]


def set_state(bank, wallet, state):
    bank.database.query("UPDATE lastro.wallets SET state = %s WHERE id = %s", state, wallet["id"])


def test_an_accepted_notice_moves_nothing_until_the_rail_has_settled(bank):
    wallet = bank.open_wallet()
    notice = notice_for(wallet, tax_id=CPF, account_type="TRAN")
    assert bank.tell(notice) == "applied"
    assert (answers(bank, notice), bank.balance(wallet)) == ([("accept", None)], ("0.00", "0.00"))
    assert bank.tell({**notice, "event": "pix.credited"}) == "applied"
    assert bank.balance(wallet) == ("5.00", "0.00")


def test_notices_that_come_together_each_get_their_own_code(bank):
    wallet, blocked, closed = (bank.open_wallet() for _ in range(3))
    set_state(bank, blocked, "blocked")
    set_state(bank, closed, "closed")
    cases = [
        (notice_for(wallet, number="1"), "AC03"),
        (notice_for(wallet, branch="none"), "AC03"),
        (notice_for(wallet, ispb="00000000"), "AC03"),
        (notice_for(blocked), "AC06"),
        (notice_for(closed), "AC07"),
        (notice_for(wallet, account_type="SVGS"), "AC14"),
        (notice_for(wallet, tax_id="11111111111"), "BE01"),
        (notice_for(wallet, tax_id="12"), "CH11"),
    ]
    with ThreadPoolExecutor(len(cases)) as pool:
        assert set(pool.map(bank.tell, [notice for notice, _ in cases])) == {"applied"}
    for notice, code in cases:
        assert answers(bank, notice) == [("reject", code)]


@pytest.mark.parametrize(
    "before, after, answer",
    [("active", "blocked", ("accept", None)), ("blocked", "active", ("reject", "AC06"))],
)
def test_a_repeat_gets_the_same_answer_though_the_wallet_has_changed(bank, before, after, answer):
    wallet = bank.open_wallet()
    notice = notice_for(wallet)
    for state, outcome in (before, "applied"), (after, "duplicate"):
        set_state(bank, wallet, state)
        assert bank.tell(notice) == outcome
    assert refusal(bank.try_tell({**notice, "amount": "5.01"})) == (422, "conflicting_duplicate")
    assert answers(bank, notice) == [answer, answer]


def test_a_notice_that_its_settlement_overtook_is_accepted(bank):
    notice = notice_for(bank.open_wallet(), number="1")
    bank.tell({**notice, "event": "pix.credited"})
    bank.tell(notice)
    assert answers(bank, notice) == [("accept", None)]
