"""Fresh servers for one run, with their files on the checkout's disk: /tmp may be in memory."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.cluster import NO_SERVER, SERVER, Cluster
from harness.process import BUILD


def require_tigerbeetle() -> None:
    if SERVER is None:
        sys.exit(NO_SERVER)


@contextmanager
def fresh_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=BUILD, prefix="bench-") as name:
        yield Path(name)


@contextmanager
def fresh_cluster(replicas: int = 1, options: Sequence[str] = ()) -> Iterator[Cluster]:
    """Not in development mode, so with direct I/O and the full batch size."""
    with (
        fresh_directory() as directory,
        Cluster(directory, replicas, development=False, options=options) as cluster,
    ):
        yield cluster
