"""Who may connect, and who may write."""

import socket

import pytest
import tigerbeetle as tb

from harness import wire
from harness.http_client import HttpLedger
from harness.lastro import Lastro, run_lastro
from harness.process import free_port
from harness.records import open_accounts
from harness.wire import WireClient


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def is_served(address):
    with WireClient(address) as client:
        try:
            return client.exchange(client.registration()) is not None
        except ConnectionError:
            return False


def test_the_listener_is_off_by_default(start_lastro):
    assert "lastro_native" not in start_lastro().probe("/metrics")[1]


@pytest.mark.parametrize(
    ("host", "networks", "message"),
    [
        ("", None, "list who may connect in NATIVE_ALLOWED_NETWORKS"),
        ("0.0.0.0", None, "list who may connect in NATIVE_ALLOWED_NETWORKS"),
        ("[::]", "", "list who may connect in NATIVE_ALLOWED_NETWORKS"),
        ("127.0.0.1", "10.0.0.1/8", "has bits set beyond its prefix"),
    ],
)
def test_it_refuses_to_start_open_to_all(tmp_path, host, networks, message):
    server = Lastro(tmp_path, NATIVE_ADDR=f"{host}:{free_port()}", NATIVE_ALLOWED_NETWORKS=networks)
    result = run_lastro("gateway", **server.settings)
    assert result.returncode != 0
    assert message in result.stderr


def test_a_host_outside_the_list_is_cut_off(start_lastro):
    server = start_lastro(native=True, NATIVE_ALLOWED_NETWORKS="127.0.0.2, ::/0")
    assert not is_served(server.native_address)
    [line] = server.logged("native_connection_cut_off")
    assert line["reason"] == "network_not_allowed"
    assert line["peer"].startswith("127.0.0.1:")


@pytest.mark.skipif(not has_ipv6(), reason="this machine has no IPv6")
def test_an_ipv4_network_covers_its_hosts_on_a_socket_for_both_families(start_lastro):
    port = free_port()
    start_lastro(NATIVE_ADDR=f":{port}", NATIVE_ALLOWED_NETWORKS="127.0.0.0/8")
    assert is_served(f"127.0.0.1:{port}")
    assert not is_served(f"[::1]:{port}")


def test_read_only_serves_reads_and_evicts_a_writer(start_lastro, dial):
    server = start_lastro(native=True, NATIVE_READ_ONLY="true")
    with HttpLedger(server) as ledger, server.client() as client:
        [id] = open_accounts(ledger, 1)
        assert [account.id for account in client.lookup_accounts([id])] == [id]
        with pytest.raises(tb.ClientEvictedError):
            client.create_accounts([tb.Account(id=7, ledger=1, code=1)])
        hidden = dial(server).call(
            wire.CREATE_ACCOUNTS, [wire.account(0)], [wire.account(0), wire.account(8)]
        )
        assert hidden.eviction_reason == wire.INVALID_OPERATION
        assert ledger.lookup_accounts([7, 8]) == [None, None]
    assert server.metric("lastro_native_evictions_total", reason="read_only") == 2
    assert "NATIVE_READ_ONLY" in server.logged("native_client_evicted")[0]["detail"]


def test_another_lastro_can_read_through_a_read_only_port(start_lastro):
    upstream = start_lastro(native=True, NATIVE_READ_ONLY="true")
    front = start_lastro(TB_ADDRESSES=upstream.native_address)
    with HttpLedger(upstream) as writer, HttpLedger(front) as reader:
        [id] = open_accounts(writer, 1)
        assert reader.lookup_accounts([id])[0]["id"] == id
    assert upstream.metric("lastro_native_evictions_total") == 0
