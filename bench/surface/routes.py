"""One call that succeeds for each route. A case prepares what its call needs, afresh each time."""

import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from urllib.parse import quote, urlencode

from standardwebhooks import Webhook

from bench.surface.stage import (
    LATER,
    MONDAY,
    NOBODY,
    OPERATOR_TOKEN,
    PATIENCE_S,
    SECRET,
    SUNDAY,
    TUESDAY,
    WEDNESDAY,
    Stage,
)
from harness.keys import KEY, answer, look_up
from harness.money import CPF, ISPB, STRANGER, accepted, new_end_to_end_id, pix_credit
from harness.process import wait_until
from harness.public import PASSWORD, Person, create_event, in_seconds, new_address, new_email
from harness.rail import echo
from harness.records import account, open_accounts, transfer
from harness.rules import give_back, pix_return, receive
from harness.wallets import act, place

WHY = {"reason": "a rehearsal"}
AS_OPERATOR = {"Authorization": f"Bearer {OPERATOR_TOKEN}"}
ONE_REAL = {"amount": "1.00"}
HOLDER = {"name": "Titular de Teste", "tax_id": CPF}
ABSENT_CPF = "52998224725"
HOLIDAY = "2027-08-02"
serials = count(1)


@dataclass
class Call:
    subject: object = None  # What goes in the path's one parameter.
    body: dict | None = None
    query: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
    is_whole: bool = False  # Its job is the whole state, so it has ten times the items.
    # For work that outlasts the answer: waits for its end, and is timed too.
    finish: Callable[[], object] = lambda: None
    undo: Callable[[], object] = lambda: None

    def target(self, path: str) -> str:
        before, _, rest = path.partition("{")
        filled = before + (quote(str(self.subject), "") + rest.partition("}")[2] if rest else "")
        return f"{filled}?{urlencode(self.query)}" if self.query else filled


def address_of(stage: Stage, path: str) -> str:
    is_public = path.startswith("/v1/public/")
    return stage.server.settings["PUBLIC_ADDR" if is_public else "HTTP_ADDR"]


def usual_headers(stage: Stage, path: str) -> dict[str, str]:
    client = stage.person if path.startswith("/v1/public/") else stage.bank
    return {
        "Authorization": client.http.headers["Authorization"],
        "Idempotency-Key": str(uuid.uuid4()),
        "Content-Type": "application/json",
    }


def plain(_: Stage) -> Call:
    return Call()


def asking(**query: object) -> Callable[[Stage], Call]:
    return lambda _: Call(query=query)


def of_busy(body: dict | None = None, **query: object) -> Callable[[Stage], Call]:
    return lambda s: Call(s.busy["id"], body, query)


def by_wallet(which: str) -> Callable[[Stage], Call]:
    return lambda s: Call(query={"wallet_id": getattr(s, which)["id"]})


def as_text(record: dict) -> dict:
    return {key: str(value) if key.endswith("id") else value for key, value in record.items()}


def history_of_busy(s: Stage) -> Call:
    filter = {"account_id": s.busy["ledger_account_id"], "limit": 100}
    return Call(body={**filter, "flags": ["debits", "credits"]})


def old_transfer_ids(s: Stage) -> list[str]:
    return [str(each["id"]) for each in s.bank.query_transfers(limit=10)]


def credit(s: Stage) -> str:
    return receive(s.bank, s.busy, "1.00")["id"]


def returned_credit(s: Stage) -> str:
    give_back(s.bank, {"id": (original := credit(s))})
    return original


def payment(s: Stage, **fields: object) -> dict:
    return {"kind": "pix", "wallet_id": s.busy["id"], **ONE_REAL, **fields}


def settled_payment(s: Stage) -> dict:
    s.bank.judge(sent := s.bank.pay(s.busy, "1.00"), "settled")
    return sent


def suspended(s: Stage) -> str:
    return receive(s.bank, NOBODY, "1.00")["id"]


def stuck(s: Stage) -> str:
    return s.first("/v1/stuck-payments")["id"]


def blocked_wallet(s: Stage) -> str:
    return act(s.bank, s.bank.open_wallet(), "block")["id"]


def brcode(s: Stage) -> dict:
    return s.post("/v1/brcodes", wallet_id=s.busy["id"], pix_key=KEY, **ONE_REAL)


def letter(s: Stage) -> str:
    """A dead letter whose replay succeeds."""
    sql = """INSERT INTO lastro.dead_letters
                 (source, reason, detail, attempts, payload, fingerprint)
             SELECT source, reason, detail, attempts, %s, uuid_send(gen_random_uuid())
             FROM lastro.dead_letters ORDER BY number LIMIT 1 RETURNING id::text"""
    return s.database.value(sql, echo(str(uuid.uuid4())))


def hook_body(s: Stage) -> dict:
    return {"url": s.receiver.url, "event_types": ["nothing.ever"], "description": "spare"}


def drop_spare_hooks(s: Stage) -> None:
    for hook in s.bank.get("/v1/webhooks")["webhooks"]:
        if hook["url"] == s.receiver.url:
            s.bank.http.delete(f"/v1/webhooks/{hook['id']}")


def of_new_hook(body: dict | None = None) -> Callable[[Stage], Call]:
    def case(s: Stage) -> Call:
        hook = s.post("/v1/webhooks", **hook_body(s))
        return Call(hook["id"], body, undo=lambda: drop_spare_hooks(s))

    return case


def last_position(s: Stage) -> int:
    return s.bank.get("/v1/events/sinks")["last_position"]


def region(s: Stage) -> str:
    accepted(s.bank.http.put("/v1/directory/regions/south", json={"secret": SECRET, **WHY}))
    return "south"


def regional_event(s: Stage) -> Call:
    event = {"event": "wallet.opened", "id": str(uuid.uuid4()), "version": 1, "holder": HOLDER}
    now = datetime.now(UTC)
    headers = {"webhook-id": "1", "webhook-timestamp": str(int(now.timestamp()))}
    headers["webhook-signature"] = Webhook(SECRET).sign("1", now, json.dumps(event))
    return Call(region(s), event, headers=headers)


def statement_lines() -> dict:
    line = {"direction": "in", "kind": "pix", **ONE_REAL, "settled_at": f"{SUNDAY}T15:00:00Z"}
    return {"lines": [{"line": n, "rail_id": new_end_to_end_id(), **line} for n in range(1, 11)]}


def upload(s: Stage) -> str:
    return s.post("/v1/rail/statement-uploads", day=SUNDAY, dry_run=True)["id"]


def matching(s: Stage) -> Call:
    s.post(f"/v1/rail/statement-uploads/{(id := upload(s))}/lines", **statement_lines())
    return Call(id, {"line_count": 10, **WHY})


def reconciling(s: Stage) -> Call:
    def finished() -> int:
        return s.bank.get("/v1/reconciliation")["finished"]

    before = finished()
    return Call(
        body={"full": True},
        is_whole=True,
        finish=lambda: wait_until(lambda: finished() > before, "the pass", PATIENCE_S),
    )


def closing(s: Stage) -> Call:
    body = {"dry_run": True}
    return Call(TUESDAY, body, is_whole=True, finish=lambda: s.close(TUESDAY, **body))


def importing(_: Stage) -> Call:
    wallets = [{"branch": "0042", "number": str(next(serials)), **HOLDER} for _ in range(10)]
    return Call(body={"wallets": [each | {"balance": "1.00"} for each in wallets], **WHY})


def halt(s: Stage) -> str:
    """Stops the books as a restore does, and gives the ledger's last timestamp."""
    s.database.query("UPDATE lastro.books SET halted = 'a rehearsal'")
    return str(s.bank.query_transfers(limit=1, flags=["reversed"])[0]["timestamp"])


def resume(s: Stage) -> None:
    while s.bank.get("/v1/restore")["halted"]:
        s.post("/v1/restore/resume", **WHY)


def restoring(names_its_end: bool) -> Callable[[Stage], Call]:
    def case(s: Stage) -> Call:
        through = {"through": halt(s)}
        return Call(body=WHY | (through if names_its_end else {}), undo=lambda: resume(s))

    return case


def set_holiday(s: Stage) -> str:
    accepted(s.bank.http.put(f"/v1/calendar/{HOLIDAY}", json={"business_day": False, **WHY}))
    return HOLIDAY


def newcomer(s: Stage) -> Person:
    with Person(s.server) as person:
        accepted(person.sign_up(), 201)
    return person


def as_newcomer(s: Stage) -> Call:
    return Call(body={}, headers={"Authorization": newcomer(s).http.headers["Authorization"]})


def credentials(person: Person, **more: str) -> Call:
    return Call(body={"email": person.email, "password": PASSWORD, **more})


def resetting(s: Stage) -> Call:
    token = s.post(f"/v1/users/{newcomer(s).id}/reset-password")["reset_token"]
    return Call(body={"reset_token": token, "new_password": PASSWORD + "!"})


def attempt(**more: object) -> Call:
    return Call(body={"action": "login", "address": new_address(), "account": new_email(), **more})


# A key is a method and a path of the OpenAPI document, then any words that tell its cases apart.
CASES: dict[str, Callable[[Stage], Call]] = {
    "POST /v1/ledger/create_accounts": lambda s: Call(body={"accounts": [as_text(account())]}),
    "POST /v1/ledger/create_transfers": lambda s: Call(
        body={"transfers": [as_text(transfer(*open_accounts(s.bank, 2)))]}
    ),
    "POST /v1/ledger/lookup_accounts": lambda s: Call(body={"ids": [s.busy["ledger_account_id"]]}),
    "POST /v1/ledger/lookup_transfers": lambda s: Call(body={"ids": old_transfer_ids(s)}),
    "POST /v1/ledger/get_account_transfers": history_of_busy,
    "POST /v1/ledger/get_account_balances": history_of_busy,
    "POST /v1/ledger/query_accounts": lambda s: Call(body={"limit": 100}),
    "POST /v1/ledger/query_transfers": lambda s: Call(body={"limit": 100}),
    "GET /v1/holds": plain,
    "GET /v1/status": plain,
    "GET /v1/metrics": plain,
    # Wallets
    "POST /v1/wallets": lambda s: Call(body={"holder": HOLDER}),
    "GET /v1/wallets": plain,
    "GET /v1/wallets blocked": asking(state="blocked"),
    "GET /v1/wallets verified": asking(verified="true"),
    "GET /v1/wallets by tax id": asking(tax_id=ABSENT_CPF),
    "GET /v1/wallets by name": asking(name="Zuleica"),
    "GET /v1/wallets by number": lambda s: Call(query={"number": s.quiet["number"]}),
    "GET /v1/wallets/{id}": of_busy(),
    "GET /v1/wallets/{id}/statement": of_busy(),
    "GET /v1/wallets/{id}/statement of a day": of_busy(
        order="oldest", to=TUESDAY, **{"from": TUESDAY}
    ),
    "GET /v1/wallets/{id}/balance": of_busy(at=f"{TUESDAY}T12:00:00Z"),
    "GET /v1/wallets/{id}/audit": of_busy(),
    "GET /v1/wallets/{id}/audit in full": lambda s: Call(
        s.busy["id"], query={"full": "true"}, is_whole=True
    ),
    "POST /v1/wallets/{id}/block": lambda s: Call(s.bank.open_wallet()["id"], WHY),
    "POST /v1/wallets/{id}/unblock": lambda s: Call(blocked_wallet(s), WHY),
    "POST /v1/wallets/{id}/close": lambda s: Call(s.bank.open_wallet()["id"], WHY),
    "PUT /v1/wallets/{id}/verification": lambda s: Call(
        s.bank.open_wallet()["id"], {"verified": False, **WHY}
    ),
    "GET /v1/wallets/{id}/pix-key": of_busy(),
    "PUT /v1/wallets/{id}/pix-key": of_busy({"pix_key": KEY, **WHY}),
    "GET /v1/wallets/{id}/limits": of_busy(),
    "PATCH /v1/wallets/{id}/limits": lambda s: Call(s.quiet["id"], {"per_day": "5000.00"}),
    "PUT /v1/wallets/{id}/overdraft": lambda s: Call(s.quiet["id"], {"limit": "10.00", **WHY}),
    "PUT /v1/wallets/{id}/caution": lambda s: Call(s.quiet["id"], {"enabled": False, **WHY}),
    "POST /v1/wallet-imports": importing,
    "GET /v1/own-participants": plain,
    "PUT /v1/own-participants/{ispb}": lambda s: Call("87654321", {"settler": ISPB, **WHY}),
    # Payments
    "POST /v1/rail/events": lambda s: Call(body=pix_credit(s.busy, "1.00")),
    "POST /v1/rail/events verdict": lambda s: Call(
        body={"event": "payment.settled", "payment_id": s.bank.pay(s.busy, "1.00")["id"]}
    ),
    "POST /v1/rail/events notice": lambda s: Call(
        body=pix_credit(s.busy, "1.00", event="pix.notice")
    ),
    "POST /v1/rail/events return": lambda s: Call(body=pix_return(settled_payment(s), "1.00")),
    "POST /v1/rail/events key": lambda s: Call(body=answer(look_up(s.bank, s.busy, pix_key=KEY))),
    "POST /v1/payments": lambda s: Call(body=payment(s, creditor=STRANGER)),
    "POST /v1/payments ted": lambda s: Call(body=payment(s, kind="ted", creditor=STRANGER)),
    "POST /v1/payments internal": lambda s: Call(
        body=payment(s, kind="internal", creditor={"wallet_id": s.quiet["id"]})
    ),
    "POST /v1/payments by key": lambda s: Call(body=payment(s, pix_key="outra@example.com")),
    "POST /v1/payments scheduled": lambda s: Call(
        body=payment(s, creditor=STRANGER, scheduled_for=LATER)
    ),
    "GET /v1/payments": plain,
    "GET /v1/payments of a busy wallet": by_wallet("busy"),
    "GET /v1/payments of a quiet wallet": by_wallet("quiet"),
    "GET /v1/payments by rail id": lambda s: Call(query={"id": new_end_to_end_id()}),
    "GET /v1/payments failed": asking(state="failed"),
    "GET /v1/payments processing": asking(state="processing"),
    "GET /v1/payments pending": asking(state="pending"),
    "GET /v1/payments resolving": asking(state="resolving"),
    "GET /v1/payments scheduled": asking(state="scheduled"),
    "GET /v1/payments ted": asking(kind="ted"),
    "GET /v1/payments ted in": asking(kind="ted", direction="in"),
    "GET /v1/payments stuck": asking(stuck="true"),
    "GET /v1/payments/{id}": lambda s: Call(credit(s)),
    "GET /v1/payments/{id}/timeline": lambda s: Call(stuck(s)),
    "POST /v1/payments/{id}/returns": lambda s: Call(credit(s), ONE_REAL),
    "GET /v1/payments/{id}/returns": lambda s: Call(returned_credit(s)),
    "POST /v1/payments/{id}/cancel": lambda s: Call(
        s.bank.pay(s.busy, "1.00", scheduled_for=LATER)["id"]
    ),
    "GET /v1/schedules": plain,
    "GET /v1/schedules of a wallet": by_wallet("own_wallet"),
    "POST /v1/escrows": lambda s: Call(body={"wallet_id": s.busy["id"], **ONE_REAL}),
    "POST /v1/escrows/{id}/capture": lambda s: Call(
        place(s.bank, s.busy, "1.00")["id"], {"creditor_wallet_id": s.quiet["id"]}
    ),
    "POST /v1/escrows/{id}/release": lambda s: Call(place(s.bank, s.busy, "1.00")["id"]),
    "POST /v1/blocks": lambda s: Call(body={"payment_id": credit(s), **WHY}),
    "GET /v1/blocks": plain,
    "GET /v1/blocks expired": asking(state="expired"),
    "GET /v1/blocks of a wallet": by_wallet("quiet"),
    "GET /v1/blocks/{id}": lambda s: Call(s.first("/v1/blocks")["id"]),
    "POST /v1/blocks/{id}/confirm": lambda s: Call(s.block(s.busy)["id"], WHY),
    "POST /v1/blocks/{id}/refund": lambda s: Call(s.block(s.busy)["id"], WHY),
    "POST /v1/blocks/{id}/release": lambda s: Call(s.block(s.busy)["id"], WHY),
    # Keys, codes, lists and the calendar
    "POST /v1/key-lookups": lambda s: Call(body={"wallet_id": s.busy["id"], "pix_key": KEY}),
    "GET /v1/key-lookups/{id}": lambda s: Call(look_up(s.bank, s.busy, pix_key=KEY)["id"]),
    "POST /v1/brcodes": lambda s: Call(body={"wallet_id": s.busy["id"], "pix_key": KEY}),
    "POST /v1/brcodes/decode": lambda s: Call(body={"payload": brcode(s)["payload"]}),
    "GET /v1/brcodes/{id}": lambda s: Call(brcode(s)["id"]),
    "GET /v1/brcodes/{id}/image": lambda s: Call(brcode(s)["id"]),
    "POST /v1/participant-lists": lambda s: Call(body=s.participant_list()),
    "GET /v1/participant-lists": plain,
    "GET /v1/participant-lists/{list}": lambda s: Call("str", query={"search": "banco"}),
    "GET /v1/calendar": plain,
    "GET /v1/calendar/{date}": lambda s: Call(HOLIDAY),
    "PUT /v1/calendar/{date}": lambda s: Call(HOLIDAY, {"business_day": False, **WHY}),
    "POST /v1/calendar/{date}/restore": lambda s: Call(set_holiday(s), WHY),
    # The books
    "GET /v1/books/journal": asking(to=TUESDAY, **{"from": TUESDAY}),
    "GET /v1/books/trial-balance": asking(to=TUESDAY, **{"from": MONDAY}),
    "GET /v1/days": plain,
    "GET /v1/days/{day}": lambda s: Call(MONDAY),
    "GET /v1/days/{day}/journal": lambda s: Call(MONDAY),
    "GET /v1/days/{day}/trial-balance": lambda s: Call(MONDAY),
    "GET /v1/days/{day}/in-flight": lambda s: Call(MONDAY),
    "POST /v1/days/{day}/close": closing,
    "GET /v1/actions": plain,
    "GET /v1/actions on one subject": lambda s: Call(query={"subject": s.own_wallet["id"]}),
    # Mending
    "POST /v1/reconciliation": reconciling,
    "GET /v1/reconciliation": plain,
    "GET /v1/findings": plain,
    "GET /v1/findings of a kind": asking(kind="orphan_hold", state="all"),
    "GET /v1/findings/{number}": lambda s: Call(s.first("/v1/findings")["number"]),
    "POST /v1/rail/statement-uploads": lambda s: Call(body={"day": SUNDAY, "dry_run": True}),
    "POST /v1/rail/statement-uploads/{id}/lines": lambda s: Call(upload(s), statement_lines()),
    "POST /v1/rail/statement-uploads/{id}/match": matching,
    "GET /v1/rail/statement-uploads/{id}": lambda s: Call(upload(s)),
    "GET /v1/rail/statements/{day}": lambda s: Call(SUNDAY),
    "POST /v1/adjustments": lambda s: Call(
        body={"wallet_id": s.busy["id"], "entry": "credit", **ONE_REAL, **WHY}
    ),
    "GET /v1/adjustments": plain,
    "POST /v1/reserve/fundings": lambda s: Call(body={"direction": "in", **ONE_REAL, **WHY}),
    "GET /v1/reserve/fundings": plain,
    "GET /v1/suspense": plain,
    "POST /v1/suspense/{id}/assign": lambda s: Call(
        suspended(s), {"wallet_id": s.busy["id"], **WHY}
    ),
    "POST /v1/suspense/{id}/return": lambda s: Call(suspended(s), WHY),
    "GET /v1/stuck-payments": plain,
    "POST /v1/stuck-payments/{id}/release": lambda s: Call(stuck(s), WHY, headers=AS_OPERATOR),
    "POST /v1/stuck-payments/{id}/settle": lambda s: Call(stuck(s), WHY, headers=AS_OPERATOR),
    "GET /v1/restore": asking(after=1),
    "POST /v1/restore/adopt": restoring(names_its_end=True),
    "POST /v1/restore/resume": restoring(names_its_end=False),
    # Events
    "GET /v1/events/sinks": plain,
    "POST /v1/events/replay": lambda s: Call(
        body={"sink": "jetstream", "from_position": last_position(s)}
    ),
    "GET /v1/dead-letters": plain,
    "GET /v1/dead-letters of a source": asking(source="elsewhere"),
    "GET /v1/dead-letters of a reason": asking(reason="elsewhere"),
    "GET /v1/dead-letters of a type": asking(event_type="nothing.ever"),
    "GET /v1/dead-letters/{id}": lambda s: Call(s.first("/v1/dead-letters")["id"]),
    "POST /v1/dead-letters/{id}/replay": lambda s: Call(letter(s), {"note": "mended"}),
    "POST /v1/dead-letters/{id}/discard": lambda s: Call(letter(s), {"note": "noise"}),
    "POST /v1/webhooks": lambda s: Call(body=hook_body(s), undo=lambda: drop_spare_hooks(s)),
    "GET /v1/webhooks": plain,
    "GET /v1/webhooks/{id}": lambda s: Call(s.hook["id"]),
    "PATCH /v1/webhooks/{id}": of_new_hook({"enabled": False}),
    "DELETE /v1/webhooks/{id}": of_new_hook(),
    "POST /v1/webhooks/{id}/rotate-secret": of_new_hook({"grace_s": 60}),
    "GET /v1/webhooks/{id}/deliveries": lambda s: Call(s.hook["id"]),
    "GET /v1/webhooks/{id}/deliveries failed": lambda s: Call(
        s.hook["id"], query={"outcome": "failed"}
    ),
    "GET /v1/webhooks/{id}/deliveries of an event": lambda s: Call(
        s.hook["id"], query={"event_id": str(uuid.uuid4())}
    ),
    # The public
    "POST /v1/public/devices": plain,
    "POST /v1/public/signup": lambda s: Call(
        body={"email": new_email(), "password": PASSWORD, **HOLDER}
    ),
    "POST /v1/public/login": lambda s: credentials(newcomer(s)),
    "POST /v1/public/password": lambda s: credentials(newcomer(s), new_password=PASSWORD + "!"),
    "POST /v1/public/password-reset": resetting,
    "POST /v1/public/logout": as_newcomer,
    "GET /v1/public/me": plain,
    "POST /v1/public/wallet": as_newcomer,
    "GET /v1/public/wallet": plain,
    "GET /v1/public/wallet/statement": plain,
    "POST /v1/public/payments": lambda s: Call(
        body={"kind": "pix", "creditor": STRANGER, **ONE_REAL}
    ),
    "GET /v1/public/payments/{id}": lambda s: Call(receive(s.bank, s.own_wallet, "1.00")["id"]),
    "POST /v1/public/payments/{id}/returns": lambda s: Call(
        receive(s.bank, s.own_wallet, "1.00")["id"], ONE_REAL
    ),
    "POST /v1/public/brcodes": lambda s: Call(body=ONE_REAL),
    "POST /v1/public/brcodes/decode": lambda s: Call(body={"payload": brcode(s)["payload"]}),
    "GET /v1/users": plain,
    "GET /v1/users by email": lambda s: Call(query={"email": s.person.email}),
    "GET /v1/users by wallet": by_wallet("own_wallet"),
    "GET /v1/users/{id}": lambda s: Call(s.person.id),
    "POST /v1/users/{id}/revoke-sessions": lambda s: Call(newcomer(s).id),
    "POST /v1/users/{id}/reset-password": lambda s: Call(newcomer(s).id),
    "POST /v1/venue-events": lambda s: Call(
        body={"name": "Festival", "ends_at": in_seconds(60), "size": 100}
    ),
    "GET /v1/venue-events": plain,
    "GET /v1/venue-events/{id}": lambda s: Call(s.venue_event["id"]),
    "GET /v1/venue-events/{id}/passes": lambda s: Call(s.venue_event["id"]),
    "POST /v1/venue-events/{id}/cancel": lambda s: Call(create_event(s.bank.http)["id"]),
    "POST /v1/limits/decisions": lambda s: attempt(),
    "POST /v1/limits/outcomes": lambda s: attempt(succeeded=False),
    # The directory
    "GET /v1/wallet/wallets": plain,
    "GET /v1/wallet/wallets by tax id": asking(tax_id=ABSENT_CPF),
    "GET /v1/wallet/wallets by region": asking(region="north"),
    "PUT /v1/directory/regions/{region}": lambda s: Call("south", {"secret": SECRET, **WHY}),
    "POST /v1/directory/regions/{region}/events": regional_event,
    "DELETE /v1/directory/regions/{region}": lambda s: Call(region(s), WHY),
    "POST /v1/directory/announcements": lambda s: Call(undo=s.wait_for_sinks),
    # Last, since every other case counts on the day.
    "PUT /v1/sandbox/clock": lambda s: Call(body={"now": f"{WEDNESDAY}T17:00:00Z"}),
}


def route_of(name: str) -> tuple[str, str]:
    method, path, *_ = name.split()
    return method, path


def check_coverage(document: dict) -> None:
    described = {
        (method.upper(), path)
        for path, item in document["paths"].items()
        for method in item
        if method != "parameters"
    }
    if odd := described ^ set(map(route_of, CASES)):
        raise LookupError(f"bench/surface/routes.py and the document differ on {sorted(odd)}")
