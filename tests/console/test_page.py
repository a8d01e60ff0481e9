"""The console in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from harness.console import MARKUP, token_of
from harness.disasters import back_up, restore
from harness.http_client import HttpLedger
from harness.money import Bank, accepted, pix_credit
from harness.process import wait_until
from harness.receiver import Receiver
from harness.records import account, transfer

pytestmark = pytest.mark.unsanitized


def actions_on(bank, subject=None):
    """Oldest first."""
    actions = bank.get("/v1/actions", **({"subject": subject} if subject else {}))["actions"]
    return [(each["who"], each["action"], each["reason"]) for each in reversed(actions)]


def tail(record):
    """What a list shows of an id."""
    return record["id"][-12:]


def test_a_gateway_shows_its_ledger_and_live_charts_and_says_when_it_is_lost(
    open_console, start_lastro
):
    server = start_lastro()
    console = open_console(server)
    page = console.page
    console.offer("wrong")
    expect(page.get_by_role("alert")).to_have_text("That token is not valid here.")
    console.sign_in(server.token)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(["Overview", "Ledger"])
    expect(console.card("Payments a second")).to_have_count(0)
    expect(console.row("Interactive")).to_contain_text("ConnectedClosed")

    most = 2**100 + 1
    with HttpLedger(server) as ledger:
        ledger.create_accounts([account(id=number) for number in (1, 2)])
        ledger.create_transfers([transfer(1, 2, most, id=100 + number) for number in range(22)])

        def charted():
            ledger.create_accounts([account() for _ in range(7)])
            return "Interactive 7" in console.card("Mean batch size").text_content()

        wait_until(charted, "the chart to show the size of the batches", 60)
    expect(console.card("Ledger latency").locator(".line").first).to_have_attribute(
        "d", re.compile(r"^M[\d.]+ [\d.]+")
    )

    console.search("100")
    expect(console.view).to_contain_text(f"Amount{most:,}")
    console.view.get_by_role("link", name="2", exact=True).click()
    expect(console.view).to_contain_text(f"Credits less debits{22 * most:,}")
    console.press("Show more")
    expect(console.view.locator("tbody td:nth-child(2)")).to_have_text(
        [str(number) for number in range(121, 99, -1)]
    )
    console.search("999")
    expect(console.view).to_contain_text("Nothing matches.")

    server.stop()
    expect(page.get_by_role("status")).to_have_text("No contact")
    console.search("100")
    expect(console.view).to_contain_text("The search is incomplete.")
    expect(console.view).not_to_contain_text("Nothing matches.")
    server.start()
    expect(page.get_by_role("status")).to_have_text("Ready")
    console.press("Sign out")
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()


def test_rates_and_quantiles_come_from_the_difference_of_two_readings(open_console, bank):
    def reading(fast, slow, slowest):
        counts = {"1": fast, "5": fast + slow, "+Inf": fast + slow + slowest}
        buckets = [f'ms_bucket{{lane="a",le="{edge}"}} {n}' for edge, n in counts.items()]
        return "\n".join(["# HELP ms 5", *buckets, f'ms_count{{lane="a"}} {counts["+Inf"]}'])

    script = """async (texts) => {
        const { Interval, parse } = await import("./console/metrics.js");
        const [a, b, c] = texts.map((text, n) => ({ at: 2000 * n, metrics: parse(text) }));
        const [busy, reset] = [new Interval(a, b), new Interval(b, c)];
        return [busy.rate("ms_count"), ...[0.25, 0.7, 0.99].map((q) => busy.quantile(q, "ms")),
                reset.rate("ms_count"), reset.quantile(0.5, "ms")];
    }"""
    readings = [reading(900, 0, 0), reading(950, 40, 10), reading(1, 0, 0)]
    assert open_console(bank.server).page.evaluate(script, readings) == [50, 0.5, 3, 5, None, None]


def test_a_payment_is_found_by_any_name_and_told_in_both_languages_with_markup_as_text(
    open_console, bank
):
    story = bank.story
    wallet = bank.get(f"/v1/wallets/{story['wallet_id']}")
    console = open_console(bank.server, "reader", locale="pt-BR")
    page, view = console.page, console.view
    for text in wallet["id"], f"{wallet['branch']}/{wallet['number']}", f"Titular {MARKUP}":
        console.search(text)
        expect(page).to_have_url(re.compile(f"#/wallets/{wallet['id']}$"))
        expect(view.get_by_role("heading", level=1)).to_contain_text(f"Titular {MARKUP}")
    expect(console.row("Pix enviado")).to_contain_text("-R$ 1.234,50R$ 3.765,50")
    expect(page.get_by_role("button", name="Bloquear")).to_be_disabled()
    for text in story["id"], story["end_to_end_id"]:
        console.search(text)
        expect(page).to_have_url(re.compile(f"#/payments/{story['id']}$"))
        expect(view.get_by_role("heading", level=1)).to_have_text(
            "Pix · Saída · R$ 1.234,50 Liquidado"
        )
    expect(console.card("Pagamento")).to_contain_text(f"Descrição{MARKUP}")
    expect(console.card("Pagamento")).to_contain_text("Criação01/03/2027, 12:0")
    expect(view.locator("img, b")).to_have_count(0)

    page.get_by_label("Idioma").select_option("English")
    expect(view.get_by_role("heading", level=1)).to_have_text("Pix · Out · R$1,234.50 Settled")
    expect(console.card("Payment")).to_contain_text("Created1 Mar 2027, 12:0")
    expect(console.card("Timeline")).to_contain_text(re.compile("payment_request.*pix.settled"))
    legs = bank.get(f"/v1/payments/{story['id']}/timeline")["legs"]
    rows = console.card("Ledger legs").locator("tbody tr")
    expect(rows).to_contain_text([leg["description"] for leg in legs])
    rows.first.get_by_title(legs[0]["transfer_id"]).click()
    expect(view).to_contain_text("Amount12,345,000")

    console.go("payments")
    page.get_by_label("State").select_option("Settled")
    expect(console.row("Received")).to_have_count(0)
    expect(console.row(tail(story))).to_contain_text(f"Loja {MARKUP}")


def test_two_operators_release_a_stuck_payment(open_console, bank):
    wallet = bank.open_wallet("10.00")
    payment = bank.pay(wallet, "4.00")
    wait_until(lambda: bank.payment(payment).get("stuck"), "the payment to be stuck")
    console = open_console(bank.server, "first")
    console.view.get_by_role("link", name=re.compile(r"Stuck payments\s*[1-9]")).click()
    console.act("Release", MARKUP, console.row(tail(payment)), "waits 24 hours")
    assert bank.balance(wallet) == ("6.00", "4.00")

    console.press("Sign out")
    console.sign_in(token_of("second"))
    console.go(f"payments/{payment['id']}")
    expect(console.card("Timeline")).to_contain_text(f"first: Asked to release{MARKUP}")
    console.act("Release", "the rail never got it", preview="takes effect at once")
    expect(console.view.get_by_role("heading", level=1)).to_contain_text("Failed")
    assert bank.balance(wallet) == ("10.00", "0.00")
    assert actions_on(bank, payment["id"]) == [
        ("first", "payment.propose_release", MARKUP),
        ("second", "payment.release", "the rail never got it"),
    ]


def test_suspense_schedules_and_wallets_are_acted_on_with_who_and_why(open_console, bank):
    wallet = bank.open_wallet()
    events = [pix_credit({"branch": "9999", "number": "1"}, each) for each in ("7.00", "8.00")]
    for event in events:
        bank.tell(event)
    kept, returned = (
        bank.get("/v1/payments", id=event["end_to_end_id"])["payments"][0] for event in events
    )
    later = bank.pay(wallet, "1.00", scheduled_for="2027-03-10")
    console = open_console(bank.server, "first")

    console.go("suspense")
    console.act(
        "Assign", "a typo", console.row(tail(kept)), "Titular de Teste", wallet_id=wallet["id"]
    )
    console.act("Return", "not ours", console.row(tail(returned)), "R$8.00")
    expect(console.view).to_contain_text("Nothing is in suspense.")
    assert bank.balance(wallet) == ("7.00", "0.00")
    [sent_back] = bank.get(f"/v1/payments/{returned['id']}/returns")["returns"]
    bank.judge(sent_back, "settled")

    console.go("schedules")
    expect(console.row(tail(later))).to_contain_text("10 Mar 2027")
    console.act("Cancel", "the holder asked", console.row(tail(later)))
    assert bank.payment(later)["state"] == "cancelled"

    console.go(f"wallets/{wallet['id']}")
    console.press("Block")
    console.dialog.get_by_label("Why").fill("  ")
    console.press("Confirm")
    expect(console.dialog.get_by_role("alert")).to_have_text("Say why.")
    console.press("Go back")
    console.act("Block", "fraud")
    console.act("Unblock", "a mistake")
    console.go("actions")
    for row in [
        f"firstAssigned from suspense…{tail(kept)}a typo",
        "firstReturned from suspense",
        f"firstCancelled a schedule…{tail(later)}the holder asked",
        f"firstBlocked a wallet…{tail(wallet)}fraud",
    ]:
        expect(console.row(row)).to_have_count(1)


def test_an_adjustment_whose_answer_is_lost_is_sent_again_and_applies_once(open_console, books):
    wallet = books.bank.open_wallet("10.00")
    books.plant_transfer(16, wallet, "3.00")
    books.reconcile()
    console = open_console(books.bank.server, "first")
    console.go("findings")
    console.press("Adjust", console.row("Unrecorded transfer").filter(has_text=tail(wallet)))
    console.dialog.get_by_label("Which is right").select_option("records")
    console.dialog.get_by_label("Why").fill("a stray credit")
    console.press("Preview")
    expect(console.dialog.locator(".preview")).to_contain_text("Ledger and recordsR$3.00")
    assert books.in_ledger(wallet) == 13

    console.page.route("**/v1/adjustments", lambda route: (route.fetch(), route.abort()), times=1)
    console.press("Confirm")
    expect(console.dialog.get_by_role("alert")).to_contain_text("The outcome is unknown.")
    console.press("Confirm")
    expect(console.dialog).to_have_count(0)
    assert (books.in_ledger(wallet), books.reconcile()) == (10, [])
    [adjustment] = books.bank.get("/v1/adjustments")["payments"]
    assert actions_on(books.bank, adjustment["id"]) == [("first", "books.adjust", "a stray credit")]


def test_a_day_is_previewed_closed_and_read(open_console, bank):
    console = open_console(bank.server, "first")
    console.go("days")
    console.act("Close a day", "daily close", preview="No statement", day="2027-03-01")
    console.view.get_by_role("link", name="1 Mar 2027").click()
    expect(console.view).to_contain_text("WhofirstWhydaily close")
    expect(console.row("Pix")).to_have_text("PixR$5,000.00 (1)R$1,234.50 (1)")
    expect(console.row("Wallets")).to_contain_text("R$3,765.50")


def test_a_failed_delivery_is_shown_and_its_dead_letter_replayed(open_console, bank):
    statuses = iter([500])
    with Receiver(lambda _: next(statuses, 200)) as receiver:
        fields = {"url": receiver.url, "event_types": ["wallet.opened"], "description": MARKUP}
        webhook = accepted(bank.http.post("/v1/webhooks", json=fields), 201)
        bank.open_wallet()
        wait_until(bank.letters, "a dead letter")
        [letter] = bank.letters()
        console = open_console(bank.server, "first")
        console.go("letters")
        console.view.get_by_title(letter["id"]).click()
        expect(console.card("Payload")).to_contain_text("wallet.opened")
        console.act("Replay", "the partner is back")
        assert actions_on(bank, letter["id"]) == [
            ("first", "dead_letter.replay", "the partner is back")
        ]

        path = f"/v1/webhooks/{webhook['id']}"
        wait_until(lambda: len(bank.get(f"{path}/deliveries")["deliveries"]) == 2, "the replay")
        console.go("webhooks")
        console.row(MARKUP).get_by_role("link").click()
        expect(console.card("Deliveries").locator("tbody tr")).to_contain_text(
            ["DeliveredHTTP 200", "FailedHTTP 500"]
        )
        accepted(bank.http.delete(path))


def test_a_restored_database_is_announced_adopted_and_resumed(
    open_console, start_serve, database, tmp_path
):
    with Bank(start_serve(MONEY_DEADLINE_MS=30_000), database) as bank:
        wallet = bank.open_wallet("10.00")
        backup = back_up(database, tmp_path / "backup")
        bank.pay(wallet, "4.00")
        bank.server.stop()
        restore(database, backup)
        bank.server.start()

        console = open_console(bank.server, bank.server.token)
        expect(console.page.get_by_role("status")).to_have_text("Halted")
        console.page.get_by_role("link", name="See why, and resume").click()
        expect(console.row("Pix sent")).to_contain_text("HoldR$4.00")
        console.press("Resume")
        console.dialog.get_by_label("Why").fill("too soon")
        console.press("Confirm")
        expect(console.dialog.get_by_role("alert")).to_contain_text("chain_not_adopted")
        console.press("Go back")

        console.act("Adopt", "restored a backup")
        expect(console.view).to_contain_text("The records lack nothing")
        console.act("Resume", "compared with the rail")
        expect(console.page.get_by_role("status")).to_have_text("Ready")
        assert bank.balance(wallet) == ("6.00", "4.00")
        assert actions_on(bank) == [
            ("LASTRO_TOKEN", "restore.adopt", "restored a backup"),
            ("LASTRO_TOKEN", "restore.resume", "compared with the rail"),
        ]
