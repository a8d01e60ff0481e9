"""`lastro bench` makes the load it is asked for, and reports truthfully on what came back."""

import json
import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import httpx
import pytest

from harness.go import GoGateway
from harness.http_client import HttpLedger
from harness.lastro import run_lastro
from harness.load import DEGRADED, WRITES, Load, directly, flags, run_load, through
from harness.process import SHORT_MS, free_port, wait_until
from harness.proxy import Proxy

SMALL = {**WRITES, "accounts": 10}
VIOLATIONS = ["lost", "phantom", "duplicate", "partial", "altered", "unbalanced"]
each_protocol = pytest.mark.parametrize("protocol", ["grpc", "http"])


def bench(**options):
    return run_lastro("bench", *flags(options))


def own_ledger():
    return random.SystemRandom().randrange(2**31, 2**32)


def stored(server, ledger):
    with HttpLedger(server) as client:
        return client.query_transfers(ledger=ledger, limit=8189)


def wait_for_a_second_without_success(load):
    line = "; 0 successes a second"
    earlier = load.log.count(line)
    wait_until(lambda: load.log.count(line) > earlier, "the load to notice")


def nonzero(counts):
    return {name: count for name, count in counts.items() if count}


@each_protocol
def test_writes_are_rising_linked_chains_among_the_runs_own_accounts(embedded_server, protocol):
    ledger = own_ledger()
    options = {**through(embedded_server, protocol), **SMALL, "ledger": ledger, "audit": True}
    report = run_load(**options, calls=50, events=6, chain=3, invalid_every=10, concurrency=1)
    assert nonzero(report["outcomes"]) == {"created": 90, "failed": 10}
    assert nonzero(report["audit"]) == {"passed": True, "chains": 100, "stored": 90}
    transfers = stored(embedded_server, ledger)
    assert [each["flags"] for each in transfers] == [["linked"], ["linked"], []] * 90
    ids = [each["id"] for each in transfers]
    assert ids == sorted(set(ids))
    assert {each >> 64 for each in ids} == {int(report["run_id"])}
    assert len({each["debit_account_id"] for each in transfers}) == 10


@each_protocol
def test_the_largest_calls_pass_both_ways(embedded_server, protocol):
    gateway = through(embedded_server, protocol)
    report = run_load(**gateway, **SMALL, calls=2, events=8189)
    assert report["outcomes"]["created"] == 2 * 8189
    scan = {"operation": "lookup_transfers", "bulk": True, "allow_chunks": True, "sample": 4100}
    assert run_load(**gateway, **scan, events=8000, calls=2, rate=50)["succeeded"] == 2


@pytest.mark.threaded
def test_direct_sessions_resubmit_an_earlier_run(shared_cluster):
    run = {**directly(shared_cluster), **SMALL, "chain": 2, "invalid_every": 5}
    first = run_load(**run, profile="burst", calls=100, burst_ms=10)
    assert nonzero(first["outcomes"]) == {"created": 80, "failed": 20}
    alone = {"sessions": 2, "one_per_request": True}
    again = run_load(**run, **alone, run_id=first["run_id"], resubmit=True, calls=150)
    assert again["audit_before"]["missing"] == 40
    assert nonzero(again["outcomes"]) == {"exists": 80, "created": 40, "failed": 30}


def test_compare_reads_both_ways_and_writes_nothing(shared_cluster, tigerbeetle_server):
    run_load(**through(tigerbeetle_server), **SMALL, calls=1)
    both = {**directly(shared_cluster), **through(tigerbeetle_server)}
    with HttpLedger(tigerbeetle_server) as client:
        newest = client.query_accounts(limit=1, flags=["reversed"])
        report = run_load(**both, profile="compare", calls=20, events=3)
        assert client.query_accounts(limit=1, flags=["reversed"]) == newest
    assert report["direct"]["succeeded"] == report["gateway"]["succeeded"] == 20
    added = report["gateway"]["p50_ms"] - report["direct"]["p50_ms"]
    assert report["hop_ms"] == pytest.approx(added, abs=0.001)


@each_protocol
def test_a_resubmit_creates_exactly_what_a_killed_gateway_left_out(start_lastro, protocol):
    server = start_lastro()
    ledger = own_ledger()
    run = {**through(server, protocol), **SMALL, "ledger": ledger, "chain": 2}
    with Load(**run, rate=50, duration_ms=60000, connections=4, audit=True) as load:
        wait_until(lambda: stored(server, ledger), "a first transfer")
        with server.paused():
            wait_for_a_second_without_success(load)
            server.kill()
        server.start()
        survivors = len(stored(server, ledger))
        wait_until(lambda: len(stored(server, ledger)) > survivors, "the load to go on")
        first = load.finish()
    assert first["errors"]["codes"] == {"connection_lost": first["outcomes"]["unknown"]}
    assert first["reconnects"] >= 4
    assert first["longest_gap_ms"] >= 250
    longest = max(gap["to_ms"] - gap["from_ms"] for gap in first["gaps"])
    assert longest == pytest.approx(first["longest_gap_ms"], abs=0.01)

    earlier = {"run_id": first["run_id"], "calls": first["calls"]}
    assert (
        run_load(
            **through(server), accounts=10, ledger=ledger, chain=2, **earlier, profile="audit"
        )["audit"]
        == first["audit"]
    )
    again = run_load(**run, **earlier, resubmit=True)
    assert again["outcomes"]["created"] == first["audit"]["missing"] > 0
    assert len(stored(server, ledger)) == 2 * first["calls"]


@pytest.mark.parametrize("stands_still", [False, True])
def test_a_gateway_that_drains_leaves_no_grpc_call_unknown(start_lastro, stands_still):
    """A load that stood still writes to the closed connections before it reads their farewells."""
    server = start_lastro()
    with Load(**through(server), **SMALL, rate=500, duration_ms=60000, audit=True) as load:
        with load.paused() if stands_still else nullcontext():
            server.stop()
        server.start()
        wait_until(lambda: server.metric("lastro_connections", listener="grpc") == 16, "all 16")
        report = load.finish()
    assert report["reconnects"] == 16
    assert report["outcomes"]["unknown"] == 0


def test_an_open_loop_charges_a_stall_to_every_call_that_it_delayed(start_lastro):
    server = start_lastro()
    ledger = own_ledger()
    options = {**through(server), **SMALL, "ledger": ledger, "concurrency": 1}
    with Load(**options, rate=200, duration_ms=60000) as load:
        with server.paused():
            wait_for_a_second_without_success(load)
        enough = len(stored(server, ledger)) + 3
        wait_until(lambda: len(stored(server, ledger)) > enough, "the delayed calls")
        report = load.finish()
    assert report["over_600_ms"] > 1


@each_protocol
def test_a_call_past_its_deadline_is_unknown(start_lastro, protocol):
    server = start_lastro()
    options = {**through(server, protocol), **SMALL, "timeout_ms": 1000, "concurrency": 2}
    with Load(**options, duration_ms=60000) as load, server.paused():
        wait_until(lambda: "timed_out" in load.log, "a timeout")
        report = load.finish([DEGRADED])
    assert report["outcomes"]["unknown"] >= report["errors"]["codes"]["timed_out"] > 0


@each_protocol
def test_refusals_are_counted_by_code_and_apart(start_lastro, protocol):
    server = start_lastro(TB_GATEWAY_MAX_INFLIGHT=1)
    burst = {"profile": "burst", "calls": 1000, "burst_ms": 0, "connections": 1000}
    report = run_load([DEGRADED], **through(server, protocol), **SMALL, **burst, audit=True)
    refused = 1000 - report["succeeded"]
    assert report["refused"]["codes"] == {"overloaded": refused}
    assert report["refused"]["p50_ms"] > 0
    assert report["outcomes"]["not_sent"] == report["audit"]["missing"] == refused


@contextmanager
def liar(server, operation, lie):
    """A proxy whose `lie(request, forward)` gives the status and body for one operation."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def forward(self, request):
            response = upstream.post(self.path, json=request)
            return response.status_code, response.json()

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            lies = self.path.endswith(operation)
            status, answer = lie(request, self.forward) if lies else self.forward(request)
            body = json.dumps(answer, indent=1).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HttpLedger(server) as client, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        upstream = client.http
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        yield {"gateway": f"http://127.0.0.1:{proxy.server_port}", "token": server.token}
        proxy.shutdown()


def claim_created(request, _forward):
    return 200, {"results": [{"outcome": "created"} for _ in request["transfers"]]}


def claim_not_sent(request, forward):
    forward(request)
    return 503, {"code": "overloaded", "not_sent": True}


def store_last_leg(request, forward):
    forward({"transfers": request["transfers"][1:]})
    return 502, {}


def change_amount(request, forward):
    request["transfers"][0]["amount"] = "5000"
    return forward(request)


def store_twice(request, forward):
    extra = request["transfers"][1]
    forward({"transfers": [{**extra, "id": str(int(extra["id"]) + 1000)}]})
    return forward(request)


@pytest.mark.parametrize(
    ("lie", "found"),
    [
        (claim_created, {"lost"}),
        (claim_not_sent, {"phantom"}),
        (store_last_leg, {"partial"}),
        (change_amount, {"altered", "unbalanced"}),
        (store_twice, {"unbalanced"}),
    ],
)
def test_the_audit_catches_a_gateway_that_lies(embedded_server, lie, found):
    with liar(embedded_server, "create_transfers", lie) as gateway:
        audit = run_load([1], **gateway, **SMALL, chain=2, calls=3, audit=True)["audit"]
    assert {name for name in VIOLATIONS if audit[name]} == found
    assert not audit["passed"]


def test_the_audit_catches_a_replay_that_is_called_created(embedded_server):
    run = {**SMALL, "calls": 3}
    run["run_id"] = run_load(**through(embedded_server), **run)["run_id"]
    with liar(embedded_server, "create_transfers", claim_created) as gateway:
        assert run_load([1], **gateway, **run, resubmit=True)["audit"]["duplicate"] == 3


@pytest.mark.parametrize(
    "results",
    [
        [{"found": False}],
        [{"found": True}],
        [{"found": True, "transfer": {"id": "1"}}],
        [],
        "nonsense",
    ],
)
def test_a_false_lookup_answer_is_wrong(embedded_server, results):
    run_load(**through(embedded_server), **SMALL, calls=1)
    with liar(embedded_server, "lookup_transfers", lambda *_: (200, {"results": results})) as way:
        report = run_load([1], **way, operation="lookup_transfers", sample=5, calls=2)
    assert (report["wrong"], report["succeeded"]) == (2, 0)


def test_it_obeys_a_grpc_server_with_tight_limits(embedded_server):
    """grpcio passes the calls on, with a small window and no header table."""
    limits = {
        "grpc.http2.hpack_table_size.decoder": 0,
        "grpc.http2.lookahead_bytes": 1000,
        "grpc.http2.bdp_probe": 0,
        "grpc.max_concurrent_streams": 2,
    }
    deadlines = []

    class Relay(grpc.GenericRpcHandler):
        def service(self, details):
            def handle(request, context):
                deadlines.append(context.time_remaining())
                call = upstream.unary_unary(details.method)
                return call(request, metadata=context.invocation_metadata())

            return grpc.unary_unary_rpc_method_handler(handle)

    address = f"127.0.0.1:{free_port()}"
    direct = [("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(embedded_server.grpc_address, direct) as upstream:
        relay = grpc.server(ThreadPoolExecutor(4), [Relay()], options=list(limits.items()))
        relay.add_insecure_port(address)
        relay.start()
        try:
            gateway = {"gateway": f"grpc://{address}", "token": embedded_server.token}
            report = run_load(
                **gateway, **SMALL, calls=6, events=1500, connections=1, timeout_ms=50000
            )
        finally:
            relay.stop(0).wait()
    assert report["outcomes"]["created"] == 9000
    assert all(0 < left < 51 for left in deadlines[-6:])


@pytest.mark.unsanitized
def test_the_go_gateway_does_the_benchmarks_work(shared_cluster, tmp_path):
    with GoGateway(tmp_path, **shared_cluster.settings) as gateway:
        loads = [
            {**through(gateway), **SMALL, "events": 200, "audit": True},
            {**through(gateway, "http"), **SMALL, "invalid_every": 2, "audit": True},
            {**through(gateway), "allow_writes": True, "accounts": 10, "sample": 10},
        ]
        for options in loads:
            assert run_load(**directly(shared_cluster), **options, calls=20)["succeeded"] == 20
        url = f"http://{gateway.http_address}/v1/ledger/create_transfers"
        assert (
            httpx.post(url, json={"transfers": []}, trust_env=False, timeout=60).status_code == 401
        )
        stranger = {**directly(shared_cluster), **through(gateway), "token": "wrong"}
        report = run_load([DEGRADED], **stranger, calls=1, sample=1)
        assert report["errors"]["codes"] == {"grpc_status_16": 1}


@pytest.mark.parametrize("protocol", ["grpcs", "https"])
def test_tls_is_verified_and_may_be_mutual(start_lastro, tmp_path, protocol):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=bench -addext"
    names = "subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), names, "-out", cert, "-keyout", key], check=True)
    server = start_lastro(TLS_CERT=cert, TLS_KEY=key, TLS_CLIENT_CA=cert)
    options = {**through(server, protocol), **SMALL, "calls": 20, "cert": cert, "key": key}
    assert run_load(**options, ca=cert, events=500, concurrency=4)["succeeded"] == 20

    by_name = options["gateway"].replace("127.0.0.1", "localhost")
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(bench, **distrusted, connections=1, connect_timeout_ms=SHORT_MS)
            for distrusted in [options, {**options, "ca": cert, "gateway": by_name}]
        ]
    for run in runs:
        assert run.result().returncode == 1
        assert "certificate verify failed" in run.result().stderr


def test_the_text_report_and_progress_go_to_their_own_streams(embedded_server):
    result = bench(**through(embedded_server), **SMALL, rate=10, duration_ms=1200)
    assert result.returncode == 0
    assert ["calls", "12"] in [line.split() for line in result.stdout.splitlines()]
    assert "successes a second" in result.stderr


def test_a_run_that_ends_inside_its_warm_up_does_not_pass_for_a_measurement(embedded_server):
    options = {**through(embedded_server), "calls": 2, "warmup_ms": 3600000}
    result = bench(**options, **SMALL)
    assert (result.returncode, "before it timed a call" in result.stderr) == (DEGRADED, True)
    both = {**options, "tb_addresses": embedded_server.native_address, "sample": 1}
    assert run_load([DEGRADED], **both, profile="compare")["hop_ms"] is None


@pytest.mark.unsanitized
def test_a_slow_set_up_and_a_slow_audit_show_progress(embedded_server):
    with Proxy(int(embedded_server.http_address.rpartition(":")[2])) as link:
        link.delay = 0.35
        slow = {"gateway": f"http://127.0.0.1:{link.port}", "token": embedded_server.token}
        result = bench(**slow, **WRITES, accounts=1000, calls=1, events=8000, audit=True)
    assert result.returncode == 0
    assert " of 1000 accounts opened\n" in result.stderr
    assert " of 8000 chains audited\n" in result.stderr


def test_a_run_id_is_reused_only_on_purpose_and_with_the_same_shape(embedded_server):
    run = {**through(embedded_server), **SMALL, "calls": 1}
    run["run_id"] = run_load(**run)["run_id"]
    for options, cause in [
        (run, "add --resubmit"),
        ({**run, "resubmit": True, "chain": 2}, "--accounts 10 --chain 1"),
        ({**run, "resubmit": True, "run_id": 5}, "run 5 is not in this ledger"),
        ({**run, "token": "wrong"}, "unauthenticated"),
    ]:
        result = bench(**options)
        assert (result.returncode, result.stdout) == (1, "")
        assert cause in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"operation": "create_transfers"}, "needs --allow-writes"),
        ({"operation": "query_accounts"}, "--operation must be"),
        ({"profile": "spike"}, "--profile must be"),
        ({"profile": "compare"}, "needs both"),
        ({"profile": "burst"}, "a burst takes --calls"),
        ({"gateway": None}, "give --gateway or TB_ADDRESSES"),
        ({"gateway": "127.0.0.1:1"}, "must be grpc://"),
        ({"token": None}, "needs LASTRO_TOKEN"),
        ({"token": "a\r\nb"}, "needs LASTRO_TOKEN"),
        ({"audit": True}, "need --operation create_transfers"),
        ({**WRITES, "events": 5, "chain": 2}, "multiple of --chain"),
        ({**WRITES, "resubmit": True}, "needs the earlier --run-id"),
        (
            {"profile": "audit", "run_id": 1, "calls": 4 * 10**9, "events": 8000},
            "at most 1073741824",
        ),
    ],
)
def test_options_that_do_not_fit_are_refused_before_any_call(options, cause):
    nowhere = {"gateway": f"grpc://127.0.0.1:{free_port()}", "token": "token"}
    result = bench(**{**nowhere, **options})
    assert result.returncode == 2
    assert cause in result.stderr
