"""lastro doctor names each cause for which the official client would just hang."""

import json

import pytest

from harness import confine, wire
from harness.cluster import BUNDLED_RELEASE, NEWEST_LIBRARY, NEWEST_RELEASE, server_release
from harness.impostor import evicting, impostor, silent_port
from harness.lastro import run_lastro
from harness.process import SHORT_MS, free_port


class Report:
    def __init__(self, *flags, **settings):
        run = run_lastro("doctor", "--json", *flags, **settings)
        report = json.loads(run.stdout)
        self.checks = report["checks"]
        failed = [check for check in self.checks if check["status"] == "failed"]
        self.failures = [(check["check"], check["code"]) for check in failed]
        assert (run.returncode, report["ok"], run.stderr) == (int(bool(failed)), not failed, "")
        assert all(check["remedy"] for check in failed)

    def __getitem__(self, name):
        return next(check for check in self.checks if check["check"] == name)


@pytest.mark.threaded
def test_a_working_ledger_passes_every_check(embedded_server):
    report = Report(TB_ADDRESSES=embedded_server.native_address)
    assert {check["status"] for check in report.checks} == {"ok"}
    assert report["library"]["release"] == BUNDLED_RELEASE
    assert report["batch_limit"]["limit"] == 8189
    assert (report["connections"]["needed"], report["connections"]["limit"]) == (4, 32)


def test_a_development_cluster_is_known_by_its_batch_limit(shared_cluster):
    report = Report("--instances", 3, **shared_cluster.settings)
    assert report["release"]["cluster"] == server_release()
    assert report["batch_limit"]["limit"] == 253
    assert report.failures == [("connections", "over_connection_budget")]
    assert (report["connections"]["needed"], report["connections"]["limit"]) == (12, 8)


def test_the_text_gives_a_fix_under_each_failure():
    run = run_lastro("doctor", TB_ADDRESSES=(port := free_port()))
    lines = run.stdout.splitlines()
    (failed,) = [index for index, line in enumerate(lines) if line.startswith("failed")]
    assert f"127.0.0.1:{port} cannot be reached: Connection refused" in lines[failed]
    assert "Fix: start the replica" in lines[failed + 1]
    assert (run.returncode, lines[-1]) == (1, "1 check failed.")


def test_a_wrong_cluster_id_is_named(shared_cluster):
    report = Report(TB_ADDRESSES=shared_cluster.addresses, TB_CLUSTER_ID=7)
    assert report.failures == [("replica", "wrong_cluster_id"), ("cluster_id", "wrong_cluster_id")]
    assert report["session"]["status"] == "skipped"


def test_a_library_newer_than_the_cluster_is_named_with_both_releases(older_cluster):
    report = Report(**older_cluster.settings, TB_CLIENT_LIBRARY=NEWEST_LIBRARY)
    assert report.failures == [("release", "release_mismatch")]
    assert report["release"]["cluster"] == server_release()
    assert report["release"]["library"] == NEWEST_RELEASE


def test_each_replica_gets_its_own_verdict(stack):
    def greet(connection):
        connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    ports = [
        stack.enter_context(impostor(evicting(wire.TOO_HIGH, release=(0, 16, 60)))),
        stack.enter_context(impostor(greet)),
        stack.enter_context(silent_port()),
        free_port(),
    ]
    report = Report(TB_ADDRESSES=",".join(map(str, ports)), CONNECT_TIMEOUT_MS=SHORT_MS)
    codes = [code for check, code in report.failures if check == "replica"]
    assert codes == ["release_mismatch", "not_tigerbeetle", "connections_taken", "down"]
    assert report["release"]["cluster"] == "0.16.60"


@pytest.mark.unsanitized
def test_a_replica_with_no_room_for_two_more_connections_is_named(start_cluster, stack):
    cluster = start_cluster(cluster_id=5)

    def take_connection():
        client = stack.enter_context(wire.WireClient(cluster.addresses, cluster=5))
        assert client.exchange(client.ping()).command == wire.PONG

    for _ in range(7):
        take_connection()
    report = Report(**cluster.settings, CONNECT_TIMEOUT_MS=SHORT_MS)
    assert "has one client connection free" in report["replica"]["detail"]
    take_connection()
    report = Report(**cluster.settings, CONNECT_TIMEOUT_MS=SHORT_MS)
    assert report.failures == [("replica", "connections_taken")]
    assert report["session"]["status"] == "skipped"


def test_replicas_out_of_order_and_a_cluster_that_serves_nothing_are_named(stack):
    def replica(index):
        def serve(connection):
            while frame := wire.read_frame(connection):
                if frame.command == wire.PING:
                    pong = wire.make_frame(wire.PONG, frame.data[144:152], release=(0, 17, 3))
                    connection.sendall(wire.seal(wire.patched(pong, 115, bytes([index]))))

        return str(stack.enter_context(impostor(serve)))

    addresses = ",".join(map(replica, [0, 2, 1]))
    report = Report(TB_ADDRESSES=addresses, CONNECT_TIMEOUT_MS=SHORT_MS)
    assert report.failures == [("order", "wrong_order"), ("session", "no_session")]
    assert "entry 2 of TB_ADDRESSES should be replica 1, but is replica 2" in str(report["order"])


def test_without_io_uring_the_replicas_are_still_checked(embedded_server):
    blocked = confine.without_system_call(confine.IO_URING_SETUP)
    report = Report(prefix=blocked, TB_ADDRESSES=embedded_server.native_address)
    assert report.failures == [("io_uring", "no_io_uring")]
    assert "seccomp" in report["io_uring"]["remedy"]
    assert report["replica"]["status"] == "ok"


def test_bad_settings_are_findings_too():
    report = Report(TB_ADDRESSES="3000,:x", TB_CLIENT_LIBRARY="/no/such/\udcff.so")
    assert report.failures == [("library", "library_unusable"), ("addresses", "bad_addresses")]


@pytest.mark.parametrize(
    ("flags", "needed", "over"),
    [
        ("--instances 8", 32, []),
        ("--instances 9", 36, ["connections"]),
        ("--instances 13 --surge-percent 25", 34, ["connections"]),
        ("--instances 16 --surge-percent 0", 32, []),
        ("--instances 8 --other-clients 1", 33, ["connections"]),
        ("--instances 16 --replica-connections 64", 64, []),
        ("--instances 17", 68, ["sessions", "connections"]),
    ],
)
def test_the_budget_counts_a_deploys_overlap(flags, needed, over):
    report = Report(*flags.split())
    assert report["sessions"]["needed"] == report["connections"]["needed"] == needed
    assert [check for check, _ in report.failures] == ["addresses", *over]
