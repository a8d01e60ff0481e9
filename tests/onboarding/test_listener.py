"""The public listener itself: what it reaches, whom it believes, and browsers."""

import ssl

import httpx
import pytest

from harness.certificates import Authority
from harness.lastro import Lastro
from harness.openapi import DOCUMENT
from harness.public import new_address, public_settings

ORIGIN = "https://app.example.com"


def test_each_listener_has_none_of_the_others_routes(public_server, operator):
    address = public_server.settings["PUBLIC_ADDR"]
    with httpx.Client(
        base_url=f"http://{address}", headers=operator.headers, trust_env=False, timeout=60
    ) as public:
        for path, methods in {**DOCUMENT["paths"], "/metrics": {"get": {}}}.items():
            other = operator if path.startswith("/v1/public/") else public
            for method in methods.keys() & {"get", "post", "put", "patch", "delete"}:
                assert other.request(method, path).json()["code"] == "unknown_route"


def test_a_session_is_no_operators_token(ana, operator):
    assert operator.get("/v1/users", headers=ana.http.headers).status_code == 401


@pytest.mark.parametrize("http2", [False, True])
def test_a_listed_origin_may_call_and_read_even_errors(arrive, http2):
    http = arrive(http1=not http2, http2=http2).http
    asked = {"Origin": ORIGIN, "Access-Control-Request-Method": "POST"}
    preflight = http.options("/logout", headers=asked)
    assert preflight.status_code == 200
    assert "POST" in preflight.headers["Access-Control-Allow-Methods"]
    assert {"Authorization", "Content-Type", "Idempotency-Key"} <= set(
        preflight.headers["Access-Control-Allow-Headers"].split(", ")
    )
    answers = [http.post("/devices", headers={"Origin": ORIGIN}) for _ in range(8)]
    answers += [http.get(path, headers={"Origin": ORIGIN}) for path in ("/me", "/login", "/none")]
    for answer in (preflight, *answers):
        assert answer.headers["Access-Control-Allow-Origin"] == ORIGIN
        assert answer.headers["Cache-Control"] == "no-store"
        assert "Retry-After" in answer.headers["Access-Control-Expose-Headers"]


@pytest.mark.parametrize("origin", [f"{ORIGIN}.example.net", "http://app.example.com", "null"])
def test_any_other_origin_may_not(arrive, origin):
    http = arrive().http
    preflight = http.options("/login", headers={"Origin": origin})
    assert preflight.status_code == 403 and "PUBLIC_CORS_ORIGINS" in preflight.json()["detail"]
    for answer in (preflight, http.get("/me", headers={"Origin": origin})):
        assert "Access-Control-Allow-Origin" not in answer.headers


def remaining(http, *forwarded):
    answer = http.post("/devices", headers=[("X-Forwarded-For", each) for each in forwarded])
    return int(answer.headers["RateLimit"].split(";")[1].removeprefix("r="))


def test_only_the_hop_that_a_proxy_added_counts(arrive):
    http, real = arrive().http, new_address()
    assert remaining(http, real) == 4
    left = [
        remaining(http, new_address(), f"{new_address()}, {real}", "127.0.0.1") for _ in range(3)
    ]
    assert left[-1] < 4
    assert remaining(http, f"{real}, {new_address()}") == 4


def test_without_proxies_forwarded_addresses_are_ignored(start_serve, arrive):
    http = arrive(start_serve(**public_settings(PUBLIC_PROXIES=None))).http
    assert [remaining(http, new_address()) for _ in range(4)][-1] < 4


def test_a_large_body_is_refused_unread(arrive, ana):
    assert ana.http.post("/payments", json={"x": [{}] * 2000}).json()["code"] == "body_too_large"
    assert arrive().sign_up(name="x" * 5000).json()["code"] == "body_too_large"


def test_the_public_needs_no_client_certificate(start_serve, arrive, tmp_path):
    authority = Authority(tmp_path, "authority")
    cert, key = authority.issue("server")
    server = start_serve(
        **public_settings(TLS_CERT=cert, TLS_KEY=key, TLS_CLIENT_CA=authority.cert)
    )
    person = arrive(
        server,
        base_url=f"https://{server.settings['PUBLIC_ADDR']}/v1/public",
        verify=ssl.create_default_context(cafile=authority.cert),
    )
    assert person.http.post("/devices").status_code == 201


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PUBLIC_CORS_ORIGINS", "https://app.example.com/"),
        ("PUBLIC_PROXIES", "proxy.example.com"),
        ("PUBLIC_TLS_CERT", "alone.pem"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, name, value):
    settings = public_settings(LASTRO_ISPB="12345678", **{name: value})
    assert name in Lastro(tmp_path, command="serve", **settings).refusal(2)
