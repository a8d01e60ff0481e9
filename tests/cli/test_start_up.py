"""The gateway starts on what it is given, or says why not."""

import signal

import pytest

from harness.http_client import HttpLedger
from harness.impostor import silent_port
from harness.lastro import Lastro
from harness.process import free_port, wait_until
from harness.records import open_accounts


def test_it_refuses_to_start_without_a_ledger(tmp_path):
    assert "no ledger: set TB_ADDRESSES" in Lastro(tmp_path, LASTRO_DATA=None).refusal(2)


def test_it_refuses_to_start_without_a_token(tmp_path):
    said = Lastro(tmp_path, TB_ADDRESSES=free_port(), LASTRO_TOKEN=None).refusal(2)
    assert "no token is configured: set LASTRO_TOKEN" in said


def test_tb_addresses_wins_over_data_which_keeps_only_the_token(
    tmp_path, start_lastro, embedded_server
):
    server = start_lastro(
        TB_ADDRESSES=embedded_server.native_address, LASTRO_DATA=tmp_path, LASTRO_TOKEN=None
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["token", "token-name"]
    server.token = (tmp_path / "token").read_text().strip()
    with HttpLedger(server) as ledger, HttpLedger(embedded_server) as upstream:
        assert upstream.lookup_accounts(open_accounts(ledger, 1)) != [None]


def test_a_cluster_that_is_down_never_falls_back_to_data(tmp_path):
    server = Lastro(
        tmp_path, TB_ADDRESSES=free_port(), LASTRO_DATA=tmp_path / "data", CONNECT_TIMEOUT_MS=200
    )
    said = server.refusal()
    assert "no answer from the ledger in 200 ms" in said
    assert all(cause in said for cause in ("is down", "TB_CLUSTER_ID", "order", "lastro doctor"))
    assert list(server.data.iterdir()) == []


@pytest.mark.parametrize("name", ["GRPC_ADDR", "HTTP_ADDR", "METRICS_ADDR", "NATIVE_ADDR"])
def test_a_taken_port_is_named(tmp_path, name):
    with silent_port() as port:
        said = Lastro(tmp_path, **{name: f"127.0.0.1:{port}"}).refusal()
    assert all(part in said for part in (name, str(port), "in use")), said


@pytest.mark.threaded
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["term", "int"])
def test_a_signal_while_it_waits_for_the_ledger_stops_it_cleanly(tmp_path, stack, number):
    port = stack.enter_context(silent_port())
    server = Lastro(tmp_path, TB_ADDRESSES=port, CONNECT_TIMEOUT_MS=3600000, HOLDS_MONITOR="on")
    server.spawn()
    stack.callback(server.kill)
    wait_until(lambda: server.probe("/healthz")[0] == 200, "it to listen")
    assert "has not answered yet" in server.probe("/readyz")[1]
    server.signal(number)
    assert server.child.wait(timeout=30) == 0, server.log
    assert server.logged("ready") == []
