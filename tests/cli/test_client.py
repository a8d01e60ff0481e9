"""What the commands that call a running server say when a call goes wrong."""

import subprocess

import pytest

from harness.lastro import BINARY, environment, run_lastro
from harness.process import free_port
from harness.receiver import Receiver

FUND = ("reserve", "fund", "1.00", "--reason", "cushion", "--idempotency-key", "T-1")


def doubts(url, *words):
    run = run_lastro(*words, LASTRO_URL=url, LASTRO_TOKEN="token")
    assert run.returncode == 1, run.stderr
    return "The outcome is unknown" in run.stderr


def test_a_change_that_may_have_been_made_is_never_reported_as_a_plain_failure(embedded_server):
    with Receiver(lambda _: 504) as proxy:
        assert doubts(proxy.url, *FUND)
        assert not doubts(proxy.url, *FUND, "--dry-run")
    assert not doubts(f"http://127.0.0.1:{free_port()}", *FUND)
    assert not doubts(embedded_server.url, *FUND)


@pytest.mark.parametrize(
    "words",
    [
        "books close 2027-03-01 --reason",
        "dead-letters discard 1 --note",
        "events --from-position 1 replay",
        "participants import contas.csv --note",
        "restore resume --reason",
        "stuck release 1 --reason",
        "suspense assign 1 --reason why --wallet",
        "wallets import contas.csv --reason",
    ],
)
def test_an_option_that_is_not_utf_8_is_named_and_never_left_out(words, tmp_path):
    (tmp_path / "contas.csv").write_text(
        "branch,number,name,tax_id,balance\n1,100,Titular de Teste,39053344705,1.00\n"
    )
    settings = {"LASTRO_URL": f"http://127.0.0.1:{free_port()}", "LASTRO_TOKEN": "token"}
    command = [BINARY, *words.split(), "devolução".encode("latin-1")]
    run = subprocess.run(command, env=environment(settings), cwd=tmp_path, capture_output=True)
    assert (run.returncode, b"must be UTF-8" in run.stderr) == (2, True), run.stderr
