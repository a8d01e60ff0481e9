"""Runs gates, prints what each measured beside its limits, and says whether all were met."""

import argparse
import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

from bench.figures import print_table, progress

Server = TypeVar("Server")


@dataclass
class Check:
    """One measured value and its limit. `beside` is context for the reader, and decides nothing."""

    what: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    exactly: float | None = None
    beside: str = ""

    def __post_init__(self) -> None:
        if [self.at_least, self.at_most, self.exactly].count(None) != 2:
            raise ValueError(f"{self.what!r} needs one limit")

    def judge(self) -> tuple[str, bool]:
        """The limit in words, and whether the value meets it."""
        if self.at_least is not None:
            return f">= {number(self.at_least)}", self.value >= self.at_least
        if self.at_most is not None:
            return f"<= {number(self.at_most)}", self.value <= self.at_most
        return f"= {number(self.exactly)}", self.value == self.exactly


class Shared:
    """Servers that are slow to start, and so last from one gate to the next."""

    def __init__(self) -> None:
        self._stack = ExitStack()
        self._running: dict[Callable, Any] = {}

    def get(self, start: Callable[[], AbstractContextManager[Server]]) -> Server:
        """Starts the server if need be. A gate that ends without an error leaves it healthy."""
        if start not in self._running:
            self._running[start] = self._stack.enter_context(start())
        return self._running[start]

    def close(self) -> None:
        self._running.clear()
        self._stack.close()


@dataclass
class Gate:
    name: str
    run: Callable[[Shared], Iterable[Check]]
    # Exits, saying what to install, if the gate cannot run here.
    require: Callable[[], None] = lambda: None
    by_default: bool = True


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def run_gate(gate: Gate, shared: Shared) -> list[Check]:
    """A gate that breaks off, or checks nothing, has missed."""
    progress(f"== {gate.name}")
    started = time.monotonic()
    checks = []
    try:
        for check in gate.run(shared):
            checks.append(check)
        if not checks:
            raise ValueError("nothing was checked")
    except Exception as error:
        traceback.print_exc()
        cause = f"{type(error).__name__}: {error}".splitlines()[0][:80]
        checks.append(Check("errors that stopped the gate", 1, exactly=0, beside=cause))
        shared.close()
    progress(f"  took {time.monotonic() - started:.0f} s")
    return checks


def main(gates: Sequence[Gate], arguments: list[str]) -> int:
    """Returns the exit code."""
    names = [gate.name for gate in gates]
    usual = [gate.name for gate in gates if gate.by_default]
    parser = argparse.ArgumentParser(prog="./dev gates", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(names)}")
    wanted = set(parser.parse_args(arguments).names or usual)
    if unknown := wanted - set(names):
        parser.error(f"no gate is called {', '.join(sorted(unknown))}")
    chosen = [gate for gate in gates if gate.name in wanted]
    for gate in chosen:
        gate.require()

    shared = Shared()
    try:
        results = [(gate.name, check) for gate in chosen for check in run_gate(gate, shared)]
    finally:
        shared.close()

    rows = [("gate", "check", "measured", "limit", "", "")]
    missed = {}
    for name, check in results:
        limit, met = check.judge()
        verdict = "met" if met else "MISSED"
        rows.append((name, check.what, number(check.value), limit, verdict, check.beside))
        if not met:
            missed[name] = True
    print_table(rows)
    print(f"Missed: {', '.join(missed)}" if missed else f"All {len(results)} checks met")
    return 1 if missed else 0
