"""The programs of the Go module in bench/go."""

import functools
import subprocess

from harness.process import ROOT


@functools.cache
def go_program(name):
    """Builds bench/go/NAME and returns the path of the program."""
    subprocess.run([ROOT / "dev", "go", name], check=True)
    return ROOT / "build" / "go" / name
