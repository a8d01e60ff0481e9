"""Requests that Schemathesis makes from the OpenAPI document, valid and not, against the build with
the address and undefined-behaviour sanitizers: none may get a 5xx, or end the server."""

import copy
import json
import os
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx

from bench.figures import progress
from bench.surface import routes
from bench.surface.routes import Call
from bench.surface.stage import Size, Stage, open_stage
from gates.runner import Check, Shared
from harness.books import Books
from harness.process import ROOT

if TYPE_CHECKING:
    from schemathesis import APIOperation, Case

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 15))
SEED = int(os.environ.get("FUZZ_SEED", 1))
SIZE = Size(wallets=10, payments=100, backlog=4)
BLENDS_EACH = 2

# What a generator seldom hits, and a parser or a column may not take.
EDGES = [
    *("", "\0", "a\0b", "\ud800", "%", "\\", "'", "é" * 140, "x" * 3000, "-1", "0", "0.00"),
    *("99999999999999.99", "922337203685477.58", str(2**63 - 1), str(2**63), str(2**128 - 1)),
    *("0000-01-01", "0001-01-01", "1969-12-31", "2262-04-12", "9999-12-31", "2027-02-30"),
    *("0001-01-01T00:00:00+23:59", "1970-01-01T00:00:00Z", "2262-04-11T23:47:16Z"),
    *("9999-12-31T23:59:59-23:59", "2027-03-01T23:59:60Z", "00000000-0000-0000-0000-000000000000"),
    *(None, True, 0, -1, 2**31, 2**32, 2**63 - 1, -(2**63), 1e308, [], {}, [None], ["\0"]),
]


def generate(operation: "APIOperation") -> list[Call]:
    """Imports here, since ./dev installs these for this gate alone."""
    import hypothesis
    from hypothesis.errors import Unsatisfiable
    from schemathesis import GenerationMode

    calls = []

    def keep(case: "Case") -> None:
        body = case.body if isinstance(case.body, dict | list | str | int | float) else None
        subject = next(iter((case.path_parameters or {}).values()), None)
        calls.append(Call(subject, body, dict(case.query or {})))

    settings = hypothesis.settings(
        max_examples=EXAMPLES,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    for mode in GenerationMode:
        draw = hypothesis.given(operation.as_strategy(generation_mode=mode))(keep)
        try:
            hypothesis.seed(SEED)(settings(draw))()
        except Unsatisfiable:
            if mode == GenerationMode.POSITIVE:  # A route without input has no invalid input.
                raise
    return calls


def places(node: object) -> Iterator[tuple[Any, object]]:
    """Each container within, with each of its keys."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def blend(good: Call, made: Call, chance: random.Random) -> Call:
    """A call that would succeed, with one part of the generated one: so it gets past the 404 and
    the first refusal. Half the time that part, or another, then takes a value from EDGES."""
    parts = copy.deepcopy({"body": good.body, "query": good.query})
    gifts = [("query", *pair) for pair in made.query.items()]
    if isinstance(made.body, dict) and good.body is not None:
        gifts += [("body", *pair) for pair in made.body.items()]
    spots = [spot for part in parts.values() for spot in places(part)]
    if gifts:
        part, key, value = chance.choice(gifts)
        parts[part][key] = copy.deepcopy(value)
        spots += [(parts[part], key)] * max(len(spots) // 2, 1)
    if chance.random() < 0.05:
        key = quote(as_text(chance.choice(EDGES)))
        return replace(good, headers=good.headers | {"Idempotency-Key": key})
    if good.subject is not None and (not spots or chance.random() < 0.1):
        return replace(good, subject=chance.choice(EDGES))
    if spots and (not gifts or chance.random() < 0.5):
        container, key = chance.choice(spots)
        container[key] = chance.choice(EDGES)
    return replace(good, **parts)


def as_text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text.encode(errors="replace").decode()


class Fuzzer:
    def __init__(self, stage: Stage, http: httpx.Client) -> None:
        self.stage, self.http = stage, http
        self.chance = random.Random(SEED)
        self.statuses: Counter[int] = Counter()
        self.faults: list[str] = []

    def send(self, method: str, path: str, call: Call) -> bool:
        """Whether it succeeded."""
        body = call.body
        if isinstance(body, dict) and isinstance(body.get("url"), str):
            body = body | {"url": self.stage.receiver.url}  # The server would dial any other.
        query = {as_text(name): as_text(value) for name, value in call.query.items()}
        target = replace(call, subject=as_text(call.subject), query=query).target(path)
        content = None if body is None else json.dumps(body, default=repr)
        request = f"{method} {target[:500]} {(content or '')[:1000]}"
        try:
            response = self.http.request(
                method,
                f"http://{routes.address_of(self.stage, path)}{target[:60_000]}",
                content=content,
                headers=routes.usual_headers(self.stage, path) | call.headers,
            )
        except httpx.TransportError as error:
            raise RuntimeError(f"{request}\n{self.stage.server.log[-4000:]}") from error
        self.statuses[response.status_code] += 1
        if response.is_server_error:
            self.faults.append(request)
            progress(f"  {request}\n    {response.text}")
        return response.is_success

    def visit(self, name: str, generated: list[Call]) -> bool:
        """Whether the case's own call succeeded."""
        (method, path), prepare = routes.route_of(name), routes.CASES[name]
        if path.startswith("/v1/public/"):
            self.stage.person.log_in()  # An earlier request may have ended the session.
        good = prepare(self.stage)
        is_reached = self.send(method, path, good)
        good.undo()
        for made in generated:
            self.send(method, path, made)
        good = prepare(self.stage)
        for made in islice(cycle(generated), max(len(generated), EXAMPLES) * BLENDS_EACH):
            if self.send(method, path, blend(good, made, self.chance)) and method != "GET":
                good.undo()
                good = prepare(self.stage)
        good.undo()
        return is_reached


def run(_: Shared) -> Iterator[Check]:
    import schemathesis

    with (
        open_stage(SIZE, binary=ROOT / "build/asan/lastro") as stage,
        httpx.Client(trust_env=False, verify=False, timeout=120) as http,
    ):
        document = stage.bank.get("/openapi.json")
        routes.check_coverage(document)
        schema = schemathesis.openapi.from_dict(document)
        fuzzer, unreached = Fuzzer(stage, http), []
        made: dict[tuple[str, str], list[Call]] = {}
        for name in routes.CASES:
            method, path = route = routes.route_of(name)
            if route in made and method == "GET":
                continue
            made[route] = made.get(route) or generate(schema[path][method])
            try:
                is_reached = fuzzer.visit(name, made[route])
            except AssertionError as error:
                progress(f"  {name} could not be prepared: {error}")
                is_reached = False
            if not is_reached:
                unreached.append(name)
        answers = ", ".join(f"{n} x {status}" for status, n in sorted(fuzzer.statuses.items()))
        yield Check("answers with a 5xx", len(fuzzer.faults), exactly=0, beside=answers)
        beside = f"of {len(made)} routes {', '.join(unreached)}"
        yield Check("cases that never got through", len(unreached), exactly=0, beside=beside)
        findings = Books(stage.bank, stage.bank).reconcile(full=True)
        # The others come from the rail's statements, which were made up.
        wrong = [each for each in findings if "settle" not in each["kind"]]
        beside = str(wrong[:1] or "")
        yield Check("differences of records and ledger", len(wrong), exactly=0, beside=beside)
        stage.server.stop()  # Fails if a sanitizer has found anything, a leak included.
