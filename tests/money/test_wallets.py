"""Opening, finding, blocking and closing wallets, and the participants that they belong to."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.money import CPF, ISPB, STRANGER, accepted, pix_credit, refusal
from harness.rules import account_of, give_back
from harness.wallets import act, collect, place, try_act, try_capture


def holder(name="Ana Teste", tax_id=CPF):
    return {"name": name, "tax_id": tax_id}


def new_ispb():
    return "Z" + uuid.uuid4().hex[:7].upper()


def try_register(bank, ispb, settler=None, **fields):
    body = {"settler": settler, "reason": "contract signed", **fields}
    return bank.http.put(f"/v1/own-participants/{ispb}", json=body)


def test_one_key_opens_one_wallet_and_holds_to_its_body(bank):
    key, body = str(uuid.uuid4()), {"holder": holder()}
    with ThreadPoolExecutor(6) as pool:
        opened = list(pool.map(lambda _: bank.try_post("/v1/wallets", body, key), range(6)))
    first = accepted(opened[0], 201)
    assert all(accepted(each, 201) == first for each in opened)
    assert [event["event"] for event in bank.events(first["id"])] == ["wallet.opened"]
    other = bank.try_post("/v1/wallets", {"holder": holder("Bia Teste")}, key)
    assert refusal(other) == (409, "idempotency_conflict")
    keyless = [accepted(bank.http.post("/v1/wallets", json=body), 201) for _ in range(2)]
    assert len({each["number"] for each in [first, *keyless]}) == 3


@pytest.mark.parametrize(
    "typed, stored",
    [
        ("390.533.447-05", CPF),
        (" 39053344705 ", CPF),
        ("12.abc.345/01de-35", "12ABC34501DE35"),
        ("00.000.000/0001-91", "00000000000191"),
    ],
)
def test_a_tax_id_is_taken_as_people_type_it(bank, typed, stored):
    assert bank.open_wallet(holder=holder(tax_id=typed))["holder"]["tax_id"] == stored


def test_a_bad_opening_names_its_field_and_leaves_its_key_unused(bank):
    key = str(uuid.uuid4())
    bad_ids = ["23100299900", "11111111111", "R55231B3000700", "ABCDEFGHIJKLAA", "390533447", 3905]
    for body, field in [
        *(({"holder": holder(tax_id=each)}, "holder.tax_id") for each in bad_ids),
        *(({"holder": holder(each)}, "holder.name") for each in [" ", "a\nb", "é" * 141, None]),
        ({}, "holder"),
        ({"holder": holder(), "ispb": "1"}, "ispb"),
        ({"holder": holder(), "balance": "1.00"}, "balance"),
    ]:
        answer = bank.try_post("/v1/wallets", body, key)
        assert (answer.status_code, answer.json()["detail"].split()[0]) == (422, field), body
    foreign = bank.try_post("/v1/wallets", {"holder": holder(), "ispb": new_ispb()}, key)
    assert refusal(foreign) == (422, "unknown_participant")
    accepted(bank.try_post("/v1/wallets", {"holder": holder("é" * 140)}, key), 201)


def test_a_blocked_wallet_neither_pays_nor_receives_and_its_held_payment_still_settles(bank):
    wallet = bank.open_wallet("10.00")
    held = bank.pay(wallet, "1.00")
    blocked = act(bank, wallet, "block")
    assert (blocked["state"], act(bank, wallet, "block")) == ("blocked", blocked)
    assert refusal(bank.try_pay(wallet, "1.00")) == (422, "wallet_blocked")
    bank.tell(pix_credit(wallet, "5.00"))
    bank.judge(held, "settled")
    assert bank.balance(wallet) == ("9.00", "0.00")
    active = act(bank, wallet, "unblock")
    bank.pay(wallet, "1.00")
    told = [(each["event"], each["version"]) for each in bank.events(wallet["id"])[1:]]
    assert told == [("wallet.blocked", blocked["version"]), ("wallet.unblocked", active["version"])]


def test_only_a_verified_wallet_pays_other_institutions(bank):
    wallet = bank.open_wallet("10.00", verified=False)
    assert refusal(bank.try_pay(wallet, "1.00")) == (422, "wallet_not_verified")
    path = f"/v1/wallets/{wallet['id']}/verification"
    assert accepted(bank.http.put(path, json={"verified": True}))["verified"]
    bank.pay(wallet, "1.00")
    assert not accepted(bank.http.put(path, json={"verified": False, "reason": "fraud"}))[
        "verified"
    ]
    assert refusal(bank.try_pay(wallet, "1.00")) == (422, "wallet_not_verified")


def test_another_participant_of_ours_is_another_institution_to_the_unverified(bank):
    ispb = new_ispb()
    accepted(try_register(bank, ispb))
    wallet, abroad = bank.open_wallet("10.00", verified=False), bank.open_wallet("1.00", ispb=ispb)
    for answer in [
        bank.try_pay(wallet, "1.00", "internal", creditor={"wallet_id": abroad["id"]}),
        bank.try_pay(wallet, "1.00", creditor=account_of(abroad)),
        try_capture(bank, place(bank, wallet, "1.00"), abroad),
    ]:
        assert refusal(answer) == (422, "wallet_not_verified")
    bank.pay(wallet, "1.00", creditor=account_of(bank.open_wallet()))
    give_back(bank, bank.pay(abroad, "1.00", "internal", creditor={"wallet_id": wallet["id"]}))
    assert (bank.balance(wallet), bank.balance(abroad)[0]) == (("8.00", "1.00"), "1.00")


def test_a_wallet_closes_only_when_empty_and_for_good(bank):
    wallet = bank.open_wallet("10.00")
    assert refusal(try_act(bank, wallet, "close")) == (409, "wallet_not_empty")
    payment = bank.pay(wallet, "10.00")
    assert refusal(try_act(bank, wallet, "close")) == (409, "wallet_busy")
    bank.judge(payment, "settled")
    assert refusal(try_act(bank, wallet, "close", None)) == (422, "missing_field")
    assert [act(bank, wallet, "close")["state"] for _ in range(2)] == ["closed", "closed"]
    assert refusal(try_act(bank, wallet, "unblock")) == (422, "wallet_closed")
    bank.tell(pix_credit(wallet, "5.00"))
    assert bank.balance(wallet) == ("0.00", "0.00")
    assert [each["event"] for each in bank.events(wallet["id"])[1:]] == ["wallet.closed"]
    assert refusal(try_act(bank, {"id": uuid.uuid4()}, "close")) == (404, "wallet_not_found")


def test_an_empty_wallet_with_a_schedule_does_not_close(bank):
    wallet = bank.open_wallet()
    bank.pay(wallet, "1.00", scheduled_for="2027-03-10")
    assert refusal(try_act(bank, wallet, "close")) == (409, "wallet_busy")


def test_a_credit_that_races_a_closing_never_lands_in_a_closed_wallet(bank):
    with ThreadPoolExecutor(2) as pool:
        for wallet in [bank.open_wallet() for _ in range(8)]:
            credit = pool.submit(bank.tell, pix_credit(wallet, "1.00"))
            closed = pool.submit(try_act, bank, wallet, "close").result().is_success
            credit.result()
            assert bank.balance(wallet)[0] == ("0.00" if closed else "1.00")


def test_wallets_are_found_by_name_tax_id_number_and_state(bank):
    word = uuid.uuid4().hex
    names = [f"{word} João", f"{word} JOANA", f"{word} Joao", f"{word} Zé", f"{word} 100%"]
    made = [bank.open_wallet(holder=holder(name, "11222333000181")) for name in names]
    act(bank, made[3], "block")

    def found(**filters):
        wallets = collect(bank, "/v1/wallets", "wallets", limit=2, **filters)
        return [names.index(name) for each in wallets if word in (name := each["holder"]["name"])]

    assert found(name=f"{word} joã") == [1, 0, 2]
    assert found(name=f"{word} %") == []
    assert found(tax_id="11.222.333/0001-81") == [4, 3, 2, 1, 0]
    assert found(state="blocked") == found(name=word, state="blocked") == [3]
    assert found(name=word, verified="false") == []
    assert found(branch="1", number=f"00{made[1]['number']}") == [1]
    for bad in [{"state": "open"}, {"after": "x"}, {"limit": 0}, {"tax_id": "1"}]:
        assert refusal(bank.http.get("/v1/wallets", params=bad)) == (422, "invalid_field")


def test_a_blank_filter_is_refused_rather_than_list_everybodys(bank):
    for query in ["wallets?tax_id=", "wallets?number=%20", "wallets?name=", "payments?id="]:
        assert refusal(bank.http.get(f"/v1/{query}")) == (422, "invalid_field")


def test_the_sender_is_the_wallets_participant_or_its_settler(bank):
    direct, indirect = new_ispb(), new_ispb()
    assert accepted(try_register(bank, direct.lower(), name="Direta"))["ispb"] == direct
    accepted(try_register(bank, indirect, direct))
    wallet = bank.open_wallet("10.00", ispb=indirect.lower())
    payment = bank.pay(wallet, "1.00")
    assert (payment["sender_ispb"], payment["debtor"]["ispb"]) == (direct, indirect)
    assert bank.pay(bank.open_wallet("1.00", ispb=direct), "1.00")["sender_ispb"] == direct

    for ispb, settler in [(direct, None), (indirect, direct)]:
        accepted(try_register(bank, ispb, settler, active=False))
        assert refusal(bank.try_pay(wallet, "1.00")) == (422, "sender_ispb_unresolvable")
        assert bank.balance(wallet) == ("9.00", "1.00")
        accepted(try_register(bank, ispb, settler))

    accepted(try_register(bank, indirect, "99999A03"))
    assert bank.pay(wallet, "1.00")["sender_ispb"] == "99999A03"
    listed = {each["ispb"]: each for each in bank.get("/v1/own-participants")["participants"]}
    assert (listed[direct]["name"], listed[ISPB]["settler"]) == ("Direta", None)


def test_a_settler_must_be_direct_and_must_be_stated(bank):
    direct, indirect = new_ispb(), new_ispb()
    accepted(try_register(bank, direct))
    accepted(try_register(bank, indirect, direct))
    assert refusal(try_register(bank, new_ispb(), indirect)) == (422, "settler_not_direct")
    assert refusal(try_register(bank, direct, STRANGER["ispb"])) == (422, "settler_not_direct")
    assert refusal(try_register(bank, direct, direct)) == (422, "invalid_field")
    assert refusal(try_register(bank, indirect, "")) == (422, "invalid_field")
    assert refusal(try_register(bank, "123")) == (422, "invalid_field")
    unstated = bank.http.put(f"/v1/own-participants/{indirect}", json={"reason": "paused"})
    assert refusal(unstated) == (422, "missing_field")
