"""What every benchmark shares: alternating runs, medians, the table and the last line of JSON."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

ROUNDS = 3

Result = TypeVar("Result")


def parse_options(
    name: str, about: str, keys: list[str], arguments: list[str]
) -> argparse.Namespace:
    """The `figures` that are wanted, which is all of `keys` by default, `rounds` and `seconds`."""
    parser = argparse.ArgumentParser(prog=f"./dev bench {name}", description=about)
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help=f"of {', '.join(keys)}")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="runs of each side")
    parser.add_argument("--seconds", type=float, default=3, help="length of each run")
    options = parser.parse_args(arguments)
    options.figures = options.figures or keys
    if unknown := set(options.figures) - set(keys):
        parser.error(f"no figure is called {', '.join(sorted(unknown))}")
    if options.rounds < 1 or options.seconds < 0.1:
        parser.error("there must be at least one round of at least 0.1 seconds")
    return options


def alternate(*sides: Callable[[], Result], rounds: int = ROUNDS) -> list[list[Result]]:
    """Runs the sides in turn, so that the machine's drift touches all alike.

    Returns each side's results, by round.
    """
    results = [[side() for side in sides] for _ in range(rounds)]
    return [list(side) for side in zip(*results, strict=True)]


@dataclass
class Figure:
    """A value from each round. `ours` and `theirs` are what they were worked out from."""

    key: str
    values: Sequence[float]
    unit: str = ""
    ours: Sequence[float] = ()
    theirs: Sequence[float] = ()
    at_least: float | None = None
    at_most: float | None = None

    @property
    def value(self) -> float:
        return median(self.values)

    @property
    def target(self) -> str:
        if self.at_least is not None:
            return f">= {self.at_least:g} {'met' if self.value >= self.at_least else 'MISSED'}"
        if self.at_most is not None:
            return f"<= {self.at_most:g} {'met' if self.value <= self.at_most else 'MISSED'}"
        return ""


def advantage(
    key: str,
    ours: Sequence[float],
    theirs: Sequence[float],
    unit: str,
    at_least: float | None = None,
    less_is_better: bool = False,
) -> Figure:
    """The ratio within each pair, turned so that more is better for lastro."""
    pairs = zip(ours, theirs, strict=True)
    ratios = [their / our if less_is_better else our / their for our, their in pairs]
    return Figure(key, ratios, unit, ours, theirs, at_least)


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _number(values: Sequence[float]) -> str:
    if not values:
        return ""
    middle = median(values)
    return f"{middle:,.0f}" if abs(middle) >= 100 else f"{middle:.3g}"


def print_figures(figures: Sequence[Figure]) -> None:
    rows = [("figure", "median", "rounds", "lastro", "peer", "unit", "target")]
    for figure in figures:
        rounds = " ".join(_number([value]) for value in figure.values)
        sides = _number(figure.ours), _number(figure.theirs)
        rows.append(
            (figure.key, _number(figure.values), rounds, *sides, figure.unit, figure.target)
        )
    print_table(rows)
    print(json.dumps({figure.key: round(figure.value, 3) for figure in figures}))
