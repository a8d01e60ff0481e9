"""graphile-worker, from bench/graphile, as a server that the events benchmark can start."""

import functools
import subprocess
from pathlib import Path

from harness.lastro import environment
from harness.postgres import Database
from harness.process import ROOT, Process

CONCURRENCY = 500


@functools.cache
def _program() -> list[str | Path]:
    subprocess.run([ROOT / "dev", "graphile"], check=True)
    return ["node", ROOT / "bench/graphile/worker.js"]


class GraphileWorker(Process):
    """As a context manager it runs."""

    def __init__(self, directory: Path, database: Database, **settings: object) -> None:
        variables = {"DATABASE_URL": database.url, "CONCURRENCY": CONCURRENCY, **settings}
        super().__init__(_program(), directory / "graphile.log", environment(variables))

    def migrate(self) -> None:
        subprocess.run([*self.command, "migrate"], env=self.env, check=True)

    def __enter__(self) -> "GraphileWorker":
        return self.spawn_until_logged("ready\n")

    def __exit__(self, *_: object) -> None:
        self.kill()
