"""Pays by Pix key or BR Code, and plays the connector that answers for them."""

from harness.money import STRANGER, accepted, new_end_to_end_id

KEY = "loja@example.com"
LONG_TXID = "7978c0c97ea847e78e8849634473c1f1"


def try_pay_by(bank, wallet, key=None, **fields):
    return bank.try_post("/v1/payments", {"kind": "pix", "wallet_id": wallet["id"], **fields}, key)


def pay_by(bank, wallet, **fields):
    return accepted(try_pay_by(bank, wallet, **fields), 201)


def look_up(bank, wallet, **fields):
    return accepted(bank.try_post("/v1/key-lookups", {"wallet_id": wallet["id"], **fields}), 201)


def answer(waiting, **fields):
    """The connector's answer for a payment or a look-up."""
    return {
        "event": "key.resolved",
        "lookup_id": waiting.get("lookup_id", waiting["id"]),
        "key": waiting.get("pix_key", KEY),
        "end_to_end_id": new_end_to_end_id(),
        "creditor": STRANGER,
        **fields,
    }


def resolve(bank, waiting, **fields):
    """Answers for a payment or a look-up, and returns it as it then stands."""
    assert bank.tell(answer(waiting, **fields)) == "applied"
    return bank.get(f"/v1/{'payments' if 'kind' in waiting else 'key-lookups'}/{waiting['id']}")
