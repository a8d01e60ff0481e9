"""Every route and command at the usual size and at ten times that. docs/benchmarks.md describes the
method."""

import argparse
import functools
import http.client
import json
import re
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from statistics import median

from bench.figures import Figure, print_figures, print_table, progress
from bench.servers import require_tigerbeetle
from bench.surface import commands, routes
from bench.surface.commands import Run
from bench.surface.stage import PATIENCE_S, Size, Stage, open_stage
from harness.openapi import DOCUMENT

FACTOR = 10
USUAL = Size(wallets=1000, payments=10_000, backlog=200)
LARGE = Size(*(FACTOR * count for count in vars(USUAL).values()))
USUAL_CONNECTIONS = 100

# A case is repeated until it has had this long, within these bounds.
SECONDS_EACH = 0.25
REPEATS_MIN, REPEATS_MAX = 3, 15
# While it seems to grow it gets several times as many, since one unlucky case would be the result.
SUSPECT_GROWTH, SUSPECT_EFFORT = 1.3, 7


class Side:
    """A stage and its idle connections. Its calls skip httpx, whose cost would hide growth."""

    def __init__(self, stack: ExitStack, size: Size, connections: int) -> None:
        self.stage: Stage = stack.enter_context(open_stage(size, IDLE_TIMEOUT_MS=3_600_000))

        def connect(address: str) -> http.client.HTTPConnection:
            connection = http.client.HTTPConnection(address, timeout=PATIENCE_S)
            return stack.enter_context(closing(connection))

        self.connection_to = functools.cache(connect)
        for _ in range(connections):
            idle = connect(self.stage.server.http_address)
            idle.request("GET", "/v1/calendar", None, routes.usual_headers(self.stage, "/"))
            idle.getresponse().read()

    def call(self, name: str) -> Run:
        method, path = routes.route_of(name)
        call = routes.CASES[name](self.stage)
        connection = self.connection_to(routes.address_of(self.stage, path))
        headers = routes.usual_headers(self.stage, path) | call.headers
        body = None if call.body is None else json.dumps(call.body).encode()

        def start() -> None:
            connection.request(method, call.target(path), body, headers)
            response = connection.getresponse()
            answer = response.read()
            if response.status >= 300:
                raise RuntimeError(f"it answered {response.status}: {answer[:300].decode()}")
            call.finish()

        return Run(start, call.is_whole, call.undo)

    def command(self, name: str) -> Run:
        return commands.CASES[name](self.stage)


def time_run(run: Run) -> float:
    started = time.perf_counter()
    try:
        run.start()
        return time.perf_counter() - started
    finally:
        run.undo()


def measure(prepare: Callable[[Side], Run], sides: Sequence[Side]) -> tuple[float, float, int]:
    """The median seconds on each side, and how many times the items the second had."""
    pairs, started = [], time.monotonic()
    while True:
        # Each is prepared just before it runs, so that both meet the same aftermath.
        pairs.append([time_run(run := prepare(side)) for side in sides])
        usual, large = map(median, zip(*pairs, strict=True))
        items = FACTOR if run.is_whole else 1
        effort = SUSPECT_EFFORT if large / usual / items > SUSPECT_GROWTH else 1
        is_late = time.monotonic() - started > SECONDS_EACH * effort
        if len(pairs) >= (REPEATS_MIN if is_late else REPEATS_MAX) * effort:
            return usual, large, items


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="./dev bench surface", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases that this matches")
    pattern = parser.parse_args(arguments).pattern
    require_tigerbeetle()
    routes.check_coverage(DOCUMENT)
    commands.check_coverage()
    cases = {name: functools.partial(Side.call, name=name) for name in routes.CASES}
    cases |= {f"lastro {n}": functools.partial(Side.command, name=n) for n in commands.CASES}
    cases = {name: case for name, case in cases.items() if re.search(pattern, name)}
    if not cases:
        parser.error(f"no case matches {pattern}")

    results, failures = [], []
    with ExitStack() as stack:
        progress("Filling two institutions")
        sides = (
            Side(stack, USUAL, USUAL_CONNECTIONS),
            Side(stack, LARGE, USUAL_CONNECTIONS * FACTOR),
        )
        progress(f"Timing {len(cases)} cases")
        for name, case in cases.items():
            try:
                usual, large, items = measure(case, sides)
                results.append((large / usual / items, name, usual, large, items))
            except (AssertionError, RuntimeError) as error:
                failures.append(f"{name}: {error}")

    results.sort(reverse=True)
    rows = [
        (name, f"{usual * 1000:.2f}", f"{large * 1000:.2f}", f"x{items}", f"{growth:.2f}")
        for growth, name, usual, large, items in results
    ]
    print_table([("case", "usual ms", "large ms", "items", "growth"), *rows])
    if failures:
        sys.exit("\n".join(failures))
    print_figures([Figure("worst_growth", [results[0][0]], "per item", at_most=2)])
