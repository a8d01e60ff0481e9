"""Debian's Chromium, on a money path with two operators and a reader. The fixtures last for a
module, because Playwright keeps an event loop running that other tests would trip over."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.books import Books
from harness.console import MARKUP, Console, token_of
from harness.http_client import HttpLedger
from harness.money import CPF, STRANGER, audited_bank

PATIENCE_MS = 60_000
SCOPES = {"first": "admin", "second": "admin", "reader": "read"}


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        # With no GPU, emulating one would take most of the tests' time.
        options = ["--disable-gpu", "--disable-software-rasterizer"]
        program = shutil.which("chromium-headless-shell")
        yield playwright.chromium.launch(executable_path=program, args=options)


@pytest.fixture
def open_console(browser):
    """Opens the page in a profile of its own, far from São Paulo."""
    consoles = []

    def open(server, who=None, locale="en-US"):
        context = browser.new_context(locale=locale, timezone_id="Asia/Tokyo")
        context.set_default_timeout(PATIENCE_MS)
        consoles.append(Console(context.new_page(), server))
        if who:
            consoles[-1].sign_in(token_of(who) if who in SCOPES else who)
        return consoles[-1]

    yield open
    for console in consoles:
        console.page.context.close()
        assert console.faults == []


@pytest.fixture(scope="module")
def bank(tmp_path_factory, shared_postgres, embedded_server):
    """Its `story` is a Pix that was settled on 1 March, which is yesterday."""
    directory = tmp_path_factory.mktemp("console")
    sections = (f"[{who}]\ntoken = {token_of(who)}\nscope = {SCOPES[who]}\n" for who in SCOPES)
    (directory / "tokens.ini").write_text("".join(sections))
    settings = {
        "LASTRO_TOKENS_FILE": directory / "tokens.ini",
        "RAIL_INQUIRY_MS": 100,
        "WEBHOOK_ALLOWED_NETWORKS": "127.0.0.0/8",
        "WEBHOOK_ATTEMPTS": 1,
    }
    with audited_bank(directory, shared_postgres, embedded_server, **settings) as bank:
        wallet = bank.open_wallet("5000.00", holder={"name": f"Titular {MARKUP}", "tax_id": CPF})
        creditor = {**STRANGER, "name": f"Loja {MARKUP}"}
        bank.story = bank.pay(wallet, "1234.50", creditor=creditor, description=MARKUP)
        bank.judge(bank.story, "settled")
        bank.move_clock("2027-03-02T15:00:00Z")
        yield bank


@pytest.fixture
def books(bank, embedded_server):
    with HttpLedger(embedded_server) as ledger:
        yield Books(bank, ledger)
