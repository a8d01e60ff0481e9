"""A thousand people behind one address. docs/benchmarks.md describes the method."""

import json
import os
import subprocess
from contextlib import ExitStack
from typing import Any

from bench.figures import Figure, advantage, parse_options, print_figures, progress
from bench.servers import fresh_directory
from harness.directory import REGION_SETTINGS, join
from harness.go import go_program
from harness.lastro import TOKEN, Lastro
from harness.money import ISPB, Bank, cpf_of
from harness.postgres import Postgres
from harness.process import free_port
from harness.public import create_event, passes_of

PEOPLE = 1000
WINDOW_S = 60
TRAVELLERS = 100  # Of those people, how many already have a wallet in the other region.
SHOPS = 100
PIX_RATE = 100
FLOOD_RATE = 2000
POOL = 5

# Each network's budget a minute, and a device token's for its whole life: docs/rate-limits.md.
BUDGETS = {"Devices": (5, 0), "Signups": (5, 1), "Logins": (20, 10)}


def start_servers(stack: ExitStack) -> tuple[Bank, Bank, Bank]:
    """The venue's region, the other region and the directory."""
    folder = stack.enter_context(fresh_directory())
    postgres = stack.enter_context(Postgres(folder, durable=True))

    def start(name: str, **settings: object) -> Bank:
        own = {"LASTRO_ISPB": ISPB, "DATABASE_URL": postgres.create_database().url}
        server = Lastro(folder / name, "serve", DATABASE_POOL_SIZE=POOL, **own, **settings)
        return stack.enter_context(Bank(stack.enter_context(server)))

    directory = start("directory")
    venue = start("venue", PUBLIC_ADDR=f"127.0.0.1:{free_port()}", **REGION_SETTINGS)
    other = start("other", **REGION_SETTINGS)
    join(venue, directory, "venue")
    join(other, directory, "other")
    return venue, other, directory


def rush(window_s: float) -> dict[str, Any]:
    with ExitStack() as stack:
        venue, other, directory = start_servers(stack)
        shops = [venue.open_wallet() for _ in range(SHOPS)]
        for number in range(TRAVELLERS):
            other.open_wallet(holder={"name": "A Guest", "tax_id": cpf_of(number)})
        passes = passes_of(venue.http, create_event(venue.http, size=PEOPLE))
        plan = {
            "Public": venue.server.settings["PUBLIC_ADDR"],
            "Operator": venue.server.http_address,
            "Directory": directory.server.http_address,
            "Token": TOKEN,
            "Guests": [{"Pass": each, "TaxId": cpf_of(n)} for n, each in enumerate(passes)],
            "Creditors": [{key: shop[key] for key in ("branch", "number")} for shop in shops],
            "Listed": SHOPS + TRAVELLERS,
            "WindowS": window_s,
            "AloneS": window_s / 3,
            "PixRate": PIX_RATE,
            "FloodRate": FLOOD_RATE,
        }
        os.sync()  # Or the set-up's files are written back in the middle of the run.
        output = subprocess.check_output([go_program("venue")], input=json.dumps(plan).encode())
    seen = json.loads(output)
    progress(f"  The abuser: {seen['Flood']}")
    return seen


def excess(flood: dict[str, float]) -> int:
    """What was admitted beyond each budget, given the time and the device tokens obtained."""
    total = 0
    for name, (per_minute, per_token) in BUDGETS.items():
        allowed = int(per_minute * (1 + flood["Seconds"] / 60)) + per_token * flood["Devices"]
        total += max(0, flood[name] - allowed)
    return total


def figures_of(runs: list[dict[str, Any]]) -> list[Figure]:
    def each(key: str) -> list[float]:
        return [run[key] for run in runs]

    excesses = [excess(run["Flood"]) for run in runs]
    during, alone = each("PixRushP99Ms"), each("PixAloneP99Ms")
    return [
        # These two are sums, so that no median hides a bad round.
        Figure("legitimate_refused", [sum(each("Refused"))], "people", at_most=0),
        Figure("abuser_excess", [sum(excesses)], "requests", at_most=0),
        Figure("signup_p99_ms", each("SignupP99Ms"), "ms", at_most=1000),
        Figure("activation_p99_ms", each("ActivationP99Ms"), "ms", at_most=250),
        Figure("directory_lag_ms", each("DirectoryLagMs"), "ms", at_most=500),
        advantage("live_p99_kept", during, alone, "ms", at_least=0.5, less_is_better=True),
    ]


KEYS = [
    "legitimate_refused",
    "abuser_excess",
    "signup_p99_ms",
    "activation_p99_ms",
    "directory_lag_ms",
    "live_p99_kept",
]


def main(arguments: list[str]) -> None:
    options = parse_options("venue", __doc__, KEYS, ["--seconds", str(WINDOW_S), *arguments])
    go_program("venue")
    runs = []
    for _ in range(options.rounds):
        progress(f"{PEOPLE} people arrive within {options.seconds:g} s")
        runs.append(rush(options.seconds))
    print_figures([figure for figure in figures_of(runs) if figure.key in options.figures])
