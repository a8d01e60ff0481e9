import shutil
import signal
import socket
import ssl
import subprocess

import grpc
import httpx
import pytest

from harness.certificates import Authority
from harness.grpc_client import GrpcLedger
from harness.http_client import HttpLedger, Refused
from harness.lastro import TOKEN, run_lastro
from harness.process import wait_until
from harness.raw_http import LOOKUP, Http1, http1_request, lookup_body


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "authority")


@pytest.fixture
def start(start_lastro, authority):
    cert, key = authority.issue("server")
    return lambda **settings: start_lastro(TLS_CERT=cert, TLS_KEY=key, **settings)


def context(authority, identity=None):
    context = ssl.create_default_context(cafile=authority.cert)
    if identity:
        context.load_cert_chain(*identity)
    return context


def https(server, authority, identity=None, **options):
    url = f"https://{server.http_address}"
    return HttpLedger(server, base_url=url, verify=context(authority, identity), **options)


def grpcs(server, authority, identity=()):
    pair = [path.read_bytes() for path in reversed(identity)]
    credentials = grpc.ssl_channel_credentials(authority.cert.read_bytes(), *pair)
    return GrpcLedger(server, credentials=credentials)


def test_every_protocol_carries_large_calls_over_tls(start, authority):
    server = start()
    with (
        https(server, authority) as old,
        https(server, authority, http2=True) as new,
        grpcs(server, authority) as rpc,
    ):
        old.create_accounts([{"id": 1, "ledger": 1, "code": 1}])
        for ledger in (old, new, rpc):
            assert [each["id"] for each in ledger.lookup_accounts([1] * 3000)] == [1] * 3000
        versions = [each.http.get("/openapi.json").http_version for each in (old, new)]
        assert versions == ["HTTP/1.1", "HTTP/2"]
        for ledger in (old, new):
            assert ledger.http.post(LOOKUP, content=bytes(9 * 2**20)).status_code == 413


def test_tls_1_2_works_and_ends_with_a_notice_of_closure(start, authority):
    host, port = start().http_address.split(":")
    older = context(authority)
    older.maximum_version = ssl.TLSVersion.TLSv1_2
    plain = socket.create_connection((host, int(port)), timeout=30)
    with older.wrap_socket(plain, server_hostname=host, suppress_ragged_eofs=False) as secure:
        secure.sendall(http1_request(TOKEN, lookup_body(7), "Connection: close"))
        assert secure.makefile("rb").read().startswith(b"HTTP/1.1 200 OK")


def test_plain_text_and_stalled_handshakes_get_nothing(start, stack):
    server = start(REQUEST_TIMEOUT_MS=1500)
    with server.paused():  # Their time starts once they have sent it.
        plain, stalled = (stack.enter_context(Http1(server.http_address)) for _ in range(2))
        plain.send(http1_request(TOKEN, lookup_body(7)))
        stalled.send(b"\x16\x03\x01")
    assert b"HTTP" not in plain.rest()
    assert stalled.rest() == b""
    assert server.metric("lastro_connections_dropped_total", reason="tls_failed") == 1


def test_mutual_tls_admits_only_certificates_of_its_authority(start, authority, tmp_path):
    server = start(TLS_CLIENT_CA=authority.cert)
    friend = authority.issue("friend")
    for connect in (https, grpcs):
        with connect(server, authority, friend) as ledger:
            assert ledger.lookup_accounts([1]) == [None]
    for identity in ((), Authority(tmp_path, "other").issue("stranger")):
        with https(server, authority, identity) as ledger, pytest.raises(httpx.TransportError):
            ledger.lookup_accounts([1])
        with grpcs(server, authority, identity) as ledger, pytest.raises(Refused, match="UNAVAIL"):
            ledger.lookup_accounts([1])
    with (
        https(server, authority, friend, headers={}) as ledger,
        pytest.raises(Refused, match="unauthenticated"),
    ):
        ledger.lookup_accounts([1])


def test_sighup_swaps_the_certificate_only_for_a_matching_pair(start, authority, tmp_path):
    server = start()
    successor = Authority(tmp_path, "successor")
    cert, key = successor.issue("renewed")
    with https(server, authority, limits=httpx.Limits(keepalive_expiry=None)) as already_open:
        shutil.copy(cert, server.settings["TLS_CERT"])
        server.signal(signal.SIGHUP)
        (failure,) = wait_until(lambda: server.logged("reload_failed"), "the failed reload")
        assert "TLS_KEY" in failure["cause"]
        assert already_open.lookup_accounts([1]) == [None]

        shutil.copy(key, server.settings["TLS_KEY"])
        server.signal(signal.SIGHUP)
        wait_until(lambda: "tls" in [x["what"] for x in server.logged("reloaded")], "the reload")
        with https(server, successor) as fresh:
            assert fresh.lookup_accounts([1]) == already_open.lookup_accounts([1]) == [None]


def test_unusable_files_stop_the_start_and_name_the_cause(authority, tmp_path):
    cert, key = authority.issue("server")
    locked = tmp_path / "locked.key"
    command = ["openssl", "pkey", "-in", key, "-aes128", "-passout", "pass:x", "-out", locked]
    subprocess.run(command, check=True)
    for settings, cause in [
        ({"TLS_CERT": tmp_path / "absent"}, "No such file"),
        ({"TLS_CERT": key}, "PEM certificate from TLS_CERT"),
        ({"TLS_KEY": authority.key}, "mismatch"),
        ({"TLS_KEY": locked}, "passphrase"),
        ({"TLS_KEY": None}, "needs both"),
        ({"TLS_CLIENT_CA": key}, "TLS_CLIENT_CA"),
        ({"TLS_CLIENT_CA": cert, "TLS_CERT": None, "TLS_KEY": None}, "needs both"),
    ]:
        given = {"TLS_CERT": cert, "TLS_KEY": key, **settings}
        result = run_lastro("gateway", "--data", tmp_path / "data", **given)
        assert result.returncode != 0
        assert cause in result.stderr
