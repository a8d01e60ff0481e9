import pytest

from harness.books import Books
from harness.http_client import HttpLedger
from harness.money import BANK_SETTINGS, Bank, audited_bank


@pytest.fixture(scope="session")
def bank(tmp_path_factory, shared_postgres, tigerbeetle_server):
    """A shared money path on TigerBeetle, audited at the end. Tests open their own wallets, and
    leave alone its clock, its ledger and all else that is the whole institution's."""
    with audited_bank(tmp_path_factory.mktemp("bank"), shared_postgres, tigerbeetle_server) as bank:
        yield bank


@pytest.fixture
def start_bank(start_serve, database, stack):
    """Starts an instance on the test's own database."""

    def start(**settings):
        return stack.enter_context(Bank(start_serve(**BANK_SETTINGS | settings), database))

    return start


@pytest.fixture
def start_books(start_bank, embedded_server, stack):
    """Starts a bank of the test's own, with its operator."""
    ledger = stack.enter_context(HttpLedger(embedded_server))
    return lambda **settings: Books(start_bank(**settings), ledger)


@pytest.fixture
def books(start_books):
    return start_books()
