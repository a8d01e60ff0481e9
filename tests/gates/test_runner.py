"""The runner's table and exit code, and that the gates see a bad report for what it is."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from gates import kills, stalls
from gates.rig import VIOLATIONS, untruths
from gates.runner import Check, Gate, main
from harness.load import WRITES, run_load, through
from harness.process import ROOT


def gate(name, *checks):
    return Gate(name, lambda _: checks, require=lambda: None)


def rows(capsys):
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_the_table_shows_each_value_beside_its_limit(capsys):
    gates = [
        gate("quick", Check("wait", 0.15, at_most=0.15, beside="direct 3")),
        gate("whole", Check("rate", 12000, at_least=12000), Check("lost", 0, exactly=0)),
    ]
    assert main(gates, []) == 0
    assert rows(capsys) == [
        "gate check measured limit",
        "quick wait 0.15 <= 0.15 met direct 3",
        "whole rate 12,000 >= 12,000 met",
        "whole lost 0 = 0 met",
        "All 3 checks met",
    ]


@pytest.mark.parametrize(
    "check",
    [
        Check("x", 0.151, at_most=0.15),
        Check("x", 4.9, at_least=5),
        Check("x", 1, exactly=0),
        Check("x", 1, exactly=2),
        Check("x", float("nan"), at_most=1),
    ],
)
def test_one_miss_fails_the_run_and_later_gates_still_run(check, capsys):
    assert main([gate("bad", check), gate("good", Check("y", 0, exactly=0))], []) == 1
    _, bad, good, summary = rows(capsys)
    assert bad.endswith("MISSED") and good.endswith("met") and summary == "Missed: bad"


def test_a_gate_that_checks_nothing_has_missed(capsys):
    assert main([gate("empty")], []) == 1
    assert "nothing was checked" in rows(capsys)[1]
    with pytest.raises(ValueError, match="needs one limit"):
        Check("unlimited", 1)


def test_a_shared_server_is_reused_until_a_gate_breaks_off(capsys):
    events = []

    @contextmanager
    def server():
        events.append("start")
        yield
        events.append("stop")

    def use(shared):
        shared.get(server)
        yield Check("fine", 0, exactly=0)

    def break_off(shared):
        yield from use(shared)
        raise TimeoutError("no primary")

    steps = {"first": use, "broken": break_off, "last": use}
    assert main([Gate(name, run, lambda: None) for name, run in steps.items()], []) == 1
    assert events == ["start", "stop"] * 2
    assert rows(capsys)[2:4] == [
        "broken fine 0 = 0 met",
        "broken errors that stopped the gate 1 = 0 MISSED TimeoutError: no primary",
    ]


def test_only_the_named_gates_run_or_need_their_servers(capsys):
    gates = [gate("one", Check("x", 0, exactly=0)), Gate("other", None, lambda: sys.exit("no"))]
    assert main(gates, ["one"]) == 0
    with pytest.raises(SystemExit):
        main(gates, ["one", "typo"])
    assert "no gate is called typo" in capsys.readouterr().err


def test_the_gates_refuse_to_run_without_tigerbeetle():
    settings = {**os.environ, "TIGERBEETLE": "not-installed", "PYTHONPATH": "tests"}
    command = [sys.executable, "-m", "gates"]
    result = subprocess.run(command, cwd=ROOT, env=settings, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "tigerbeetle.com" in result.stderr


def test_every_fault_that_an_audit_reports_is_judged(embedded_server):
    report = run_load(**through(embedded_server), **WRITES, accounts=2, calls=1, audit=True)
    assert report["audit"].keys() - {"passed", "chains", "stored", "missing"} == VIOLATIONS.keys()
    assert untruths(report) == 0
    for kind, meaning in VIOLATIONS.items():
        faulty = {**report, "audit": {**report["audit"], kind: 1}}
        checks = kills.judge_audits(faulty, {**report, "audit_before": report["audit"]})
        assert [check.what for check in checks if not check.judge()[1]] == [meaning]
        assert untruths(faulty) == 1


def test_service_has_returned_only_after_the_last_gap():
    gaps = [{"from_ms": 100, "to_ms": 900}, {"from_ms": 1000, "to_ms": 17_000}]
    report = {"started_unix_ms": 50_000, "gaps": gaps}
    assert stalls.return_ms(report, 51_000) == 16_000
    assert stalls.return_ms(report, 70_000) == 0
