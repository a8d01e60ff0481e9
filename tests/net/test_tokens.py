import signal

import httpx
import pytest

from harness.grpc_client import GrpcLedger
from harness.http_client import HttpLedger, Refused
from harness.lastro import TOKEN, run_lastro
from harness.process import wait_until
from harness.raw_http import LOOKUP
from harness.records import account

FILE = """\
[reports]
token = read-secret
scope = read

[payments]
token = write-secret
scope = write
"""
NO_LISTENERS = {"GRPC_ADDR": "off", "HTTP_ADDR": "off", "METRICS_ADDR": "off"}


def rights(server, token):
    """What a read and a write each end in, which must be the same over both protocols."""

    def attempt(call, items):
        try:
            call(items)
        except Refused as refused:
            assert refused.not_sent
            assert token not in refused.detail
            return refused.code
        return "ok"

    headers = {"Authorization": f"Bearer {token}"}
    with HttpLedger(server, headers=headers) as http, GrpcLedger(server, token) as rpc:
        (both,) = {
            (attempt(each.lookup_accounts, [1]), attempt(each.create_accounts, [account()]))
            for each in (http, rpc)
        }
    return both


ALL = ("ok", "ok")
NONE = ("unauthenticated", "unauthenticated")


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "tokens.ini"
    path.write_text(FILE)
    return path


def test_each_token_has_its_scope_and_near_misses_have_none(start_lastro, file):
    server = start_lastro(LASTRO_TOKENS_FILE=file)
    assert rights(server, "read-secret") == ("ok", "permission_denied")
    assert rights(server, "write-secret") == rights(server, TOKEN) == ALL
    for wrong in (TOKEN[:-1], TOKEN + "x", TOKEN.upper(), "payments"):
        assert rights(server, wrong) == NONE


@pytest.mark.parametrize("authorization", [None, TOKEN, f"Basic {TOKEN}", "Bearer"])
def test_a_call_without_a_bearer_token_is_challenged(embedded_server, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    response = httpx.post(
        embedded_server.url + LOOKUP, headers=headers, trust_env=False, timeout=60
    )
    assert response.status_code == 401
    assert response.headers["WWW-Authenticate"].startswith("Bearer ")


def test_sighup_swaps_the_tokens_unless_the_file_is_bad(start_lastro, file):
    server = start_lastro(LASTRO_TOKENS_FILE=file, LASTRO_TOKEN=None)
    with GrpcLedger(server, "write-secret") as already_open:
        assert already_open.lookup_accounts([1]) == [None]
        file.write_text(FILE.replace("write-secret", "next-secret"))
        server.signal(signal.SIGHUP)
        wait_until(lambda: server.logged("reloaded"), "the reload")
        with pytest.raises(Refused, match="unauthenticated"):
            already_open.lookup_accounts([1])

    file.write_text(FILE + "stray-secret\n")
    server.signal(signal.SIGHUP)
    (failure,) = wait_until(lambda: server.logged("reload_failed"), "the failed reload")
    assert "line 8" in failure["cause"]
    assert (rights(server, "next-secret"), rights(server, "write-secret")) == (ALL, NONE)
    assert "-secret" not in server.log
    assert not (server.data / "token").exists()


def test_a_generated_token_is_private_and_outlives_a_restart(start_lastro):
    server = start_lastro(LASTRO_TOKEN=None)
    path = server.data / "token"
    token = path.read_text().strip()
    assert (len(token), path.stat().st_mode & 0o777) == (64, 0o600)
    assert sorted(server.data.glob("token*")) == [path, server.data / "token-name"]
    server.stop()
    server.start()
    assert (rights(server, token), rights(server, TOKEN)) == (ALL, NONE)
    assert token not in server.log


def test_an_emptied_token_file_never_means_no_token(tmp_path):
    (tmp_path / "token").write_text("\n")
    result = run_lastro("gateway", "--data", tmp_path, **NO_LISTENERS)
    assert result.returncode != 0
    assert f"{tmp_path}/token: a token must have" in result.stderr
