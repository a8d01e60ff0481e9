"""What every command that `lastro --help` lists must do."""

import json
import re
import shlex
import subprocess

import pytest

from harness.lastro import BINARY, environment, run_lastro
from harness.process import free_port

LISTING = run_lastro("--help").stdout
COMMANDS = [line.split()[0] for line in LISTING.splitlines() if line.startswith("  ")]
every_command = pytest.mark.parametrize("command", COMMANDS)


def swapped(word):
    return word[0] + word[2] + word[1] + word[3:] if word[1] != word[2] else word + "x"


def test_the_commands_are_listed():
    assert {"gateway", "serve", "doctor", "holds"} <= set(COMMANDS)
    assert all(re.search(rf"^  {name} +\w", LISTING, re.MULTILINE) for name in COMMANDS)
    assert (run_lastro().returncode, run_lastro().stderr) == (2, LISTING)
    assert run_lastro("--version").stdout.startswith("lastro 0.")


@every_command
def test_help_has_examples_that_use_the_commands_own_settings(command):
    run = run_lastro(command, "--help")
    assert (run.returncode, run.stdout) == (0, run_lastro("help", command).stdout)
    assert re.findall(r"^  (\d)  \w", run.stdout, re.MULTILINE) == ["0", "1", "2", "3"]

    examples, _, options = run.stdout.partition("\nExample:\n")[2].partition("\n\nOptions ")
    known = set(re.findall(r"^  (--[\w-]+)", options, re.MULTILINE))
    variables = set(re.findall(r"^  --.*, (\w+)$", options, re.MULTILINE))
    calls = re.findall(
        rf"((?:\w+=\S+ )*)lastro {command}\b([^|>&#\n]*)", examples.replace("\\\n", " ")
    )
    assert calls
    for assignments, arguments in calls:
        assert set(re.findall(r"(\w+)=\S+ ", assignments)) <= variables
        flags = {word.partition("=")[0] for word in shlex.split(arguments) if word[:2] == "--"}
        assert flags <= known


@every_command
def test_a_mistyped_command_flag_or_setting_gets_a_suggestion_and_status_2(command, tmp_path):
    (tmp_path / "lastro.conf").write_text("LASTRO_LOGLEVEL = info\n")
    for words, meant in [
        ([swapped(command)], command),
        ([command, "--jsno"], "--json"),
        ([command, "--config", tmp_path / "lastro.conf"], "LASTRO_LOG_LEVEL"),
    ]:
        run = run_lastro(*words)
        assert (run.returncode, run.stdout) == (2, "")
        assert run.stderr.endswith(f"; did you mean {meant}?\n")


def test_a_mistyped_action_gets_a_suggestion_and_status_2():
    actions = {
        (command, action)
        for command in COMMANDS
        for action in re.findall(
            rf"^  .*lastro {command} ([a-z][a-z-]{{2,}})\s",
            run_lastro(command, "--help").stdout.partition("\n\nOptions ")[0] + "\n",
            re.MULTILINE,
        )
    }
    assert {("dead-letters", "list"), ("events", "sinks")} <= actions
    for command, action in actions:
        run = run_lastro(command, swapped(action), LASTRO_URL=f"http://127.0.0.1:{free_port()}")
        assert run.returncode == 2, run.stderr
        assert run.stderr.endswith(f"; did you mean {action}?\n")
    assert "did you mean" not in run_lastro("events", "replay").stderr


@every_command
def test_with_json_a_refusal_is_json_too(command):
    run = run_lastro(command, "--json", "--log-level", "loud")
    error = "LASTRO_LOG_LEVEL must be debug, info, warning, error or off"
    assert (run.returncode, json.loads(run.stdout)) == (2, {"error": error, "exit_status": 2})


def test_with_json_a_failure_is_json_whatever_comes_first_and_whatever_it_quotes():
    assert json.loads(run_lastro("gateway", "--json").stdout)["exit_status"] == 2
    words = [BINARY, "gateway", "--config", b"/no/caf\xe9", "--json"]
    run = subprocess.run(words, env=environment({}), capture_output=True)
    assert json.loads(run.stdout)["error"].startswith("cannot read /no/caf?: ")


def test_a_word_like_no_command_gets_no_guess_and_an_early_option_is_not_quoted():
    assert run_lastro("frobnicate").stderr.endswith("command frobnicate; see lastro --help\n")
    assert run_lastro("dead").stderr.endswith("did you mean dead-letters?\n")
    assert run_lastro("-version").stderr.endswith("did you mean --version?\n")
    run = run_lastro("--token=secret", "gateway")
    assert (run.returncode, "secret" in run.stderr) == (2, False)
    assert "the command comes before its options" in run.stderr


def test_a_mistyped_variable_is_pointed_out_and_other_programs_are_left_alone():
    others = {"NATS_PORT": "1", "HTTP_PROXY": "1", "LASTRO_PORT": "1", "TOKEN": "1", "USER": "1"}
    run = run_lastro("serve", TB_ADDRESS="secret", database_url="secret", **others)
    warnings = [json.loads(line) for line in run.stderr.splitlines()[:-1]]
    assert {(each["event"], each["name"], each["did_you_mean"]) for each in warnings} == {
        ("variable_ignored", "TB_ADDRESS", "TB_ADDRESSES"),
        ("variable_ignored", "database_url", "DATABASE_URL"),
    }
    assert "secret" not in run.stderr
    said = run_lastro("holds", TB_ADRESSES="1").stderr
    assert "ignoring the variable TB_ADRESSES; did you mean TB_ADDRESSES?" in said


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        run = subprocess.run([BINARY, "--version"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, "No space left on device" in run.stderr) == (1, True)
