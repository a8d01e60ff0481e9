"""Usage: benchmark_chart.py PAGE

Prints docs/benchmarks.svg, drawn from the table of figures in PAGE, so that they are written once.
"""

import math
import re
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path

# The rows of the table that are drawn, by benchmark and key: the work, and the peer.
DRAWN = {
    ("gateway", "write_rate"): ("gRPC writes", "a tuned Go gateway"),
    ("gateway", "read_rate"): ("gRPC lookups", "a tuned Go gateway"),
    ("gateway", "http_rate"): ("HTTP/JSON writes", "a tuned Go gateway"),
    ("gateway", "batch_rate"): ("gRPC writes in large batches", "the official client, directly"),
    ("gateway", "embedded_rate"): ("Writes to the embedded ledger", "lastro on TigerBeetle"),
    ("native", "rate_30_clients"): ("30 official clients", "the same clients, directly"),
    ("native", "batch_rate"): ("One official client, large batches", "the same client, directly"),
    ("events", "jetstream_rate"): ("Events to JetStream", "graphile-worker"),
    ("events", "webhook_rate"): ("Signed webhooks", "graphile-worker"),
    ("payments", "pix_in_rate"): ("Pix received", "a bare PostgreSQL ledger"),
    ("payments", "pix_out_rate"): ("Pix sent and settled", "a bare PostgreSQL ledger"),
}

WIDTH, MARGIN, HEAD, ROW, FOOT = 880, 20, 76, 42, 40
PLOT_LEFT, PLOT_RIGHT = 380, 710

# The chart paints its own background, so it is legible whichever scheme the page around it has.
STYLE = """
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --grid: #d1d9e0;
      --met: #0969da; --missed: #bc4c00 }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --grid: #3d444d;
        --met: #4493f8; --missed: #f0883e }
}
text { font: 14px system-ui, sans-serif; fill: var(--ink) }
line { stroke: var(--ink); stroke-width: 1.5 }
.paper { fill: var(--paper) }
.grid { stroke: var(--grid); stroke-width: 1 }
.strong { font-weight: 600 }
.note { font-size: 12px; fill: var(--faint) }
.centred { text-anchor: middle }
.met { fill: var(--met) }
.missed { fill: var(--missed) }
.target { fill: var(--ink); stroke: var(--paper) }
"""


@dataclass(frozen=True)
class Comparison:
    work: str
    against: str
    result: str
    target: float

    @property
    def ratio(self) -> float:
        return float(self.result)

    @property
    def verdict(self) -> str:
        return "met" if self.ratio >= self.target else "missed"


def table_of(page: str) -> dict[tuple[str, str], list[str]]:
    """The cells after each row's key. A row with no benchmark has that of the row above."""
    rows, benchmark = {}, ""
    for line in page.partition("\n| Benchmark |")[2].partition("\n\n")[0].splitlines()[2:]:
        named, key, *cells = (cell.strip() for cell in line.split("|")[1:-1])
        benchmark = named.split("`")[1] if named else benchmark
        rows[benchmark, key.strip("`")] = cells
    return rows


def comparisons(page: str) -> list[Comparison]:
    rows, found = table_of(page), []
    for key, (work, peer) in DRAWN.items():
        result, target, ours, theirs = rows[key]
        against = f"{ours} against {theirs} for {peer}" if ours else f"against {peer}"
        each = Comparison(work, against, result.strip("*"), float(re.findall(r"[\d.]+", target)[0]))
        if result.startswith("**") != (each.verdict == "missed"):
            sys.exit(f"{key[1]} has {each.verdict} its target, and bold must mark only misses")
        found.append(each)
    return found


@dataclass(frozen=True)
class Axis:
    """Logarithmic, so that half the peer's rate looks as large as twice it."""

    powers_of_two: range

    def x(self, ratio: float) -> int:
        share = (math.log2(ratio) - self.powers_of_two[0]) / (len(self.powers_of_two) - 1)
        return round(PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT))


def text(x: int, y: int, style: str, words: str) -> str:
    return f'<text x="{x}" y="{y}" class="{style}">{escape(words)}</text>'


def diamond(x: int, y: int) -> str:
    return f'<path d="M{x} {y - 7}l7 7l-7 7l-7 -7z" class="target"/>'


def tick(axis: Axis, ratio: float, bottom: int) -> list[str]:
    x = axis.x(ratio)
    line, label = ("even", "strong") if ratio == 1 else ("grid", "note")
    return [
        f'<line x1="{x}" x2="{x}" y1="{HEAD - 6}" y2="{bottom}" class="{line}"/>',
        text(x, bottom + 18, f"centred {label}", f"{ratio:g}x"),
    ]


def row(axis: Axis, each: Comparison, top: int) -> list[str]:
    left, right = sorted((axis.x(1), axis.x(each.ratio)))
    verdict = each.verdict
    return [
        text(MARGIN, top + 16, "strong", each.work),
        text(MARGIN, top + 32, "note", each.against),
        f'<rect x="{left}" y="{top + 9}" width="{right - left}" height="22" class="{verdict}"/>',
        diamond(axis.x(each.target), top + 20),
        text(PLOT_RIGHT + 20, top + 16, f"strong {verdict}", f"{each.result}x"),
        text(PLOT_RIGHT + 20, top + 32, f"note {verdict}", f"target {each.target:g}x {verdict}"),
    ]


def chart(drawn: list[Comparison]) -> str:
    powers = [math.log2(ratio) for each in drawn for ratio in (1, each.ratio, each.target)]
    axis = Axis(range(math.floor(min(powers)), math.ceil(max(powers)) + 1))
    bottom = HEAD + ROW * len(drawn)
    size = f'width="{WIDTH}" height="{bottom + FOOT}"'
    legend = "Right of 1x is faster than the peer, and left is slower. A diamond marks the target."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {bottom + FOOT}">',
        f"<style>{STYLE}</style>",
        f'<rect {size} rx="8" class="paper"/>',
        text(MARGIN, 30, "strong", "lastro's rate over its peer's"),
        text(MARGIN, 48, "note", legend),
    ]
    for power in axis.powers_of_two:
        parts += tick(axis, 2**power, bottom)
    for place, each in enumerate(drawn):
        parts += row(axis, each, HEAD + ROW * place)
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(chart(comparisons(Path(sys.argv[1]).read_text())))
