"""The lastro binary, run as a user would run it."""

import http.client
import json
import os
import signal
import subprocess
from contextlib import closing

import tigerbeetle
from prometheus_client.parser import text_string_to_metric_families

from harness.process import BUILD, Process, free_port, wait_until

BINARY = BUILD / "lastro"
TOKEN = "test-token-with-every-scope"


def environment(settings):
    """Only these settings, and none from the shell. A value of None leaves one out."""
    kept = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    given = {name: str(value) for name, value in settings.items() if value is not None}
    return {"PATH": os.environ["PATH"], **kept, **given}


def run_lastro(*arguments, timeout=60, prefix=(), **settings):
    """Runs a command to its end."""
    return subprocess.run(
        [*prefix, BINARY, *map(str, arguments)],
        env=environment(settings),
        capture_output=True,
        text=True,
        timeout=timeout,
    )


class Lastro(Process):
    """A server on its own ports. Without TB_ADDRESSES it uses the embedded ledger.

    As a context manager it starts, and must then stop cleanly: a sanitizer's report fails there.
    """

    default_settings = ()

    def __init__(self, directory, command="gateway", prefix=(), native=False, **settings):
        directory.mkdir(parents=True, exist_ok=True)
        self.data = directory / "data"
        self.token = TOKEN
        self.settings = {
            "GRPC_ADDR": f"127.0.0.1:{free_port()}",
            "HTTP_ADDR": f"127.0.0.1:{free_port()}",
            "METRICS_ADDR": f"127.0.0.1:{free_port()}",
            "NATIVE_ADDR": f"127.0.0.1:{free_port()}" if native else None,
            "LASTRO_TOKEN": TOKEN,
            "LASTRO_DATA": None if "TB_ADDRESSES" in settings else self.data,
            **dict(self.default_settings),
            **settings,
        }
        self.grpc_address = self.settings["GRPC_ADDR"]
        self.http_address = self.settings["HTTP_ADDR"]
        self.metrics_address = self.settings["METRICS_ADDR"]
        self.native_address = self.settings["NATIVE_ADDR"]
        self.url = f"http://{self.http_address}"
        words = [*prefix, BINARY, command]
        super().__init__(words, directory / "lastro.log", environment(self.settings))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.spawn()

        def ready():
            assert self.running, self.log
            return self.ready

        wait_until(ready, "lastro to be ready", timeout=60)
        return self

    def refusal(self, status=1):
        """Starts a server that must fail cleanly, and returns what it said."""
        self.spawn()
        try:
            assert self.child.wait(timeout=60) == status, self.log
        finally:
            self.kill()
        return self.log.splitlines()[-1]

    def stop(self):
        if self.child is None:
            return
        self.signal(signal.SIGTERM)
        try:
            assert self.child.wait(timeout=30) == 0, self.log
        finally:
            self.kill()

    def client(self):
        """An official TigerBeetle client on the native port, to use in a `with`."""
        return tigerbeetle.ClientSync(cluster_id=0, replica_addresses=self.native_address)

    def probe(self, path):
        """The status and text of a page on the metrics listener, or (0, "") if it is down."""
        try:
            with closing(http.client.HTTPConnection(self.metrics_address, timeout=10)) as page:
                page.request("GET", path)
                response = page.getresponse()
                return response.status, response.read().decode()
        except OSError:
            return 0, ""

    @property
    def ready(self):
        return self.probe("/readyz")[0] == 200

    def metric(self, name, **labels):
        """The sum of the series that have this name and these labels."""
        assert self.running, self.log
        # A test's short REQUEST_TIMEOUT_MS applies to this listener too.
        page = wait_until(lambda: self.probe("/metrics")[1], "the metrics")
        # Parsing the whole page is slow, and tests poll this.
        lines = [line for line in page.splitlines() if line.startswith(name)]
        values = [
            sample.value
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        assert values, f"no series {name} {labels}"
        return sum(values)

    def logged(self, event):
        """The structured log lines of one event."""
        lines = (json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{"))
        return [line for line in lines if line["event"] == event]
