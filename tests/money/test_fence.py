"""Raw ledger writes that touch the money path need the admin scope."""

import uuid
from types import SimpleNamespace

import pytest
import tigerbeetle as tb

from harness.grpc_client import GrpcLedger
from harness.http_client import HttpLedger, Refused
from harness.money import new_ledger_number

WRITER = "a-token-that-may-only-write"


def new_id():
    return uuid.uuid4().int


def new_hold(ledger, number):
    """A pending transfer between two new accounts."""
    accounts = [{"id": new_id(), "ledger": number, "code": 1} for _ in range(2)]
    hold = {"id": new_id(), "ledger": number, "code": 1, "amount": 5, "flags": ["pending"]}
    hold |= {"debit_account_id": accounts[0]["id"], "credit_account_id": accounts[1]["id"]}
    results = ledger.create_accounts(accounts) + ledger.create_transfers([hold])
    assert {result["outcome"] for result in results} == {"created"}
    return hold


def void(hold_id):
    return {"id": new_id(), "pending_id": hold_id, "flags": ["void_pending_transfer"]}


def refusal_of(create, records):
    with pytest.raises(Refused) as refused:
        create(records)
    assert (refused.value.code, refused.value.not_sent) == ("permission_denied", True)
    return refused.value.detail


def test_only_an_admin_writes_to_the_money_paths_accounts_and_holds(start_bank, tmp_path):
    tokens = tmp_path / "tokens.ini"
    tokens.write_text(f"[writer]\ntoken = {WRITER}\nscope = write\n")
    bank = start_bank(LASTRO_TOKENS_FILE=tokens, native=True)
    wallet = bank.open_wallet("10.00")
    payment = bank.pay(wallet, "4.00")
    our_hold, account = uuid.UUID(payment["id"]).int, int(wallet["ledger_account_id"])
    money, other = wallet["ledger"], new_ledger_number()
    foreign = new_hold(bank, money)
    gift = {"id": new_id(), "ledger": money, "code": 1, "amount": 1}
    gift |= {"debit_account_id": bank.chart_account_id(16), "credit_account_id": account}

    as_writer = SimpleNamespace(**{**vars(bank.server), "token": WRITER})
    for connect in HttpLedger, GrpcLedger:
        with connect(as_writer) as writer:
            own = new_hold(writer, other)
            harmless = {**own, "id": new_id()}
            for transfer in gift, void(our_hold), {**own, "id": our_hold | 128}:
                detail = refusal_of(writer.create_transfers, [harmless, transfer])
                assert detail.startswith("transfers[1] ")
            detail = refusal_of(writer.create_transfers, [harmless, void(foreign["id"])])
            assert detail.startswith(f"pending_id {foreign['id']} ")
            assert writer.lookup_transfers([harmless["id"]]) == [None]
            for id, number in (new_id(), money), (account + 1, other):
                refusal_of(writer.create_accounts, [{"id": id, "ledger": number, "code": 1}])
            unborn = {"id": bank.chart_account_id(63), "ledger": other, "code": 1}
            refusal_of(writer.create_accounts, [unborn])
            ends = writer.create_transfers([void(own["id"]), void(new_id())])
            assert [end["status"] for end in ends] == ["created", "pending_transfer_not_found"]

    def end_natively(hold_id):
        flags = tb.TransferFlags.VOID_PENDING_TRANSFER
        with bank.server.client() as client:
            return client.create_transfers(
                [tb.Transfer(id=new_id(), pending_id=hold_id, flags=flags)]
            )

    for hold_id in our_hold, foreign["id"]:
        with pytest.raises(tb.ClientEvictedError):
            end_natively(hold_id)
    assert bank.server.metric("lastro_native_evictions_total", reason="money_path") >= 2
    assert end_natively(new_hold(bank, other)["id"])[0].status == tb.CreateTransferStatus.CREATED

    assert bank.create_transfers([void(foreign["id"])])[0]["outcome"] == "created"
    bank.judge(payment, "settled")
    assert bank.balance(wallet) == ("6.00", "0.00")
    bank.audit()
