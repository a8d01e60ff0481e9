"""The money path on fresh, durable servers, and the load that bench/go/railload puts on it."""

import json
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.servers import fresh_cluster, fresh_directory
from harness.cluster import Cluster
from harness.go import go_program
from harness.lastro import BINARY, Lastro
from harness.money import ISPB, NOON, Bank
from harness.nats import Nats
from harness.postgres import Database, Postgres
from harness.process import wait_until
from harness.rail import wait_for_consumer

Report = dict[str, float]


def durable_postgres(directory: Path) -> Postgres:
    return Postgres(directory, durable=True, shared_buffers="1GB", max_wal_size="8GB")


def wait_for_checkpoint(database: Database) -> None:
    """Until the books have summed every posting, as they do once the hour has turned."""
    is_summed = """SELECT (SELECT max(booked_at) FROM lastro.postings)
                          < (SELECT max(until) FROM lastro.checkpoints)"""
    wait_until(lambda: database.value(is_summed), "the hour's checkpoint", 600)


@dataclass
class MoneySite:
    directory: Path
    cluster: Cluster
    postgres: Postgres
    database: Database
    nats: Nats
    server: Lastro
    bank: Bank

    def _command(self, mode: str, over_nats: bool, options: dict[str, object]) -> list[str]:
        flags = {"http": self.server.http_address, "token": self.server.token}
        flags |= {"wallets": self.directory / "wallets.json", **options}
        flags |= {"nats": self.nats.url} if over_nats else {}
        return [go_program("railload"), mode, *(f"-{key}={value}" for key, value in flags.items())]

    def load(self, mode: str, over_nats: bool = True, **options: object) -> Report:
        """Runs railload to its end. The keywords are its flags."""
        return json.loads(subprocess.check_output(self._command(mode, over_nats, options)))

    @contextmanager
    def live_pix(self, per_s: int) -> Iterator[Report]:
        """Pix credits on a timetable while the block lasts. Fills the report at its end."""
        report: Report = {}
        command = self._command("in", True, {"rate": per_s, "count": 10**9, "window": 16384})
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            try:
                yield report
            finally:
                child.send_signal(signal.SIGTERM)
            report.update(json.loads(child.communicate()[0]))

    def open_wallets(self, count: int, funds: str | None = None) -> None:
        self.load("open", count=count, window=256)
        if funds is not None:
            self.load("in", count=count, pick="each", amount=funds, window=4096)

    def cpu_seconds(self) -> dict[str, float]:
        """What each server has used so far."""
        backends = self.postgres.admin.query("SELECT pid FROM pg_stat_activity")
        meters: dict[str, Callable[[], float]] = {
            "lastro": self.server.cpu_seconds,
            "tigerbeetle": self.cluster.replicas[0].cpu_seconds,
            "nats": self.nats.cpu_seconds,
            "postgres": lambda: sum(_cpu_seconds(pid) for (pid,) in backends),
        }
        return {name: meter() for name, meter in meters.items()}


def _cpu_seconds(pid: int) -> float:
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
    except OSError:  # It has ended since.
        return 0


@contextmanager
def money_site(binary: Path = BINARY, **settings: object) -> Iterator[MoneySite]:
    """Its clock starts at noon on a business day, unless the settings say otherwise."""
    go_program("railload")
    with (
        fresh_directory() as directory,
        fresh_cluster() as cluster,
        durable_postgres(directory) as postgres,
        Nats(directory) as nats,
    ):
        database = postgres.create_database()
        needed = {"LASTRO_ISPB": ISPB, "DATABASE_URL": database.url, "NATS_URL": nats.url}
        needed |= {"SANDBOX_CLOCK": NOON, **cluster.settings}
        server = Lastro(directory, "serve", **{**needed, **settings})
        server.command[0] = str(binary)
        with server, Bank(server, database) as bank:
            wait_for_consumer(server)
            yield MoneySite(directory, cluster, postgres, database, nats, server, bank)
