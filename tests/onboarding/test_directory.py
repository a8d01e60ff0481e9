"""The global directory: regions mirror their wallets to it by signed calls."""

import base64
import json
import os
import uuid
from datetime import UTC, datetime, timedelta

import httpx
import psycopg
import pytest
from standardwebhooks import Webhook

from harness.directory import REGION_SETTINGS, join
from harness.lastro import Lastro
from harness.money import CPF, ISPB, Bank, accepted, refusal
from harness.process import wait_until


def start(folder, postgres, **settings):
    url = postgres.create_database().url
    patient = {"MONEY_DEADLINE_MS": 30_000, "WEBHOOK_RETRY_MS": 50}
    return Lastro(folder, "serve", LASTRO_ISPB=ISPB, DATABASE_URL=url, **patient, **settings)


@pytest.fixture(scope="module")
def directory(tmp_path_factory, shared_postgres):
    with (
        start(tmp_path_factory.mktemp("global"), shared_postgres) as server,
        Bank(server) as client,
    ):
        yield client


def register(directory):
    name, secret = uuid.uuid4().hex, f"whsec_{base64.b64encode(os.urandom(32)).decode()}"
    body = {"secret": secret, "reason": "a test"}
    accepted(directory.http.put(f"/v1/directory/regions/{name}", json=body))
    return name, secret


def call(directory, name, secret, event, age_s=0, sent=None):
    at, body = datetime.now(UTC) - timedelta(seconds=age_s), json.dumps(event)
    headers = {"webhook-id": "1", "webhook-timestamp": str(int(at.timestamp()))}
    headers["webhook-signature"] = "v1,other " + Webhook(secret).sign("1", at, body)
    url = f"{directory.server.url}/v1/directory/regions/{name}/events"
    return httpx.post(url, content=sent or body, headers=headers, trust_env=False, timeout=60)


def wallet_event(**fields):
    holder = {"name": "Titular de Teste", "tax_id": "12ABC34501DE35"}
    return {
        "event": "wallet.opened",
        "id": str(uuid.uuid4()),
        "version": 1,
        "holder": holder,
    } | fields


def listed(directory, **filters):
    return directory.get("/v1/wallet/wallets", **filters)["wallets"]


def test_only_the_latest_version_stands_whatever_the_order(directory):
    name, secret = register(directory)
    first = wallet_event(state="active")
    second = first | {"version": 2, "state": "blocked"}
    events = [second, first, second, {"event": "pix.settled"}]
    outcomes = [accepted(call(directory, name, secret, each))["outcome"] for each in events]
    assert outcomes == ["applied", "stale", "applied", "ignored"]
    assert [wallet["state"] for wallet in listed(directory, region=name)] == ["blocked"]


def test_a_bad_signature_is_refused_and_no_region_speaks_for_another(directory):
    (north, north_secret), (south, south_secret) = register(directory), register(directory)
    event = wallet_event(region=south)
    for answer in (
        call(directory, north, south_secret, event),
        call(directory, "nowhere", north_secret, event),
        call(directory, north, north_secret, event, age_s=600),
        call(directory, north, north_secret, event, sent=json.dumps(event | {"version": 9})),
        directory.http.post(f"/v1/directory/regions/{north}/events", json=event),
    ):
        assert refusal(answer) == (401, "bad_signature")
    accepted(call(directory, north, north_secret, event))
    taken = call(directory, south, south_secret, event | {"version": 2})
    assert refusal(taken) == (403, "wallet_of_another_region")
    assert [(w["region"], w["version"]) for w in listed(directory, region=north)] == [(north, 1)]
    assert listed(directory, region=south) == []


def test_a_wallet_whose_region_is_deleted_in_the_middle_of_a_call_is_only_refused(directory):
    (north, north_secret), (south, south_secret) = register(directory), register(directory)
    event = wallet_event()
    accepted(call(directory, north, north_secret, event))
    with psycopg.connect(directory.server.settings["DATABASE_URL"], autocommit=True) as database:
        database.execute(f"""
            CREATE FUNCTION lastro.vanish() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN DELETE FROM lastro.regions WHERE name = '{north}'; RETURN NULL; END $$;
            CREATE TRIGGER vanish AFTER INSERT ON lastro.directory_wallets
            EXECUTE FUNCTION lastro.vanish()""")
        first = call(directory, south, south_secret, event)
        database.execute("DROP FUNCTION lastro.vanish CASCADE")
    assert refusal(first) == (403, "wallet_of_another_region")
    assert accepted(call(directory, south, south_secret, event))["outcome"] == "applied"


def test_regions_catch_up_after_an_outage_and_rebuild_by_replay(
    directory, shared_postgres, tmp_path, stack
):
    regions = {}
    for name in ("north", "south"):
        server = stack.enter_context(start(tmp_path / name, shared_postgres, **REGION_SETTINGS))
        regions[name] = stack.enter_context(Bank(server))
    secrets = {name: join(region, directory, name) for name, region in regions.items()}
    directory.server.kill()
    wallets = {region.open_wallet()["id"]: name for name, region in [*regions.items()] * 2}
    blocked = next(iter(wallets))
    accepted(regions["north"].http.post(f"/v1/wallets/{blocked}/block", json={"reason": "a test"}))
    directory.server.start()

    def is_whole():
        found = listed(directory, tax_id="390.533.447-05")
        states = [each["state"] for each in found if each["id"] == blocked]
        return {each["id"]: each["region"] for each in found} == wallets and states == ["blocked"]

    wait_until(is_whole, "the directory to catch up")
    page = directory.get("/v1/wallet/wallets", tax_id=CPF, limit=3)
    rest = directory.get("/v1/wallet/wallets", tax_id=CPF, after=page["next"])
    assert [w["id"] for w in page["wallets"] + rest["wallets"]] == sorted(wallets)
    assert rest["next"] is None

    path, reason = "/v1/directory/regions/north", {"reason": "to rebuild it"}
    accepted(directory.http.request("DELETE", path, json=reason))
    assert {each["region"] for each in listed(directory, tax_id=CPF)} == {"south"}
    accepted(directory.http.put(path, json={"secret": secrets["north"], **reason}))
    announced = accepted(regions["north"].http.post("/v1/directory/announcements"))
    assert announced == {"announced": 2, "next": None}
    wait_until(is_whole, "the directory to be rebuilt")
