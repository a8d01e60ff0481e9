"""Runs differential_test.c against a fresh real server.

DIFFERENTIAL_SEEDS and DIFFERENTIAL_REQUESTS make it a longer search. With DIFFERENTIAL_RECORD set,
each run also leaves a trace in traces/.
"""

import os
import subprocess
from pathlib import Path

import pytest

from harness.cluster import SERVER
from harness.process import BUILD

SEEDS = os.environ.get("DIFFERENTIAL_SEEDS", "1").split()
REQUESTS = os.environ.get("DIFFERENTIAL_REQUESTS", "1500")


def trace_path(seed):
    version = subprocess.check_output([SERVER, "version"], text=True).split()[-1].split("+")[0]
    return Path(__file__).parent / "traces" / f"{version}-seed-{seed}.gz"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_embedded_ledger_answers_as_a_real_server_does(start_cluster, seed):
    cluster = start_cluster()
    trace = [trace_path(seed)] if "DIFFERENTIAL_RECORD" in os.environ else []
    program = BUILD / "tests" / "ledger_embedded_differential_test"
    command = [program, BUILD / "libtb_client.so", cluster.addresses, seed, REQUESTS, *trace]
    assert subprocess.run(command).returncode == 0
