"""From the event log to endpoints of our own, on loopback."""

import base64
import json
import re
from collections import defaultdict

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness.certificates import Authority
from harness.http_client import HttpLedger
from harness.lastro import Lastro
from harness.postgres import append_many
from harness.process import wait_until
from harness.receiver import DROP, ENDLESS, HANG, Receiver

NEVER_MS = 300_000


class Hooks:
    """A server's /v1/webhooks."""

    def __init__(self, server, http):
        self.server, self.http = server, http

    def call(self, method, path="", status=200, params=None, **body):
        path = f"/v1/webhooks{path}"
        response = self.http.request(method, path, params=params, json=body or None)
        assert response.status_code == status, response.text
        return response.json()

    def create(self, url, event_types=("order.*",), **fields):
        return self.call("POST", status=201, url=url, event_types=event_types, **fields)

    def show(self, hook):
        return self.call("GET", f"/{hook['id']}")

    def log(self, hook, count, **params):
        """The delivery log, oldest first, once it has `count` attempts."""

        def read():
            found = self.call("GET", f"/{hook['id']}/deliveries", params=params)["deliveries"]
            return len(found) >= count and found[::-1]

        return wait_until(read, "the delivery log")


@pytest.fixture
def start(start_serve, stack):
    def start(**settings):
        defaults = {"WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1", "WEBHOOK_RETRY_MS": 20}
        defaults["EVENTS_LEASE_MS"] = NEVER_MS  # A renewal that comes late repeats deliveries.
        server = start_serve(**{**defaults, **settings})
        return Hooks(server, stack.enter_context(HttpLedger(server)).http)

    return start


@pytest.fixture
def listen(stack):
    return lambda *arguments, **options: stack.enter_context(Receiver(*arguments, **options))


def by_key(requests):
    keys = defaultdict(list)
    for request in requests:
        keys[request.key].append(request.value)
    return keys


def wait_until_settled(database, hook):
    sql = """SELECT position = (SELECT max(position) FROM lastro.events) AND needed_from IS NULL
                AND waiting = 0 AND NOT EXISTS (SELECT FROM lastro.outbox)
             FROM lastro.sinks JOIN lastro.webhooks ON sink = name WHERE name = %s"""
    wait_until(lambda: database.value(sql, hook["sink"]), "the endpoint to catch up", timeout=60)


@pytest.mark.threaded
def test_the_official_library_verifies_the_exact_payload(start, listen, database):
    hooks, receiver = start(EVENTS_POLL_MS=NEVER_MS), listen()
    hook = hooks.create(receiver.url)
    payload = '{"z": 1.10,  "a":"São \\u00e9", "z": 18446744073709551617}\n'
    id = database.append("order.placed", "ação: 7", payload)
    [request] = receiver.wait(1)
    assert (request.body, request.id, request.key) == (
        payload.encode(),
        id,
        "a%C3%A7%C3%A3o%3A%207",
    )
    assert request.headers["lastro-type"] == "order.placed"
    assert Webhook(hook["secret"]).verify(request.body, request.headers) == json.loads(payload)
    with pytest.raises(WebhookVerificationError):
        Webhook(hook["secret"]).verify(request.body + b" ", request.headers)
    [attempt] = hooks.log(hook, 1)
    assert (attempt["event_id"], attempt["status"], attempt["outcome"]) == (id, 200, "delivered")
    assert hooks.server.metric("lastro_webhook_attempts_total", outcome="delivered") == 1


def test_both_secrets_sign_during_the_grace_period(start, listen, database):
    hooks, receiver = start(), listen()
    hook = hooks.create(receiver.url)
    secrets = [hook["secret"]]

    def signers_with_the_newest():
        count = len(receiver.requests)
        database.append()
        request = receiver.wait(count + 1)[-1]
        valid = []
        for secret in secrets:
            try:
                valid.append(Webhook(secret).verify(request.body, request.headers) == {})
            except WebhookVerificationError:
                valid.append(False)
        return valid[-1] and valid

    def rotate(**body):
        secrets.append(hooks.call("POST", f"/{hook['id']}/rotate-secret", **body)["secret"])
        return wait_until(signers_with_the_newest, "the sender to learn of the new secret")

    assert rotate() == [True, True]
    assert rotate(grace_s=0) == [False, False, True]
    shown = json.dumps([hooks.show(hook), hooks.call("GET")]) + hooks.server.log
    assert not any(secret[6:] in shown for secret in secrets)


def test_a_subscription_is_filtered_paused_changed_and_deleted(start, listen, database):
    hooks, receiver = start(), listen()
    hook = hooks.create(f"{receiver.url}a", ["order.*", "user.created"], description="'; São")
    path = f"/{hook['id']}"
    assert hooks.call("GET")["webhooks"] == [{k: v for k, v in hook.items() if k != "secret"}]
    types = ["order", "orders.placed", "user.created.x", "order.item.added", "user.created"]
    ids = [database.append(type) for type in types]
    assert [request.id for request in receiver.wait(2)] == ids[3:]
    wait_until_settled(database, hook)

    def disable():
        assert hooks.call("PATCH", path, enabled=False)["state"] == "disabled"
        wait_until(lambda: receiver.closed == receiver.connections, "the sender to learn of it")

    disable()
    id = database.append("any")
    backlog = {"name": "lastro_events_backlog", "stage": hook["sink"]}
    wait_until(lambda: f'{hook["sink"]}"}} 1\n' in hooks.server.probe("/metrics")[1], "a backlog")
    assert len(receiver.requests) == 2
    changed = hooks.call("PATCH", path, enabled=True, url=f"{receiver.url}b", event_types=["*"])
    assert changed["description"] == "'; São"
    assert [(request.path, request.id) for request in receiver.wait(3)[2:]] == [("/b", id)]

    hooks.log(hook, 3)
    page = hooks.call("GET", f"{path}/deliveries", params={"limit": 2})
    assert [attempt["event_id"] for attempt in hooks.log(hook, 1, before=page["next"])] == [ids[3]]
    assert len(hooks.log(hook, 1, event_id=id)) == 1

    disable()
    append_many(database, 2, "'key'")
    wait_until(lambda: hooks.server.metric(**backlog) == 2, "a backlog")
    hooks.call("DELETE", path)
    for method in ("GET", "PATCH", "DELETE"):
        assert hooks.call(method, path, 404)["code"] == "webhook_not_found"
    wait_until(lambda: not database.query("TABLE lastro.webhooks"), "its rows to go")
    assert not database.query("TABLE lastro.webhook_attempts")
    wait_until(lambda: hooks.server.metric(**backlog) == 0, "its backlog to go")


def test_bad_requests_are_refused_by_name(start, listen):
    hooks = start()
    good = {"url": listen().url, "event_types": ["*"], "enabled": False}
    for change, status, word in [
        ({"url": 7}, 400, "Expected string"),
        ({"secret": "x"}, 400, "secret"),
        ({"description": "x" * 1025}, 400, "description"),
        ({"event_types": []}, 400, "event_types"),
        *(({"event_types": [t]}, 400, "[0]") for t in ("", "a.", "a*", "*.a", "a b", None)),
        ({"url": "hooks"}, 422, "https://"),
        ({"url": good["url"].replace("127.0.0.1", "%ff.localhost")}, 422, "UTF-8"),
        ({"url": good["url"] + "x" * 2048}, 422, "2048"),
    ]:
        assert word in hooks.call("POST", status=status, **{**good, **change})["detail"]
    assert hooks.call("GET") == {"webhooks": []}
    path = "/" + hooks.create(**good)["id"]
    hooks.call("POST", f"{path}/rotate-secret", 400, grace_s=-1)
    hooks.call("GET", f"{path}/deliveries", 400, params={"event_id": "7"})
    hooks.call("GET", "/x/deliveries", 404)
    assert hooks.http.get("/v1/webhooks", headers={"Authorization": ""}).status_code == 401


@pytest.mark.parametrize("name", ["WEBHOOK_ALLOWED_NETWORKS", "WEBHOOK_CA"])
def test_a_bad_setting_stops_the_start(tmp_path, database, name):
    settings = {"LASTRO_ISPB": "12345678", "DATABASE_URL": database.url, name: "nothing"}
    assert name in Lastro(tmp_path, "serve", **settings).refusal(1 if name == "WEBHOOK_CA" else 2)


def test_loopback_is_refused_unless_allowed(start, listen, database):
    hooks, receiver = start(WEBHOOK_ALLOWED_NETWORKS=None), listen()
    url = receiver.url.replace("http:", "https:")
    assert hooks.call("POST", status=422, url=url, event_types=["*"])["code"] == "url_refused"
    hook = hooks.create(url.replace("127.0.0.1", "localhost"))
    database.append()
    assert "WEBHOOK_ALLOWED_NETWORKS" in hooks.log(hook, 2)[0]["error"]
    assert receiver.connections == 0


def test_redirects_and_proxies_are_ignored_and_credentials_kept(start, listen, database):
    elsewhere = listen()
    receiver = listen(lambda _: (307, {"Location": elsewhere.url}))
    hooks = start(http_proxy=elsewhere.url, ALL_PROXY=elsewhere.url)
    hook = hooks.create(receiver.url.replace("//", "//ana:hunter2@") + "?token=t0ken")
    database.append()
    assert hooks.log(hook, 2, outcome="failed")[0]["status"] == 307
    assert elsewhere.connections == 0
    assert base64.b64decode(receiver.requests[0].headers["authorization"][6:]) == b"ana:hunter2"
    assert hook["url"] == f"{receiver.url}?token=t0ken"
    assert hooks.server.logged("webhook_failed")
    assert not re.search("hunter2|t0ken", hooks.server.log)


def test_https_needs_a_trusted_certificate_for_the_host(start, listen, database, tmp_path):
    ours, other = Authority(tmp_path, "ours"), Authority(tmp_path, "other")
    good, bad = listen(certificate=ours.issue("good")), listen(certificate=other.issue("bad"))
    hooks = start(WEBHOOK_CA=ours.cert, WEBHOOK_RETRY_MS=NEVER_MS)
    urls = [good.url, bad.url, good.url.replace("127.0.0.1", "localhost")]
    created = [hooks.create(url) for url in urls]
    database.append()
    errors = [hooks.log(hook, 1)[0]["error"] for hook in created]
    assert errors[0] is None
    assert all("certificate" in error for error in errors[1:])
    assert (len(good.requests), len(bad.requests)) == (1, 0)


@pytest.mark.threaded
def test_each_key_keeps_its_order_through_failures(start, listen, database):
    failed, accepted = set(), []

    def answer(request):
        if request.value % 23 == 0 and request.id not in failed:
            failed.add(request.id)
            return 500
        accepted.append(request)
        return 200

    hooks, receiver = start(WEBHOOK_WINDOW=8), listen(answer)
    hook = hooks.create(receiver.url)
    append_many(database, 1500, "mod(n, 20)::text")
    wait_until_settled(database, hook)
    assert by_key(accepted) == {str(k % 20): list(range(k, 1501, 20)) for k in range(1, 21)}
    assert receiver.connections <= 8
    assert not database.query("TABLE lastro.webhook_keys")


@pytest.mark.parametrize("trouble", [500, HANG])
def test_a_stuck_key_with_a_long_backlog_delays_no_other(start, listen, database, trouble):
    hooks = start(WEBHOOK_RETRY_MS=NEVER_MS, WEBHOOK_TIMEOUT_MS=NEVER_MS)
    receiver = listen(lambda request: trouble if request.key == "stuck" else 200)
    hook = hooks.create(receiver.url)
    append_many(database, 10_000, "'stuck'")
    append_many(database, 600, "mod(n, 300)::text")
    keys = by_key(receiver.wait(601))
    assert keys == {"stuck": [1], **{str(k % 300): [k, k + 300] for k in range(1, 301)}}
    wait_until(lambda: hooks.show(hook)["waiting"] == 10_000, "the backlog to leave memory")


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_a_backlog(start, listen, database):
    hooks, receiver = start(WEBHOOK_TIMEOUT_MS=NEVER_MS), listen(lambda _: HANG)
    hook = hooks.create(receiver.url)
    before_kib = hooks.server.status("VmHWM")
    database.query(
        "SELECT count(lastro.append_event('order.placed', 'key', to_json(repeat('x', 200000))))"
        " FROM generate_series(1, 400)"
    )
    wait_until(lambda: hooks.show(hook)["waiting"] == 400, "the backlog to be set aside")
    assert hooks.server.status("VmHWM") - before_kib < 40_000


def test_a_hanging_or_endless_endpoint_delays_no_other(start, listen, database):
    hooks = start(WEBHOOK_TIMEOUT_MS=NEVER_MS, WEBHOOK_WINDOW=4)
    hanging, endless, healthy = listen(lambda _: HANG), listen(lambda _: ENDLESS), listen()
    hooks.create(hanging.url)
    created = [hooks.create(url) for url in (endless.url, *(f"{healthy.url}{n}" for n in range(9)))]
    append_many(database, 20, "n::text")
    for hook in created:
        wait_until_settled(database, hook)
    assert len({(request.path, request.id) for request in healthy.requests}) == 180
    assert [len(each.requests) for each in (healthy, endless)] == [180, 20]
    assert len(hanging.wait(4)) == 4


def test_an_attempt_that_gets_no_answer_times_out(start, listen, database):
    hooks = start(WEBHOOK_TIMEOUT_MS=100)
    hook = hooks.create(listen(lambda _: HANG).url)
    database.append()
    attempts = [(each["attempt"], each["status"], each["error"]) for each in hooks.log(hook, 2)]
    assert attempts[:2] == [(n, None, "Timeout was reached") for n in (1, 2)]


@pytest.mark.parametrize("encrypted", [False, True])
def test_connections_are_kept_replaced_and_closed(start, listen, database, tmp_path, encrypted):
    authority = Authority(tmp_path, "ours")
    answers = iter([200, 200, DROP, (200, {"Connection": "close"}), DROP, 200])
    receiver = listen(lambda _: next(answers), encrypted and authority.issue("receiver"))
    hooks = start(WEBHOOK_CA=authority.cert)
    hook = hooks.create(receiver.url)
    payload = json.dumps("x" * 260_000)
    for _ in range(4):
        database.append(payload=payload)
    # A kept-alive connection that is lost costs no attempt. A new one does.
    assert [attempt["status"] for attempt in hooks.log(hook, 5)] == [200, 200, 200, None, 200]
    assert [request.body for request in receiver.requests] == [payload.encode()] * 6
    assert receiver.connections == 4
    hooks.call("DELETE", f"/{hook['id']}")
    wait_until(lambda: receiver.closed == 4, "the connections to close")


def test_retry_after_and_the_attempt_count_survive_a_crash(start, listen, database):
    answers = iter([(503, {"Retry-After": 3600}), 200, 200])
    hooks, receiver = start(), listen(lambda _: next(answers))
    hook = hooks.create(receiver.url)
    id = database.append()
    hooks.log(hook, 1)
    hooks.server.kill()
    database.wait_until_unused()
    database.query("UPDATE lastro.leases SET expires_at = now()")
    hooks = start()
    other = database.append(key="other")
    hooks.log(hook, 2)
    assert [request.id for request in receiver.requests] == [id, other]

    left_s = database.value("SELECT extract(epoch FROM due_at - now()) FROM lastro.webhook_keys")
    assert 3400 < left_s <= 3600
    database.query("UPDATE lastro.webhook_keys SET due_at = now()")
    assert [attempt["attempt"] for attempt in hooks.log(hook, 2, event_id=id)] == [1, 2]


def test_429_pauses_the_whole_endpoint(start, listen, database):
    answers = iter([(429, {"Retry-After": 1}), 200, 200])
    hooks, receiver = start(WEBHOOK_WINDOW=1), listen(lambda _: next(answers))
    hooks.create(receiver.url)
    append_many(database, 2, "n::text")
    first, second, _ = receiver.wait(3)
    assert second.time - first.time >= 1


def test_410_disables_the_endpoint_and_nothing_is_lost_or_pruned(start, listen, database):
    hooks = start(EVENTS_RETENTION_S=0, WEBHOOK_LOG_RETENTION_S=0)
    receiver, watcher = listen(lambda _: 410), listen()
    hook = hooks.create(receiver.url)
    hooks.create(watcher.url, ["webhook.disabled"])
    database.append("other")
    ids = [database.append()]
    assert watcher.wait(1)[0].value["id"] == hook["id"]
    assert hooks.show(hook)["state"] == "gone"
    ids.append(database.append())
    oldest = "SELECT min(position) FROM lastro.events"
    wait_until(lambda: database.value(oldest) == 2, "pruning to reach what is undelivered")
    receiver.answer = lambda _: 200
    hooks.call("PATCH", f"/{hook['id']}", enabled=True)
    assert [request.id for request in receiver.wait(3)] == [ids[0], *ids]
    wait_until(lambda: database.value(oldest) is None, "the events to be pruned")
    wait_until(lambda: not database.query("TABLE lastro.webhook_attempts"), "the log to be pruned")


def test_an_exhausted_delivery_becomes_a_dead_letter_that_can_be_replayed(start, listen, database):
    hooks = start(WEBHOOK_ATTEMPTS=3, EVENTS_RETENTION_S=0)
    receiver, watcher = listen(lambda request: 500 if request.value == 1 else 200), listen()
    hook = hooks.create(receiver.url)
    hooks.create(watcher.url, ["dead_letter.created"])
    append_many(database, 2, "'key'")
    assert [request.value for request in receiver.wait(4)] == [1, 1, 1, 2]
    letter, id = watcher.wait(1)[0].value, receiver.requests[0].id
    assert (letter["target"], letter["event_id"], letter["attempts"]) == (hook["id"], id, 3)
    wait_until(lambda: not database.query("TABLE lastro.events"), "the events to be pruned")

    receiver.answer = lambda _: 200
    hooks.http.post(f"/v1/dead-letters/{letter['id']}/replay").raise_for_status()
    again = receiver.wait(5)[4]
    assert (again.id, Webhook(hook["secret"]).verify(again.body, again.headers)) == (id, 1)
    wait_until(lambda: hooks.show(hook)["waiting"] == 0, "the replay to be recorded")


def test_the_dead_letters_of_a_key_are_replayed_in_its_order(start, listen, database):
    hooks, receiver = start(WEBHOOK_ATTEMPTS=1), listen(lambda _: 500)
    hook = hooks.create(receiver.url)
    append_many(database, 20, "'key'")
    wait_until_settled(database, hook)
    receiver.answer = lambda _: 200
    for letter in hooks.http.get("/v1/dead-letters").json()["dead_letters"]:
        hooks.http.post(f"/v1/dead-letters/{letter['id']}/replay").raise_for_status()
    assert [request.value for request in receiver.wait(40)[20:]] == list(range(1, 21))


def test_a_sender_that_has_yet_to_see_a_deletion_gets_no_pruned_event(start, listen, database):
    hooks = start(WEBHOOK_RETRY_MS=NEVER_MS)
    hook = hooks.create(listen(lambda _: 500).url)
    database.append()
    wait_until(lambda: hooks.show(hook)["waiting"] == 1, "the retry to be stored")
    hooks.server.stop()
    database.query("UPDATE lastro.webhook_keys SET due_at = now()")
    due = "SELECT count(*) FROM lastro.webhook_due(1, true, '{}', 1, 1, 1)"
    assert database.value(due) == 1
    database.query("UPDATE lastro.webhooks SET state = 'deleted'")
    database.query("DELETE FROM lastro.events")
    assert database.value(due) == 0


def test_a_replay_from_a_position_reaches_one_endpoint(start, listen, database):
    hooks, receiver, other = start(), listen(), listen()
    hook, _ = hooks.create(receiver.url), hooks.create(other.url)
    append_many(database, 5, "'key'")
    wait_until_settled(database, hook)
    replay = {"sink": hook["sink"], "from_position": 4}
    hooks.http.post("/v1/events/replay", json=replay).raise_for_status()
    ids = [request.id for request in receiver.wait(7)]
    assert ids[5:] == ids[3:5]
    assert len(other.wait(5)) == 5


@pytest.mark.threaded
@pytest.mark.parametrize("end", ["stop", "kill"])
def test_another_instance_takes_over_in_order(start, listen, database, end):
    lease_ms = 1000 if end == "kill" else 5000
    first, receiver = start(EVENTS_LEASE_MS=lease_ms), listen()
    hook = first.create(receiver.url)
    wait_until(lambda: first.server.logged("lease_taken"), "the lease")
    start(EVENTS_LEASE_MS=lease_ms)
    append_many(database, 1500, "mod(n, 3)::text")
    receiver.wait(200)
    getattr(first.server, end)()
    wait_until_settled(database, hook)
    arrivals = {key: list(dict.fromkeys(seen)) for key, seen in by_key(receiver.requests).items()}
    assert arrivals == {str(k % 3): list(range(k, 1501, 3)) for k in range(1, 4)}
