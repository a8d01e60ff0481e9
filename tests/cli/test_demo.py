"""tools/demo.sh, with no terminal."""

import json
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import httpx
import pytest

from harness.impostor import silent_port
from harness.lastro import environment
from harness.process import BUILD, ROOT, Process, free_port, wait_until


@pytest.fixture
def start_demo(tmp_path, stack):
    def start(**settings):
        scratch = tmp_path / "a scratch folder"
        scratch.mkdir()
        ports = {f"{name}_ADDR": f"127.0.0.1:{free_port()}" for name in ("GRPC", "HTTP", "METRICS")}
        env = environment({"LASTRO_BUILD": BUILD, "TMPDIR": scratch, **ports, **settings})
        demo = Process([ROOT / "tools/demo.sh"], tmp_path / "demo.log", env)
        demo.spawn()
        stack.callback(demo.kill)
        wait_until(lambda: "Serving until" in demo.log or not demo.running, "the demo", timeout=100)
        return demo

    return start


def paste(demo, title):
    """Runs the call that is printed under a comment, and returns its output."""
    call = re.search(rf"^# {title}.*\n((?:.+\n)+)", demo.log, re.MULTILINE)[1]
    run = subprocess.run(["bash", "-c", call], env=environment({}), capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def is_serving(demo):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(demo.env["HTTP_ADDR"].split(":")[1]))) == 0


def test_it_moves_money_on_its_own_ledger_and_its_calls_work(start_demo):
    demo = start_demo(TB_ADDRESSES=free_port(), LASTRO_TOKEN="left-in-the-shell-by-other-work")
    assert "Wallet 2 has 750, of which 700 is held" in demo.log
    assert "Wallet 3 has 250, of which 0 is held" in demo.log

    wait_until(lambda: '"id":"103"' in paste(demo, "List the holds"), "the monitor's next pass")
    for outcome in ("created", "exists"):
        assert json.loads(paste(demo, "Settle"))["results"][0]["outcome"] == outcome
    _, payee, missing = json.loads(paste(demo, "Read both"))["results"]
    assert (payee["account"]["credits_posted"], missing["found"]) == ("850", False)
    assert 'tbgw_events_total{outcome="exists"} 2' in paste(demo, "See the metrics")

    assert "The wallet has R$ 379.50" in demo.log
    assert len({json.loads(paste(demo, "Pay R"))["id"] for _ in range(2)}) == 1
    assert '"500.00"' in paste(demo, "Read the wallet")
    console, token = re.search(r"console is at (\S+),.*\nIts token is (\S+)", demo.log).groups()
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
        assert "<html" in http.get(console, follow_redirects=True, timeout=30).text
        payments = console.replace("/console", "/v1/payments")
        wait_until(lambda: len(http.get(payments, timeout=30).json()["payments"]) > 5, "traffic")

    demo.signal(signal.SIGTERM)
    assert demo.child.wait(timeout=30) == 0
    assert not is_serving(demo)
    assert list(Path(demo.env["TMPDIR"]).iterdir()) == []


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="no grpcurl on PATH")
def test_its_grpcurl_call_works(start_demo):
    (wallet,) = json.loads(paste(start_demo(), "Read wallet 2 over gRPC"))["results"]
    assert (wallet["found"], wallet["account"]["code"]) == (True, 2)


def test_killing_it_leaves_no_gateway(start_demo):
    demo = start_demo()
    assert is_serving(demo)
    demo.kill()
    wait_until(lambda: not is_serving(demo), "the gateway to stop")


def test_a_taken_port_is_named_with_a_way_out(start_demo):
    with silent_port() as port:
        demo = start_demo(HTTP_ADDR=f"127.0.0.1:{port}")
    assert demo.child.returncode == 1
    assert re.search(rf"HTTP_ADDR: .*{port}.* in use", demo.log), demo.log
    assert "choose others" in demo.log
    assert list(Path(demo.env["TMPDIR"]).iterdir()) == []
