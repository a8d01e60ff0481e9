import pytest

from harness.http_client import HttpLedger
from harness.lastro import Lastro
from harness.money import ISPB
from harness.public import Person, public_settings


@pytest.fixture(scope="session")
def public_database(shared_postgres):
    return shared_postgres.create_database()


@pytest.fixture(scope="session")
def public_server(public_database, tmp_path_factory):
    settings = public_settings(
        LASTRO_ISPB=ISPB,
        DATABASE_URL=public_database.url,
        PUBLIC_CORS_ORIGINS="https://App.example.com, http://localhost:3000",
        LIMIT_FAILURES=2,
    )
    with Lastro(tmp_path_factory.mktemp("public"), command="serve", **settings) as server:
        yield server


@pytest.fixture
def operator(public_server):
    with HttpLedger(public_server) as client:
        yield client.http


@pytest.fixture
def arrive(public_server, stack):
    """Makes a person who has no account yet."""
    return lambda server=public_server, **options: stack.enter_context(Person(server, **options))


@pytest.fixture
def ana(arrive):
    person = arrive()
    assert person.sign_up().status_code == 201
    return person
