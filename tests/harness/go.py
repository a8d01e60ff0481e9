"""The programs of the Go module in bench/go."""

import functools
import subprocess

from harness.lastro import TOKEN, environment
from harness.process import ROOT, Process, free_port


@functools.cache
def go_program(name):
    """Builds bench/go/NAME and returns the path of the program."""
    subprocess.run([ROOT / "dev", "go", name], check=True)
    return ROOT / "build" / "go" / name


class GoGateway(Process):
    """The gateway that lastro is compared with. As a context manager it runs."""

    def __init__(self, directory, **settings):
        self.token = TOKEN
        self.grpc_address = f"127.0.0.1:{free_port()}"
        self.http_address = f"127.0.0.1:{free_port()}"
        own = {"GRPC_ADDR": self.grpc_address, "HTTP_ADDR": self.http_address}
        variables = environment({**own, "LASTRO_TOKEN": TOKEN, **settings})
        super().__init__([go_program("gateway")], directory / "go.log", variables)

    def __enter__(self):
        return self.spawn_until_logged(" ready\n")

    def __exit__(self, *_):
        self.kill()
