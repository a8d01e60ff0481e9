"""The callers in examples/, against real gateways that lose, refuse and apply their writes."""

import http.client
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness.http_client import HttpLedger
from harness.lastro import TOKEN, Lastro
from harness.process import ROOT, free_port, wait_until
from harness.proxy import Proxy
from harness.records import new_id, open_accounts

pytestmark = pytest.mark.unsanitized

EXAMPLES = ROOT / "examples"


class Balancer(HTTPServer):
    """Gives each try to the next of `steps`, which makes its answer or, with None, hangs up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.server.bodies.append(body)
            answer = self.server.steps[len(self.server.bodies) - 1](self, body)
            if answer is not None:
                status, content = answer
                self.send_response(status)
                self.send_header("Content-Length", len(content))
                self.send_header("Retry-After", "1")  # Some libraries then resend on their own.
                self.end_headers()
                self.wfile.write(content)

    def __init__(self, steps):
        super().__init__(("127.0.0.1", free_port()), self.Handler)
        self.steps, self.bodies = steps, []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def forward_to(server, **replaced):
    def step(request, body):
        connection = http.client.HTTPConnection(server.http_address, timeout=30)
        headers = {"Authorization": request.headers["Authorization"], **replaced}
        connection.request("POST", request.path, body, headers)
        with connection.getresponse() as response:
            return response.status, response.read()

    return step


@pytest.fixture
def caller(request, tmp_path):
    source = EXAMPLES / request.param
    if source.suffix == ".go":
        subprocess.run(["go", "build", "-o", tmp_path / "transfer", source], check=True)
        return [tmp_path / "transfer"]
    runners = {".py": [sys.executable], ".mjs": ["node"], ".exs": ["elixir", "--erl", "+S 1"]}
    return [*runners[source.suffix], source]


@pytest.mark.parametrize(
    "caller", sorted(path.name for path in EXAMPLES.glob("transfer.*")), indirect=True
)
def test_a_caller_tells_the_truth_and_pays_once(caller, embedded_server, stack, tmp_path):
    link = stack.enter_context(Proxy(int(embedded_server.native_address.rpartition(":")[2])))
    gateway = stack.enter_context(Lastro(tmp_path, TB_ADDRESSES=link.port))
    ledger = stack.enter_context(HttpLedger(embedded_server))
    debit, credit = open_accounts(ledger, 2)
    amount = 2**53 + 1

    healthy = forward_to(embedded_server)
    refused = forward_to(embedded_server, Authorization="Bearer revoked")

    def ledger_stalls(request, body):
        def sent():
            with link.holding("replies"):
                answer = forward_to(gateway, **{"Request-Timeout-Ms": "300"})(request, body)
            return answer[0] == 200 and answer  # If not, it expired behind the lane's probe.

        return wait_until(sent, "a write to reach the stalled ledger")

    def applied_then(answer):
        return lambda request, body: healthy(request, body) and answer

    def run(*steps, id, to=credit):
        with Balancer(steps) as balancer:
            url = f"http://127.0.0.1:{balancer.server_port}"
            settings = {"LASTRO_URL": url, "LASTRO_TOKEN": TOKEN, "TRIES": str(len(steps))}
            ended = subprocess.run(
                [*caller, *map(str, (id, debit, to, amount))],
                env={"PATH": os.environ["PATH"], "HOME": tmp_path, "LANG": "C.UTF-8", **settings},
                capture_output=True,
                text=True,
            )
        assert (len(set(balancer.bodies)), ended.stderr) == (1, "")
        return ended.stdout.strip(), ended.returncode, len(balancer.bodies)

    def payments():
        return divmod(ledger.lookup_accounts([credit])[0]["credits_posted"], amount)

    first, second = new_id(), new_id()
    assert run(refused, refused, id=first) == ("not_sent unauthenticated", 1, 2)
    assert payments() == (0, 0)

    assert run(ledger_stalls, refused, id=first) == ("unknown deadline_exceeded", 3, 2)
    assert run(applied_then(None), healthy, healthy, id=first) == ("applied", 0, 2)
    assert payments() == (1, 0)

    # A proxy's errors, in JSON or not, come after the write was applied.
    errors = applied_then((503, b'{"code": "unavailable"}')), applied_then((502, b"<h1>502</h1>"))
    assert run(*errors, refused, id=second) == ("unknown no_answer", 3, 3)
    assert payments() == (2, 0)

    steps = refused, healthy, healthy
    assert run(*steps, id=new_id(), to=new_id()) == ("failed credit_account_not_found", 1, 2)
    assert run(healthy, healthy, id=new_id()) == ("applied", 0, 1)
    assert payments() == (3, 0)
