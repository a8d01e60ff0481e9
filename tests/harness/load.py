"""`lastro bench`, the one load generator. Options are its flags with underscores, such as
allow_writes=True or tb_addresses=...; None and False leave one out."""

import json
import signal
import tempfile
from pathlib import Path

from harness.lastro import BINARY, environment
from harness.process import Process, wait_until

WRITES = {"operation": "create_transfers", "allow_writes": True}
DEGRADED = 3


def flags(options):
    return [
        f"--{name.replace('_', '-')}={value}"
        for name, value in options.items()
        if value is not None and value is not False
    ]


def through(server, protocol="grpc"):
    """The options that send the load to a gateway: grpc, grpcs, http or https."""
    address = server.grpc_address if protocol.startswith("grpc") else server.http_address
    return {"gateway": f"{protocol}://{address}", "token": server.token}


def directly(cluster):
    """The options that name a cluster. With a gateway's too, only set-up and audits go there."""
    return {"tb_addresses": cluster.addresses, "tb_cluster_id": cluster.cluster_id}


def lasting(seconds):
    """The options of a timed run, whose first eighth is warm-up."""
    return {"duration_ms": round(seconds * 1000), "warmup_ms": round(seconds * 125)}


class Load(Process):
    """As a context manager it runs in the background, and is entered once calls are flowing."""

    def __init__(self, **options):
        self.directory = tempfile.TemporaryDirectory()
        command = [BINARY, "bench", "--json", *flags(options)]
        super().__init__(command, Path(self.directory.name) / "bench.log", environment({}))

    def __enter__(self):
        self.spawn()
        wait_until(lambda: not self.running or "load started" in self.log, "the load", timeout=300)
        return self

    def __exit__(self, *_):
        self.kill()
        self.directory.cleanup()

    def report(self, exit_codes=(0,), timeout=600):
        """Waits for the end. The default demands that every call succeeded."""
        assert self.child.wait(timeout=timeout) in exit_codes, self.log
        return json.loads(next(x for x in self.log.splitlines() if x.startswith('{"profile"')))

    def finish(self, exit_codes=(0, DEGRADED)):
        """Starts no more calls, and returns the report."""
        self.signal(signal.SIGINT)
        return self.report(exit_codes)


def run_load(exit_codes=(0,), **options):
    """Runs a load to its end and returns the report."""
    with Load(**options) as load:
        return load.report(exit_codes)
