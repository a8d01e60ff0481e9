"""The benchmarks' arithmetic and their refusal to run on nothing."""

import json
import os
import subprocess
import sys

from harness.process import ROOT


def python(*arguments, **variables):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests"), **variables}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_a_figure_is_the_median_of_its_pairs_turned_to_lastros_advantage():
    script = """
from bench.figures import advantage, alternate, print_figures
readings = iter([10, 1, 20, 10, 30, 6])
ours, theirs = alternate(lambda: next(readings), lambda: next(readings))
print_figures([
    advantage("rate", ours, theirs, "calls/s", 3),
    advantage("time", ours, theirs, "ms", 3, less_is_better=True),
])
"""
    _, rate, time, last = python("-c", script).stdout.splitlines()
    assert json.loads(last) == {"rate": 5, "time": 0.2}
    assert rate.endswith("met")
    assert time.endswith("MISSED")


def test_the_gateway_benchmark_refuses_to_run_without_the_server():
    result = python("-m", "bench", "gateway", TIGERBEETLE="no-such-server")
    assert (result.returncode, result.stdout) == (1, "")
    assert "no tigerbeetle on PATH" in result.stderr
