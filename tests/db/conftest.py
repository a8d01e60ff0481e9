import pytest


@pytest.fixture
def database(shared_postgres):
    """Here it starts empty, and `lastro serve` gives it its schema."""
    database = shared_postgres.create_database()
    yield database
    shared_postgres.drop(database)
