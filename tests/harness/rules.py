"""What the tests of returns, blocks, limits and overdrafts share."""

from harness.money import accepted, new_end_to_end_id, pix_credit


def told(bank, event):
    """Tells the bank of money that the rail has settled, and gives its payment."""
    bank.tell(event)
    rail_id = event.get("return_id") or event.get("end_to_end_id") or event["control_number"]
    sql = "SELECT id::text FROM lastro.payments WHERE rail_id = %s AND inbound"
    return bank.payment({"id": bank.database.value(sql, rail_id)})


def receive(bank, wallet, amount, **fields):
    bank.tell(event := pix_credit(wallet, amount, **fields))
    [payment] = bank.get("/v1/payments", id=event["end_to_end_id"], direction="in")["payments"]
    return payment


def pix_return(original, amount):
    """The rail's event for a return of a Pix that we sent."""
    return {
        "event": "pix.returned",
        "return_id": new_end_to_end_id("D"),
        "end_to_end_id": original["end_to_end_id"],
        "amount": amount,
        "reason": "MD06",
    }


def try_return(bank, original, amount=None, key=None, **fields):
    path = f"/v1/payments/{original['id']}/returns"
    return bank.try_post(path, {"amount": amount, **fields}, key)


def give_back(bank, original, amount=None, key=None, **fields):
    return accepted(try_return(bank, original, amount, key, **fields), 201)


def account_of(wallet):
    """A wallet as the creditor of a Pix or a TED."""
    account = {name: wallet[name] for name in ("ispb", "branch", "number", "account_type")}
    return account | wallet["holder"]


def codes_of(bank, payment):
    """The codes of each of its chains."""
    sql = """SELECT array_agg(code ORDER BY place) FROM lastro.legs WHERE payment = %s
             GROUP BY posting ORDER BY posting"""
    return [codes for (codes,) in bank.database.query(sql, payment["id"])]


def set_limits(bank, wallet, **limits):
    return accepted(bank.http.patch(f"/v1/wallets/{wallet['id']}/limits", json=limits))


def set_term(bank, wallet, name, **body):
    """Sets the wallet's overdraft or its caution."""
    path = f"/v1/wallets/{wallet['id']}/{name}"
    return accepted(bank.http.put(path, json={**body, "reason": "a test"}))


def balance_of(bank, wallet, *names):
    balance = bank.get(f"/v1/wallets/{wallet['id']}")["balance"]
    return tuple(balance[name] for name in names)


def audit_claims(bank):
    """The blocked account and the credit line hold what the wallets and their blocks say."""
    bank.audit()
    value = bank.database.value
    journal = "SELECT coalesce(sum(amount), 0) FROM lastro.journal WHERE account = %s"
    [(blocked, owed, lent)] = bank.database.query(
        "SELECT sum(blocked), sum(owed), sum(overdraft_used) FROM lastro.standings"
    )
    assert (value(journal, -30), value(journal, -31)) == (blocked, -lent)
    assert value("SELECT coalesce(sum(funded), 0) FROM lastro.blocks") == blocked
    wanted = """SELECT coalesce(sum(amount - funded - refunding - refunded), 0) FROM lastro.blocks
                WHERE state = 'active'"""
    assert value(wanted) == owed == value("SELECT sum(withheld) FROM lastro.wallets")
