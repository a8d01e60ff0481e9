"""Searching payments, their timelines, and the record of operators' actions."""

from harness.money import new_end_to_end_id, pix_credit, refusal
from harness.process import wait_until
from harness.wallets import act, collect, pages, place


def amounts(bank, **filters):
    return [each["amount"] for each in collect(bank, "/v1/payments", "payments", **filters)]


def test_a_wallets_payments_in_and_out_come_once_each_newest_first(bank):
    wallet, friend = bank.open_wallet("100.00"), bank.open_wallet("50.00")
    bank.judge(bank.pay(wallet, "1.00"), "settled")
    bank.pay(friend, "2.00", "internal", creditor={"wallet_id": wallet["id"]})
    bank.judge(bank.pay(wallet, "3.00", "ted"), "rejected")
    bank.tell(pix_credit(wallet, "4.00"))
    bank.pay(wallet, "5.00")
    place(bank, wallet, "6.00")
    everything = ["6.00", "5.00", "4.00", "3.00", "2.00", "1.00", "100.00"]
    for limit in (1, 3, 100):
        assert amounts(bank, wallet_id=wallet["id"], limit=limit) == everything
    for filters, expected in [
        ({"direction": "in"}, ["4.00", "2.00", "100.00"]),
        ({"direction": "out", "kind": "pix"}, ["5.00", "1.00"]),
        ({"state": "processing"}, ["5.00"]),
        ({"state": "failed"}, ["3.00"]),
        ({"state": "held"}, ["6.00"]),
        ({"stuck": "true"}, []),
    ]:
        assert amounts(bank, wallet_id=wallet["id"], limit=1, **filters) == expected
    assert refusal(bank.http.get("/v1/payments?state=done")) == (422, "invalid_field")


def test_credits_are_in_a_wallets_list_as_they_came_and_in_the_whole_list_by_minute(start_bank):
    bank = start_bank()
    wallet = bank.open_wallet()
    minutes = {f"{n}.00": f"20270301140{n % 3}" for n in range(1, 13)}
    for amount, minute in minutes.items():
        bank.tell(pix_credit(wallet, amount, end_to_end_id=new_end_to_end_id(minute=minute)))
    assert amounts(bank, wallet_id=wallet["id"], limit=5) == list(reversed(minutes))
    assert [minutes[each] for each in amounts(bank, limit=5)] == sorted(minutes.values())[::-1]


def test_a_payment_is_found_by_its_id_or_the_rails(bank):
    wallet = bank.open_wallet()
    pix = pix_credit(wallet, "7.00")
    number = "STR20270301" + new_end_to_end_id()[-9:]
    bank.tell(pix)
    bank.tell(pix_credit(wallet, "8.00", event="ted.credited", control_number=number))
    sent = bank.pay(wallet, "9.00")
    wanted = [pix["end_to_end_id"], number, sent["end_to_end_id"], sent["id"], "nothing"]
    found = [amounts(bank, id=each) for each in wanted]
    assert found == [["7.00"], ["8.00"], ["9.00"], ["9.00"], []]


def test_a_ted_out_is_found_by_its_control_number_even_if_the_rail_repeats_it(bank):
    wallet = bank.open_wallet("10.00")
    once, twice = ("STR20270301" + new_end_to_end_id()[-9:] for _ in range(2))
    for amount, number in [("1.00", once), ("2.00", twice), ("3.00", twice)]:
        bank.judge(bank.pay(wallet, amount, "ted"), "settled", control_number=number)
    assert (amounts(bank, id=once), amounts(bank, id=twice, limit=1)) == (
        ["1.00"],
        ["3.00", "2.00"],
    )


def test_states_are_listed_across_wallets_and_a_page_sifts_only_so_much(start_bank):
    bank = start_bank(RECONCILE_INTERVAL_MS=0)
    wallet = bank.open_wallet("100.00")
    stuck = bank.pay(wallet, "1.00", "ted")
    bank.judge(bank.pay(wallet, "2.00"), "rejected")
    bank.tell(pix_credit({"branch": "1", "number": "404"}, "3.00"))
    bank.move_clock("2027-03-01T18:00:00Z")
    wait_until(lambda: bank.payment(stuck).get("stuck"), "the payment to be stuck")
    bank.pay(wallet, "4.00")
    assert amounts(bank, state="processing", limit=1) == ["4.00", "1.00"]
    assert amounts(bank, state="suspended") == ["3.00"]
    assert (amounts(bank, stuck="true"), amounts(bank, state="failed")) == (["1.00"], ["2.00"])
    bank.audit()

    bank.database.query("""
        INSERT INTO lastro.payments (id, amount, fee, version, attempts, created_at, changed_at,
                                     inbound, kind, state, details)
        SELECT ('00001a57ff' || lpad(n::text, 20, '0') || '00')::uuid, 100, 0, 1, 0, now(), now(),
               true, 'pix', 'received', '{}' FROM generate_series(1, 6000) AS n""")
    assert [len(page["payments"]) for page in pages(bank, "/v1/payments", kind="ted")] == [0, 1]


def test_a_timeline_has_states_legs_events_and_actions(bank):
    wallet = bank.open_wallet("10.00")
    payment = bank.pay(wallet, "4.00")
    bank.judge(payment, "settled")
    bank.try_judge(payment, "rejected")
    noted = "INSERT INTO lastro.actions VALUES (DEFAULT, now(), 'ana', 'payment.look', %s, 'why')"
    bank.database.query(noted, payment["id"])
    path = f"/v1/payments/{payment['id']}/timeline"
    wait_until(lambda: len(bank.get(path)["events"]) == 4, "the events to reach the log")
    timeline = bank.get(path)
    assert [each["state"] for each in timeline["states"]] == ["pending", "processing", "settled"]
    legs = [(each["code"], each["mode"]) for each in timeline["legs"]]
    assert legs == [(1002, "hold"), (1002, "post"), (1019, "single"), (1017, "single")]
    assert timeline["legs"][0]["debit"] == {"account": "wallets", "wallet_id": wallet["id"]}
    stored = bank.lookup_transfers([int(each["transfer_id"]) for each in timeline["legs"]])
    assert [each["code"] for each in stored] == [code for code, _ in legs]
    assert [(each["event"], each["code"]) for each in collect(bank, path, "events", limit=3)] == [
        ("pix.processing", None),
        ("payment_request", None),
        ("pix.settled", None),
        ("alert.raised", "contradictory_verdict"),
    ]
    assert [each["who"] for each in timeline["actions"]] == ["ana"]


def test_each_change_by_an_operator_is_recorded_once_with_its_reason(bank):
    wallet = bank.open_wallet()
    for step in ["block", "block", "unblock", "close"]:
        act(bank, wallet, step)
    done = collect(bank, "/v1/actions", "actions", subject=wallet["id"], limit=2)
    assert [each["action"] for each in done] == ["wallet.close", "wallet.unblock", "wallet.block"]
    assert {each["reason"] for each in done} == {"asked by compliance"}
    assert bank.get("/v1/actions", limit=1)["actions"] == done[:1]
