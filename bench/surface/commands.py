"""One run that succeeds for each command, and for each of its verbs."""

import re
import tempfile
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.surface.routes import (
    SUNDAY,
    halt,
    last_position,
    letter,
    resume,
    serials,
    stuck,
    suspended,
)
from bench.surface.stage import (
    MONDAY,
    OPERATOR_TOKEN,
    PARTICIPANTS,
    PATIENCE_S,
    TUESDAY,
    WEDNESDAY,
    Stage,
)
from harness.disasters import write_wallets
from harness.lastro import Lastro, run_lastro
from harness.load import DEGRADED
from harness.money import ISPB

WHY = ("--reason", "a rehearsal")


@dataclass
class Run:
    """Timed from `start` to its return. The other fields mean what they do in a Call."""

    start: Callable[[], object]
    is_whole: bool = False
    undo: Callable[[], object] = lambda: None


def command(s: Stage, *words: object, is_whole: bool = False, **settings: object) -> Run:
    settings = settings or {"LASTRO_URL": s.server.url, "LASTRO_TOKEN": s.server.token}

    def start() -> None:
        run = run_lastro(*words, timeout=PATIENCE_S, **settings)
        if run.returncode not in (0, DEGRADED):
            raise RuntimeError(f"it ended with {run.returncode}: {run.stderr[-300:]}")

    return Run(start, is_whole)


def saying(*words: object, is_whole: bool = False) -> Callable[[Stage], Run]:
    return lambda s: command(s, *words, is_whole=is_whole)


def deciding(s: Stage, verb: str) -> Run:
    operator = {"LASTRO_URL": s.server.url, "LASTRO_TOKEN": OPERATOR_TOKEN}
    return command(s, "stuck", verb, stuck(s), *WHY, **operator)


def once() -> tuple[str, ...]:
    return *WHY, "--idempotency-key", str(uuid.uuid4())


def scratch(s: Stage) -> Path:
    return Path(tempfile.mkdtemp(dir=s.site.directory))


def starting(s: Stage, name: str, **settings: object) -> Run:
    """One more instance, until it is ready."""
    server = Lastro(scratch(s), name, **s.site.cluster.settings, **settings)
    return Run(server.start, undo=server.stop)


def importing(s: Stage) -> Run:
    """The file has a tenth as many wallets as the institution."""
    path, count = scratch(s) / "wallets.csv", s.size.wallets // 10
    write_wallets(path, count, first=next(serials) * count)
    return command(s, "wallets", "import", path, is_whole=True)


def restoring(s: Stage, verb: str) -> Run:
    through = halt(s)
    options = {"show": (), "adopt": (*WHY, "--through", through), "resume": WHY}[verb]
    return Run(command(s, "restore", verb, *options).start, undo=lambda: resume(s))


def rebuilding(s: Stage) -> Run:
    s.server.stop()
    stores = {"DATABASE_URL": s.database.url, "LASTRO_DATA": scratch(s)}
    return command(s, "rebuild", "--dry-run", is_whole=True, **stores)


# A key is a command, and then any words that tell its cases apart.
CASES: dict[str, Callable[[Stage], Run]] = {
    "gateway": lambda s: starting(s, "gateway"),
    "serve": lambda s: starting(
        s,
        "serve",
        LASTRO_ISPB=ISPB,
        DATABASE_URL=s.database.url,
        SANDBOX_CLOCK=f"{WEDNESDAY}T17:00:00Z",
        RECONCILE_INTERVAL_MS=0,
    ),
    "bench": lambda s: command(s, "bench", "--gateway", s.server.url, "--calls", 200),
    "doctor": lambda s: command(s, "doctor", **s.site.cluster.settings),
    "holds": lambda s: command(s, "holds", is_whole=True, **s.site.cluster.settings),
    "dead-letters list": saying("dead-letters", "list"),
    "dead-letters show": lambda s: command(s, "dead-letters", "show", letter(s)),
    "dead-letters replay": lambda s: command(s, "dead-letters", "replay", letter(s)),
    "dead-letters discard": lambda s: command(
        s, "dead-letters", "discard", letter(s), "--reason", "noise"
    ),
    "events sinks": saying("events", "sinks"),
    "events replay": lambda s: command(
        s, "events", "replay", "jetstream", "--from-position", last_position(s)
    ),
    "participants import": lambda s: command(
        s, "participants", "import", s.file("participants.csv", PARTICIPANTS)
    ),
    "participants list": saying("participants", "list", "str", "banco"),
    "reconcile": saying("reconcile", is_whole=True),
    "reconcile findings": saying("reconcile", "findings"),
    "reconcile statement": lambda s: command(
        s, "reconcile", "statement", s.statement, "--day", MONDAY, "--dry-run", is_whole=True
    ),
    "adjust": lambda s: command(s, "adjust", "--wallet", s.busy["id"], "--credit", "1.00", *once()),
    "adjust list": saying("adjust", "list"),
    "suspense list": saying("suspense", "list", is_whole=True),
    "suspense assign": lambda s: command(
        s, "suspense", "assign", suspended(s), "--wallet", s.busy["id"], *WHY
    ),
    "suspense return": lambda s: command(s, "suspense", "return", suspended(s), *once()),
    "reserve fund": lambda s: command(s, "reserve", "fund", "100.00", *once()),
    "reserve defund": lambda s: command(s, "reserve", "defund", "0.01", *once()),
    "reserve list": saying("reserve", "list"),
    "stuck list": saying("stuck", "list", is_whole=True),
    "stuck release": lambda s: deciding(s, "release"),
    "stuck settle": lambda s: deciding(s, "settle"),
    "books close": saying("books", "close", TUESDAY, "--dry-run", is_whole=True),
    "books show": saying("books", "show", MONDAY),
    "books journal": saying("books", "journal", MONDAY, is_whole=True),
    "books trial-balance": saying("books", "trial-balance", MONDAY),
    "books in-flight": saying("books", "in-flight", MONDAY),
    "books statement": lambda s: command(
        s, "books", "statement", s.busy["id"], "--from", SUNDAY, "--to", TUESDAY, is_whole=True
    ),
    "wallets import": importing,
    # It begins by listing every wallet, to pick from.
    "simulate callers": saying(
        "simulate", "callers", "--count", 20, "--caller-rate", 10_000, "--play-money", is_whole=True
    ),
    "restore show": lambda s: restoring(s, "show"),
    "restore adopt": lambda s: restoring(s, "adopt"),
    "restore resume": lambda s: restoring(s, "resume"),
    "rebuild": rebuilding,  # Last, since it stops the server.
}


def check_coverage() -> None:
    listed = set(re.findall(r"^  ([a-z-]+) ", run_lastro("--help").stdout, re.MULTILINE))
    if odd := listed ^ {name.split()[0] for name in CASES}:
        raise LookupError(f"bench/surface/commands.py and lastro --help differ on {sorted(odd)}")
