"""Whatever keeps the official client from working is named, and never aborts the gateway."""

import ctypes.util
import errno
import os
import socket
import time
from types import SimpleNamespace

import pytest

from harness import confine, wire
from harness.cluster import NEWEST_LIBRARY, NEWEST_RELEASE, server_release
from harness.http_client import HttpLedger, Refused
from harness.impostor import evicting, impostor
from harness.lastro import Lastro
from harness.process import BUILD, free_port, wait_until
from harness.proxy import Proxy
from harness.records import account, open_accounts, outcomes, transfer

NO_RINGS = confine.without_system_call(confine.IO_URING_SETUP)


@pytest.fixture
def start_switchable(stack, start_lastro, embedded_server):
    """A gateway on a working ledger. `switch(port)` swaps that for another; `switch()` back."""
    working = int(embedded_server.native_address.rpartition(":")[2])
    proxy = stack.enter_context(Proxy(working))

    def switch(port=working):
        proxy.target_port = port
        proxy.reset()

    return lambda **settings: SimpleNamespace(
        server=start_lastro(TB_ADDRESSES=proxy.port, **settings), switch=switch
    )


def deaths(server, cause=""):
    """How many sessions of each lane have died, at least."""
    lanes = [line["lane"] for line in server.logged("session_died") if cause in line["cause"]]
    return min(lanes.count("interactive"), lanes.count("bulk"))


def wait_for_both_lanes(server):
    wait_until(lambda: server.metric("tbgw_lane_up") == 2 and server.ready, "both lanes to heal")


@pytest.mark.parametrize(
    ("listen", "address"),
    [("127.0.0.1", "{}"), ("127.0.0.1", "localhost:{}"), ("[::1]", "[::1]:{}")],
    ids=["port", "name", "ipv6"],
)
def test_a_replica_is_reached_by_any_form_of_address(start_lastro, listen, address):
    if listen == "[::1]":
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("this machine has no IPv6 loopback")
    port = free_port()
    start_lastro(NATIVE_ADDR=f"{listen}:{port}")
    with HttpLedger(start_lastro(TB_ADDRESSES=address.format(port))) as ledger:
        open_accounts(ledger, 1)


def test_a_bad_address_is_named(tmp_path):
    assert 'entry 2, "host:http"' in Lastro(tmp_path, TB_ADDRESSES="3000,host:http").refusal(2)


def test_a_wrong_cluster_id_fails_within_the_bound(tmp_path, shared_cluster):
    settings = {**shared_cluster.settings, "TB_CLUSTER_ID": 7, "CONNECT_TIMEOUT_MS": 500}
    said = Lastro(tmp_path, **settings).refusal()
    assert "in 500 ms" in said and "TB_CLUSTER_ID is not its id" in said


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        ("/no/such/libtb_client.so", "No such file"),
        (__file__, "invalid ELF header"),
        (ctypes.util.find_library("m"), "undefined symbol: tb_client_init"),
    ],
    ids=["missing", "text", "another"],
)
def test_a_wrong_library_file_is_named(tmp_path, library, cause):
    said = Lastro(tmp_path, TB_ADDRESSES=free_port(), TB_CLIENT_LIBRARY=library).refusal()
    assert all(part in said for part in (library, cause, "set TB_CLIENT_LIBRARY")), said


def mismatch():
    return f"the cluster runs {server_release()} and the client library is {NEWEST_RELEASE}"


def test_a_release_mismatch_at_boot_is_named_with_both_releases(tmp_path, older_cluster):
    server = Lastro(tmp_path, **older_cluster.settings, TB_CLIENT_LIBRARY=NEWEST_LIBRARY)
    assert mismatch() in server.refusal()


def test_a_release_mismatch_under_a_running_gateway_is_named_and_retried_slowly(
    start_switchable, older_cluster
):
    running = start_switchable(TB_CLIENT_LIBRARY=NEWEST_LIBRARY)
    server = running.server
    started = time.monotonic()
    running.switch(older_cluster.ports[0])
    wait_until(lambda: deaths(server, mismatch()) >= 3, "three attempts on each lane")
    assert mismatch() in server.probe("/readyz")[1]
    with HttpLedger(server) as ledger, pytest.raises(Refused) as refused:
        ledger.create_accounts([account()], timeout=0.2)
    assert refused.value.not_sent
    recreations = server.metric("tbgw_client_recreations_total")
    assert recreations <= 2 * (time.monotonic() - started + 1)
    running.switch()
    wait_for_both_lanes(server)


@pytest.mark.parametrize(
    ("prefix", "remedy"),
    [
        (NO_RINGS, "seccomp"),
        (confine.without_system_call(confine.IO_URING_ENTER), "seccomp"),
        (confine.without_system_call(confine.IO_URING_SETUP, errno.ENOSYS), "Linux 5.11"),
        (confine.without_system_call(confine.IO_URING_SETUP, errno.ENOMEM), "ulimit -l"),
    ],
    ids=["setup", "enter", "old_kernel", "locked_memory"],
)
def test_blocked_io_uring_is_an_error_with_its_remedy(tmp_path, prefix, remedy):
    said = Lastro(tmp_path, prefix=prefix, TB_ADDRESSES=free_port()).refusal()
    assert "needs io_uring" in said and remedy in said


def test_the_embedded_ledger_needs_no_io_uring(start_lastro, connect):
    with connect(start_lastro(prefix=NO_RINGS)) as ledger:
        assert ledger.lookup_accounts(open_accounts(ledger, 1)) != [None]


def test_no_locked_memory_serves_or_fails_cleanly(tmp_path, embedded_server):
    limited = confine.with_locked_memory(0)
    server = Lastro(tmp_path, prefix=limited, TB_ADDRESSES=embedded_server.native_address)
    if confine.kernel_counts_rings_as_locked_memory():
        assert "ulimit -l" in server.refusal()
    else:
        with server, HttpLedger(server) as ledger:
            open_accounts(ledger, 1)


@pytest.mark.unsanitized
@pytest.mark.parametrize("limit", [15, 16, 17])
def test_too_few_descriptors_for_the_clients_sockets_is_an_error(tmp_path, limit):
    limited = ["prlimit", f"--nofile={limit}"]
    assert "ulimit -n" in Lastro(tmp_path, prefix=limited, TB_ADDRESSES=free_port()).refusal()


@pytest.mark.unsanitized
def test_a_failed_heal_is_retried(start_switchable, stack, tmp_path):
    flag = tmp_path / "no_rings"
    preload = BUILD / "tests/ledger_tigerbeetle_rings_preload.so"
    running = start_switchable(LD_PRELOAD=preload, NO_RINGS_WHILE=flag)
    server = running.server
    flag.touch()
    running.switch(stack.enter_context(impostor(evicting(wire.NO_SESSION))))
    wait_until(lambda: deaths(server, "ulimit -l") >= 2, "heals to fail and be tried again")
    assert "ulimit -l" in server.probe("/readyz")[1]
    running.switch()
    flag.unlink()
    wait_for_both_lanes(server)


@pytest.mark.unsanitized
def test_repeated_evictions_leak_no_thread_descriptor_or_memory(start_switchable, stack):
    running = start_switchable(MALLOC_ARENA_MAX=1, MALLOC_MMAP_THRESHOLD_=65536)
    server = running.server
    evictor = stack.enter_context(impostor(evicting(wire.NO_SESSION)))

    def usage():
        descriptors = len(os.listdir(f"/proc/{server.child.pid}/fd"))
        return server.status("Threads"), descriptors, server.status("VmSize")

    def evict(times):
        enough = deaths(server) + times
        running.switch(evictor)
        wait_until(lambda: deaths(server) >= enough, "the evictions")
        running.switch()
        wait_for_both_lanes(server)

    evict(1)
    threads, descriptors, size_kib = usage()
    evict(4)
    # One thread that was never joined keeps 512 KiB.
    limits = (threads, descriptors, size_kib + 1024)
    wait_until(lambda: all(map(int.__le__, usage(), limits)), f"{usage()} to fit {limits}")


@pytest.mark.unsanitized
def test_a_replica_that_comes_back_at_another_address_is_followed(start_lastro, stack, tmp_path):
    port, name = free_port(), tmp_path / "address"
    name.write_text("127.0.0.1")
    old = start_lastro(NATIVE_ADDR=f"127.0.0.1:{port}")
    server = start_lastro(
        TB_ADDRESSES=f"replica.test:{port}",
        LD_PRELOAD=BUILD / "tests/ledger_tigerbeetle_names_preload.so",
        REPLICA_ADDRESS_FILE=name,
        WRITE_DEADLINE_MS=60000,
    )
    ledger = stack.enter_context(HttpLedger(server))
    debit, credit = open_accounts(ledger, 2)
    old.stop()
    start_lastro(NATIVE_ADDR=f"127.0.0.2:{port}", LASTRO_DATA=old.data)
    name.write_text("127.0.0.2")
    assert outcomes(ledger.create_transfers([transfer(debit, credit)])) == ["created"]
    assert "moved from 127.0.0.1" in server.logged("session_died")[0]["cause"]
