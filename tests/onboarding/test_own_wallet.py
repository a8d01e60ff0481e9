"""What a person can do with their own wallet, and cannot with another's."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.money import CPF, STRANGER, Bank, accepted, pix_credit, refusal

OTHER_CPF = "11144477735"


@pytest.fixture
def bank(public_server, public_database):
    with Bank(public_server, public_database) as bank:
        yield bank


@pytest.fixture
def wallet(ana, bank):
    """Ana's, with R$ 100."""
    wallet = accepted(ana.http.post("/wallet"), 201)
    bank.tell(pix_credit(wallet, "100.00"))
    return wallet


@pytest.fixture
def bia(arrive):
    person = arrive()
    accepted(person.sign_up(name="Bia", tax_id=OTHER_CPF), 201)
    return person


def pay(person, amount, key=None, **fields):
    body = {"kind": "pix", "amount": amount, "creditor": STRANGER, **fields}
    body = {name: value for name, value in body.items() if value is not None}
    headers = {"Idempotency-Key": key or str(uuid.uuid4())}
    return person.http.post("/payments", json=body, headers=headers)


def send(person, amount, wallet, key=None):
    creditor = {"branch": wallet["branch"], "number": wallet["number"]}
    return pay(person, amount, key, kind="internal", creditor=creditor)


def available(person):
    return accepted(person.http.get("/wallet"))["balance"]["available"]


@pytest.mark.threaded
def test_activating_many_times_at_once_opens_one_unverified_wallet(ana, bia, bank):
    assert refusal(ana.http.get("/wallet")) == (404, "wallet_not_found")
    assert bank.get(f"/v1/users/{ana.id}")["wallet_id"] is None
    with ThreadPoolExecutor(8) as threads:
        wallets = list(
            threads.map(lambda each: accepted(each.http.post("/wallet"), 201), [ana, bia] * 4)
        )
    assert wallets == wallets[:2] * 4 and wallets[0]["id"] != wallets[1]["id"]
    wallet = wallets[0]
    assert wallet["holder"] == {"name": "Ana Conceição", "tax_id": CPF} and not wallet["verified"]
    assert [event["id"] for event in bank.events(wallet["id"])] == [wallet["id"]]
    assert available(ana) == "0.00"
    assert [user["id"] for user in bank.get("/v1/users", wallet_id=wallet["id"])["users"]] == [
        ana.id
    ]


def test_only_the_operators_verification_lets_a_wallet_pay_out(ana, wallet, bank):
    def verify(verified):
        path = f"/v1/wallets/{wallet['id']}/verification"
        return accepted(bank.http.put(path, json={"verified": verified}))

    assert refusal(ana.http.post("/wallet", json={"verified": True})) == (422, "invalid_field")
    assert refusal(pay(ana, "10.00")) == (422, "wallet_not_verified")
    verified = verify(True)
    assert verified["verified"] and verify(True) == verified
    assert bank.events(wallet["id"])[1:] == [{"event": "wallet.verified", **verified}]
    assert accepted(ana.http.post("/wallet"), 201)["verified"]

    payment = accepted(pay(ana, "10.00"), 201)
    bank.judge(payment, "settled")
    assert accepted(ana.http.get(f"/payments/{payment['id']}"))["state"] == "settled"
    assert refusal(pay(ana, "90.01")) == (422, "insufficient_balance")
    verify(False)
    assert refusal(pay(ana, "10.00")) == (422, "wallet_not_verified")
    assert available(ana) == "90.00"


def test_verification_needs_a_wallet_and_a_verdict(bank):
    path = f"/v1/wallets/{uuid.uuid4()}/verification"
    assert refusal(bank.http.put(path, json={"verified": True})) == (404, "wallet_not_found")
    assert refusal(bank.http.put(path)) == (422, "invalid_field")


def test_an_idempotency_key_is_the_persons_own_in_any_session(ana, bia, wallet):
    theirs = accepted(bia.http.post("/wallet"), 201)
    first = accepted(send(ana, "30.00", theirs, "rent"), 201)
    ana.log_in()
    assert accepted(send(ana, "30.00", theirs, "rent"), 201) == first
    assert accepted(send(bia, "5.00", wallet, "rent"), 201)["id"] != first["id"]
    assert (available(ana), available(bia)) == ("75.00", "25.00")


def test_nobody_sees_or_moves_anothers_money(ana, bia, wallet, bank):
    theirs = accepted(bia.http.post("/wallet"), 201)
    theft = pay(
        bia, "1.00", kind="internal", wallet_id=wallet["id"], creditor={"wallet_id": theirs["id"]}
    )
    assert refusal(theft) == (422, "invalid_field")
    assert refusal(bia.http.get("/wallet", params={"id": wallet["id"]})) == (400, "invalid_request")

    payment = accepted(send(ana, "1.00", bank.open_wallet()), 201)
    hidden, missing = (bia.http.get(f"/payments/{each}") for each in (payment["id"], uuid.uuid4()))
    assert refusal(hidden) == (404, "payment_not_found") and hidden.text == missing.text
    assert (available(ana), available(bia)) == ("99.00", "0.00")


def test_each_side_of_a_payment_sees_only_part_of_the_others_cpf(ana, bia, wallet):
    def tax_ids(payment):
        return payment["debtor"]["tax_id"], payment["creditor"]["tax_id"]

    payment = accepted(send(ana, "1.00", accepted(bia.http.post("/wallet"), 201)), 201)
    assert tax_ids(payment) == (CPF, "***444777**")
    assert tax_ids(accepted(bia.http.get(f"/payments/{payment['id']}"))) == (
        "***533447**",
        OTHER_CPF,
    )


@pytest.mark.parametrize(
    ("written", "shown"),
    [("111.444.777-35", "***444777**"), ("1144477735", None), ("11222333000181", "11222333000181")],
)
def test_a_payers_cpf_is_hidden_however_the_connector_wrote_it(ana, bank, written, shown):
    debtor = {"ispb": STRANGER["ispb"], "name": "Bia", "tax_id": written}
    bank.tell(pix_credit(accepted(ana.http.post("/wallet"), 201), "1.00", debtor=debtor))
    credit = accepted(ana.http.get("/wallet/statement"))["entries"][0]["payment_id"]
    assert accepted(ana.http.get(f"/payments/{credit}"))["debtor"].get("tax_id") == shown
    assert accepted(try_return(ana, credit), 201)["creditor"].get("tax_id") == shown


def test_a_payment_shows_nothing_that_is_for_operators(ana, wallet, bank):
    key = give_key(bank, bank.open_wallet())
    payment = accepted(pay(ana, "1.00", creditor=None, pix_key=key), 201)
    whole = bank.get(f"/v1/payments/{payment['id']}")
    assert whole.keys() - payment.keys() == {"lookup_id"}
    assert "lookup_id" not in accepted(ana.http.get(f"/payments/{payment['id']}"))


def give_key(bank, wallet):
    body = {"pix_key": str(uuid.uuid4()), "reason": "registered"}
    return accepted(bank.http.put(f"/v1/wallets/{wallet['id']}/pix-key", json=body))["pix_key"]


def try_return(person, payment_id, **fields):
    headers = {"Idempotency-Key": str(uuid.uuid4())}
    return person.http.post(f"/payments/{payment_id}/returns", json=fields, headers=headers)


def test_a_brcode_tops_up_its_makers_wallet_and_shows_in_the_statement(ana, bia, wallet, bank):
    assert refusal(ana.http.post("/brcodes")) == (422, "pix_key_missing")
    key = give_key(bank, wallet)
    assert refusal(ana.http.post("/brcodes", json={"pix_key": key})) == (422, "invalid_field")
    code = accepted(ana.http.post("/brcodes", json={"amount": "25.00"}), 201)
    scanned = accepted(bia.http.post("/brcodes/decode", json={"payload": code["payload"]}))
    assert (scanned["key"], scanned["amount"]) == (key, "25.00")

    bank.tell(pix_credit(wallet, scanned["amount"], txid=scanned["txid"]))
    entries = accepted(ana.http.get("/wallet/statement"))["entries"]
    assert [entry["balance"] for entry in entries] == ["125.00", "100.00"]
    assert (
        accepted(ana.http.get(f"/payments/{entries[0]['payment_id']}"))["brcode_id"] == code["id"]
    )
    assert len(ana.http.get("/wallet/statement?format=csv").text.splitlines()) == 3
    accepted(bia.http.post("/wallet"), 201)
    assert accepted(bia.http.get("/wallet/statement"))["entries"] == []


def test_the_unverified_can_have_only_our_own_keys_looked_up(ana, wallet, bank):
    def pay_key(key):
        return pay(ana, "1.00", creditor=None, pix_key=key)

    assert refusal(pay_key("someone@example.com")) == (422, "wallet_not_verified")
    assert accepted(pay_key(give_key(bank, bank.open_wallet())), 201)["state"] == "resolving"
    accepted(bank.http.put(f"/v1/wallets/{wallet['id']}/verification", json={"verified": True}))
    assert accepted(pay_key("someone@example.com"), 201)["state"] == "resolving"


def test_an_unverified_wallet_returns_a_credit_to_its_payer(ana, bia, wallet):
    credit = accepted(ana.http.get("/wallet/statement"))["entries"][0]["payment_id"]
    assert refusal(try_return(bia, credit)) == (404, "payment_not_found")
    returned = accepted(try_return(ana, credit, amount="40.00"), 201)
    assert (returned["state"], returned["creditor"]["name"]) == ("processing", STRANGER["name"])
    assert available(ana) == "60.00"


def test_a_payer_cannot_take_back_what_they_paid(ana, bia, wallet):
    theirs = accepted(bia.http.post("/wallet"), 201)
    creditor = {key: theirs[key] for key in ("ispb", "branch", "number", "account_type")}
    payment = accepted(pay(ana, "10.00", creditor={**creditor, "tax_id": OTHER_CPF}), 201)
    assert refusal(try_return(ana, payment["id"])) == (404, "payment_not_found")
    assert available(bia) == "10.00"
    assert accepted(try_return(bia, payment["id"]), 201)["state"] == "settled"
    assert (available(ana), available(bia)) == ("100.00", "0.00")


def test_a_session_that_has_ended_moves_nothing(ana, wallet, bank):
    shop = bank.open_wallet()
    for call in (lambda: send(ana, "1.00", shop), lambda: ana.http.post("/wallet")):
        accepted(ana.log_in())
        accepted(ana.http.post("/logout"))
        assert refusal(call()) == (401, "unauthenticated")
    assert bank.balance(wallet) == ("100.00", "0.00")
