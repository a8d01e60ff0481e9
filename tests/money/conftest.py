import pytest

from harness.books import Books
from harness.http_client import HttpLedger
from harness.lastro import Lastro
from harness.money import ISPB, NOON, Bank, new_ledger_number

# Generous, so that a busy machine does not leave payments pending.
PATIENT = {"SANDBOX_CLOCK": NOON, "MONEY_DEADLINE_MS": 30_000}


@pytest.fixture(scope="session")
def bank(tmp_path_factory, shared_postgres, tigerbeetle_server):
    """A shared money path on TigerBeetle, audited at the end. Tests open their own wallets, and
    leave alone its clock, its ledger and all else that is the whole institution's."""
    database = shared_postgres.create_database()
    settings = {
        "LASTRO_ISPB": ISPB,
        "DATABASE_URL": database.url,
        "TB_ADDRESSES": tigerbeetle_server.native_address,
        "MONEY_LEDGER": new_ledger_number(),
        **PATIENT,
    }
    server = Lastro(tmp_path_factory.mktemp("bank"), "serve", **settings)
    with server, Bank(server, database) as bank:
        yield bank
        bank.audit()


@pytest.fixture
def start_bank(start_serve, database, stack):
    """Starts an instance on the test's own database."""

    def start(**settings):
        return stack.enter_context(Bank(start_serve(**{**PATIENT, **settings}), database))

    return start


@pytest.fixture
def start_books(start_bank, embedded_server, stack):
    """Starts a bank of the test's own, with its operator."""
    ledger = stack.enter_context(HttpLedger(embedded_server))
    return lambda **settings: Books(start_bank(**settings), ledger)


@pytest.fixture
def books(start_books):
    return start_books()
