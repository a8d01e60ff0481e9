"""A real TigerBeetle cluster, from the server that TIGERBEETLE names or that is on PATH."""

import os
import re
import shutil
import subprocess

import tigerbeetle

from harness.process import Process, free_port
from harness.wire import WireClient

SERVER = shutil.which(os.environ.get("TIGERBEETLE", "tigerbeetle"))
NO_SERVER = "no tigerbeetle on PATH: get it from https://tigerbeetle.com/#install"

BUNDLED_RELEASE, NEWEST_RELEASE = "0.17.0", "0.17.9"
NEWEST_LIBRARY = os.environ.get("TIGERBEETLE_NEWEST_LIBRARY")


def server_release():
    said = subprocess.run([SERVER, "version"], capture_output=True, text=True, check=True).stdout
    return re.search(r"\d+\.\d+\.\d+", said)[0]


class Replica(Process):
    def start(self):
        self.spawn_until_logged("listening on")


class Cluster:
    """Formats fresh data files. As a context manager it runs, and then deletes them."""

    def __init__(self, directory, replicas=1, development=True, cluster_id=0, options=()):
        directory.mkdir(parents=True, exist_ok=True)
        self.cluster_id = cluster_id
        self.batch_max = 253 if development else 8189
        self.ports = [free_port() for _ in range(replicas)]
        self.addresses = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        self.files = [directory / f"{index}.tigerbeetle" for index in range(replicas)]
        self.replicas = []
        mode = ["--development"] if development else []
        for index, file in enumerate(self.files):
            identity = [f"--cluster={cluster_id}", f"--replica={index}"]
            subprocess.run(
                [SERVER, "format", *identity, f"--replica-count={replicas}", *mode, file],
                check=True,
                capture_output=True,
            )
            command = [SERVER, "start", f"--addresses={self.addresses}", *mode, *options, file]
            self.replicas.append(Replica(command, file.with_suffix(".log")))

    def __enter__(self):
        for replica in self.replicas:
            replica.start()
        return self

    def __exit__(self, *_):
        for replica, file in zip(self.replicas, self.files, strict=True):
            replica.kill()
            file.unlink()

    @property
    def settings(self):
        """What points lastro at this cluster."""
        return {"TB_ADDRESSES": self.addresses, "TB_CLUSTER_ID": self.cluster_id}

    def client(self):
        """An official client, to use in a `with`."""
        return tigerbeetle.ClientSync(cluster_id=self.cluster_id, replica_addresses=self.addresses)

    def primary(self):
        """The latest view that a replica has logged taking charge of, and that replica."""
        view = max(
            (
                int(number)
                for replica in self.replicas
                for number in re.findall(r"view=(?:\d+\.\.)?(\d+) primary", replica.log)
            ),
            default=0,
        )
        return view, self.replicas[view % len(self.replicas)]

    def evict_everyone(self):
        """Fills the 64 sessions, evicting whoever sends nothing meanwhile."""
        port = self.ports[self.replicas.index(self.primary()[1])]
        for _ in range(64 + 8):  # Spare ones, for a request that was already on its way.
            # Not the official client, whose first call takes 600 ms.
            with WireClient(f"127.0.0.1:{port}", cluster=self.cluster_id) as client:
                client.register()
