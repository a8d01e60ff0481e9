"""`lastro simulate`, run against a server, and the check of its book against that server's."""

import csv
import json
import signal
from decimal import Decimal

from harness.lastro import BINARY, environment, run_lastro
from harness.process import Process, free_port, wait_until

# What the records say that the rail has settled, in the terms of its statement.
OVER_THE_RAIL = """
    SELECT CASE WHEN inbound THEN rail_id ELSE id::text END, inbound, kind, amount
    FROM lastro.payments
    WHERE kind IN ('pix', 'ted') AND other_wallet IS NULL
      AND CASE WHEN inbound THEN rail_id IS NOT NULL AND state <> 'pending' ELSE state = 'settled' END"""


class Simulator(Process):
    """Options are its flags, and True is a switch. Use it in a `with`."""

    def __init__(self, directory, server, *words, **options):
        directory.mkdir(parents=True, exist_ok=True)
        self.memory = directory / "rail.jsonl"
        self.address = f"127.0.0.1:{free_port()}"
        self.words = words
        self.options = (
            options if words else {"memory": self.memory, "listen": self.address, **options}
        )
        settings = {"LASTRO_URL": server.url, "LASTRO_TOKEN": server.token}
        settings |= {name: server.settings.get(name) for name in ("NATS_URL", "SANDBOX_CLOCK")}
        super().__init__([], directory / "simulate.log", environment(settings))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.child is not None:
            self.stop()

    def start(self, **changes):
        self.options |= changes
        self.command = [BINARY, "simulate", *self.words, "--json", "--play-money"]
        for name, value in self.options.items():
            self.command += [f"--{name.replace('_', '-')}", str(value)]
        starts = self.log.count("simulator_ready") if self.log_path.exists() else 0
        self.spawn()

        def ready():
            was_running = self.running
            has_started = self.log.count("simulator_ready") > starts
            assert has_started or was_running, self.log
            return has_started

        wait_until(ready, "the simulator to start", 60)
        return self

    def finish(self, timeout=60):
        """Waits for a clean end, and returns its counts."""
        try:
            assert self.child.wait(timeout) == 0, self.log
        finally:
            self.kill()
        return json.loads(self.log.splitlines()[-1])

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.finish()

    def statement(self, day):
        run = run_lastro("simulate", "statement", "--memory", self.memory, "--day", day)
        assert run.returncode == 0, run.stderr
        return run.stdout

    def settled(self, *days):
        """Its book for those days, in the form of `recorded`."""
        return sorted(
            (
                line["payment_id"] or line["rail_id"],
                line["direction"] == "in",
                line["kind"],
                int(Decimal(line["amount"]) * 10_000),
            )
            for day in days
            for line in csv.DictReader(self.statement(day).splitlines())
        )


def recorded(database):
    return sorted(database.query(OVER_THE_RAIL))
