"""Fixtures for the black-box tests. Shared servers last for a worker's whole run, so tests that
use them make their own ids and never stop or stall them."""

from contextlib import ExitStack

import pytest

from harness.cluster import NEWEST_RELEASE, NO_SERVER, SERVER, Cluster, server_release
from harness.grpc_client import GrpcLedger
from harness.http_client import HttpLedger
from harness.lastro import Lastro
from harness.money import ISPB, serve_settings
from harness.nats import Nats
from harness.openapi import check_response
from harness.postgres import Postgres
from harness.process import free_port, wait_until

HttpLedger.response_hooks = (check_response,)

# A busy machine can miss the defaults. Tests of a deadline set their own. Reconciliation runs
# only when asked, since tests plant discrepancies on shared servers.
Lastro.default_settings = {
    "RECONCILE_INTERVAL_MS": 0,
    "READ_DEADLINE_MS": 10_000,
    "MONEY_DEADLINE_MS": 30_000,
    "DATABASE_DEADLINE_MS": 30_000,
}

# Shared servers take the largest calls, and wait for a disk that every other test flushes too.
PATIENT = {"WRITE_DEADLINE_MS": 25_000, "READ_DEADLINE_MS": 25_000, "CONNECT_TIMEOUT_MS": 50_000}


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    if SERVER is None:
        pytest.skip(NO_SERVER)
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def older_cluster(shared_cluster):
    """The shared cluster, for tests that need it to refuse the newest client library."""
    if int(server_release().rpartition(".")[2]) >= int(NEWEST_RELEASE.rpartition(".")[2]):
        pytest.skip(f"needs a tigerbeetle older than {NEWEST_RELEASE}")
    return shared_cluster


@pytest.fixture(scope="session")
def embedded_server(tmp_path_factory):
    with Lastro(tmp_path_factory.mktemp("embedded"), native=True, **PATIENT) as server:
        yield server


@pytest.fixture(scope="session")
def tigerbeetle_server(request, tmp_path_factory):
    """A gateway on the TigerBeetle back end. With no server installed, another lastro's native
    port stands in for the cluster."""
    with ExitStack() as stack:
        if SERVER is None:
            stand_in = stack.enter_context(Lastro(tmp_path_factory.mktemp("stand_in"), native=True))
            settings = {"TB_ADDRESSES": stand_in.native_address}
        else:
            settings = request.getfixturevalue("shared_cluster").settings
        directory = tmp_path_factory.mktemp("tigerbeetle")
        yield stack.enter_context(Lastro(directory, native=True, **PATIENT, **settings))


@pytest.fixture(params=["embedded", "tigerbeetle"])
def server(request):
    """A shared gateway on each back end in turn."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture(params=[HttpLedger, GrpcLedger], ids=["http", "grpc"])
def connect(request):
    """Each protocol's client class in turn."""
    return request.param


@pytest.fixture
def ledger(server, connect):
    """A client for each back end and protocol in turn."""
    with connect(server) as client:
        yield client


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_cluster(stack, tmp_path_factory):
    """Starts a cluster of the test's own."""
    if SERVER is None:
        pytest.skip(NO_SERVER)
    return lambda **options: stack.enter_context(
        Cluster(tmp_path_factory.mktemp("cluster"), **options)
    )


@pytest.fixture
def start_lastro(stack, tmp_path_factory):
    """Starts a server of the test's own, with the given settings."""
    return lambda **settings: stack.enter_context(
        Lastro(tmp_path_factory.mktemp("lastro"), **settings)
    )


@pytest.fixture(scope="session")
def shared_postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres")) as postgres:
        yield postgres


@pytest.fixture(scope="session")
def template(shared_postgres, tmp_path_factory):
    """A database with the schema and no ledger, left by a server that migrated and found none."""
    template = shared_postgres.create_database()
    nowhere = {"TB_ADDRESSES": free_port(), "CONNECT_TIMEOUT_MS": 100}
    directory = tmp_path_factory.mktemp("template")
    server = Lastro(directory, "serve", LASTRO_ISPB=ISPB, DATABASE_URL=template.url, **nowhere)
    server.refusal()
    assert server.logged("migrating"), server.log
    users = "SELECT FROM pg_stat_activity WHERE datname = %s"
    wait_until(lambda: not shared_postgres.admin.query(users, template.name), "it to be unused")
    return template


@pytest.fixture
def database(shared_postgres, template):
    """A new database on the shared server. Copying the schema costs far less than migrating."""
    database = shared_postgres.create_database(f"TEMPLATE {template.name} STRATEGY FILE_COPY")
    database.query("""
        UPDATE lastro.books SET identity = DEFAULT;
        UPDATE lastro.signing_secret SET secret = sha256(uuid_send(gen_random_uuid()))""")
    yield database
    shared_postgres.drop(database)


@pytest.fixture
def start_postgres(stack, tmp_path_factory):
    """Starts a PostgreSQL of the test's own, to stop or crash."""
    return lambda **settings: stack.enter_context(
        Postgres(tmp_path_factory.mktemp("postgres"), **settings)
    )


@pytest.fixture
def start_nats(stack, tmp_path_factory):
    """Starts a NATS server of the test's own."""
    return lambda configuration="", **client_options: stack.enter_context(
        Nats(tmp_path_factory.mktemp("nats"), configuration, **client_options)
    )


@pytest.fixture
def start_serve(database, start_lastro, embedded_server):
    """Starts `lastro serve` on `database`, unless the settings name another. A database is bound to
    its ledger, so all of a test's instances share one, with a number of the test's own."""
    defaults = serve_settings(database, embedded_server)
    return lambda **settings: start_lastro(command="serve", **{**defaults, **settings})
