"""`lastro simulate`, run against a server, and the check of its book against that server's."""

import csv
import json
import signal
from decimal import Decimal

from harness.lastro import BINARY, environment, run_lastro
from harness.process import Process, free_port

# What the records say that the rail has settled, in the terms of its statement.
OVER_THE_RAIL = """
    SELECT CASE WHEN inbound THEN rail_id ELSE id::text END, inbound, kind, amount
    FROM lastro.payments
    WHERE kind IN ('pix', 'ted') AND other_wallet IS NULL
      AND CASE WHEN inbound THEN state <> 'pending' ELSE state = 'settled' END"""

# What enough of its traffic, with faults, leaves in the records.
EVERY_SORT = {
    *(
        f"{kind} {way}{back}"
        for kind in ("pix", "ted")
        for way in ("in", "out")
        for back in ("", " return")
    ),
    *("internal out", "med out", "MANU", "DICT", "QRES", "QRDN"),
    *("scheduled", "cancelled", "suspended", "key_not_found", "rejected_by_rail", "never_received"),
}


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
        return self.spawn_until_logged("simulator_ready")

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

    def records(self):
        """The whole lines of its memory."""
        return [json.loads(line) for line in self.memory.read_text().split("\n")[:-1]]

    def messages(self):
        return [record["message"] for record in self.records() if "message" in record]

    def made(self):
        """How many Pix and TEDs it has brought, or given notice of."""
        brought = [message for message in self.messages() if "debtor" in message]
        return len({each.get("end_to_end_id") or each["control_number"] for each in brought})

    def agrees_with(self, database, *days):
        """Whether no notice is open, and its book for those days is that of the records."""
        latest = {each["id"]: each.get("message") for each in self.records() if "id" in each}
        is_waiting = any(each and each["event"] == "pix.notice" for each in latest.values())
        return not is_waiting and self.settled(*days) == recorded(database)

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


def missing_sorts(database):
    sql = """SELECT DISTINCT unnest(ARRAY[
                 kind || CASE WHEN inbound THEN ' in' ELSE ' out' END
                      || CASE WHEN facts ? 'return_reason' THEN ' return' ELSE '' END,
                 CASE WHEN facts ? 'scheduled_for' THEN 'scheduled' END,
                 state, reason, facts ->> 'instrument', facts ->> 'rail_reason'])
             FROM lastro.payments, CAST(details AS jsonb) AS facts"""
    return EVERY_SORT - {sort for (sort,) in database.query(sql)}
