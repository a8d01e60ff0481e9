"""The commands that the README and the tutorial show give the output that they show."""

import os
import re
import signal
from contextlib import suppress

import pytest

from harness.lastro import environment
from harness.process import BUILD, ROOT, Process, free_port

pytestmark = pytest.mark.unsanitized

LISTENERS = {"HTTP_ADDR": 8080, "METRICS_ADDR": 9464, "GRPC_ADDR": 50051, "rail": 8090}


def blocks_of(page):
    return re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def follow(script, directory, **settings):
    """Runs it on free ports. Each line that it shows as a comment must come, in order."""
    for name, port in LISTENERS.items():
        settings[name] = f"127.0.0.1:{free_port()}"
        script = script.replace(f"127.0.0.1:{port}", settings[name])
    env = environment({"PATH": f"{BUILD}:{os.environ['PATH']}", **settings})
    shell = Process(["bash", "-ec", script], directory / "output", env)
    shell.spawn(cwd=directory, start_new_session=True)
    try:
        assert shell.child.wait(timeout=110) == 0, shell.log
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.child.pid, signal.SIGKILL)
    shown = re.findall(r"^# (.*)", script, re.MULTILINE)
    lines = iter(shell.log.splitlines())
    assert shown
    for expected in shown:
        pattern = ".*".join(map(re.escape, expected.split("...")))
        assert any(re.fullmatch(pattern, line) for line in lines), (expected, shell.log)


def test_the_tutorial_works(tmp_path):
    patient = {"MONEY_DEADLINE_MS": 30_000, "READ_DEADLINE_MS": 10_000, "WEBHOOK_RETRY_MS": 100}
    follow("".join(blocks_of("docs/tutorial.md")), tmp_path, **patient)


def test_the_readme_puts_a_gateway_in_front_of_a_cluster(start_cluster, tmp_path):
    [block] = [block for block in blocks_of("README.md") if "build/lastro gateway" in block]
    script = block.replace("./dev build\n", "").replace("build/lastro", "lastro")
    script = script.replace("TB_ADDRESSES=3000", f"TB_ADDRESSES={start_cluster().addresses}")
    follow(script.replace("lastro doctor", "lastro doctor || [ $? = 3 ]"), tmp_path)
