"""Settings as a user meets them: in the manual, in --help and in errors."""

import re
import shutil
import subprocess
import sys

import pytest

from harness.lastro import BINARY, Lastro, run_lastro
from harness.process import ROOT

PAGE = ROOT / "docs/settings.md"


def test_the_manual_lists_every_row_of_the_table(tmp_path):
    fresh = shutil.copy(PAGE, tmp_path / "settings.md")
    subprocess.run(
        [sys.executable, ROOT / "tools/manual/settings_page.py", BINARY, fresh], check=True
    )
    assert PAGE.read_text() == fresh.read_text(), "run ./dev docs"

    table = (ROOT / "src/base/settings_table.h").read_text()
    rows = re.findall(r'^    [A-Z]+\((\w+), (?:"(\w+)"|NULL),', table, re.MULTILINE)
    listed = re.findall(r"^\| `--([\w-]+)` \| `?(\w*)`? \|", PAGE.read_text(), re.MULTILINE)
    assert sorted(listed) == sorted((field.replace("_", "-"), name) for field, name in rows)


def test_the_manuals_example_file_is_read(tmp_path):
    example = re.search(r"```ini\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]
    (tmp_path / "lastro.ini").write_text(example)
    run = run_lastro("gateway", "--config", tmp_path / "lastro.ini", "--tb-addresses", "0")
    assert (run.returncode, 'entry 1, "0"' in run.stderr) == (2, True)


def test_help_shows_a_commands_own_settings_whatever_else_is_wrong():
    run = run_lastro("gateway", "--no-such-flag", "--help", WRITE_DEADLINE_MS="soon")
    assert run.returncode == 0
    assert "--write-deadline-ms N, WRITE_DEADLINE_MS\n" in run.stdout
    assert "(default 10000; 1 to 3600000)" in run.stdout
    assert "--instances" not in run.stdout


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_a_utf_16_file_is_refused_as_such(tmp_path, encoding):
    (tmp_path / "lastro.ini").write_text("# note\nTB_CLUSTER_ID=7\n", encoding=encoding)
    run = run_lastro("gateway", LASTRO_CONFIG=tmp_path / "lastro.ini")
    assert run.returncode == 2
    assert "line 1: the file is UTF-16 or binary" in run.stderr


def test_an_unknown_log_level_is_refused():
    run = run_lastro("gateway", LASTRO_LOG_LEVEL="loud")
    assert (run.returncode, "LASTRO_LOG_LEVEL must be debug" in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("command", "name", "value"),
    [
        ("gateway", "HTTP_ADDR", "8080"),
        ("gateway", "NATIVE_ADDR", "127.0.0.1:0"),
        ("gateway", "LASTRO_TOKEN", "two words"),
        ("gateway", "TLS_KEY", "alone.pem"),
        ("serve", "LASTRO_ISPB", None),
        ("serve", "PIX_IN_FEE", "free"),
        ("serve", "DATABASE_URL", "mysql://elsewhere"),
        ("holds", "LASTRO_DATA", None),
        ("rebuild", "LASTRO_DATA", None),
    ],
)
def test_a_missing_or_malformed_setting_is_a_usage_error(tmp_path, command, name, value):
    said = Lastro(tmp_path, command, **{"LASTRO_ISPB": "12345678", name: value}).refusal(2)
    assert name in said or "--data" in said


def test_a_file_that_may_yet_appear_is_not_a_usage_error(tmp_path):
    assert "cannot read" in Lastro(tmp_path, LASTRO_TOKENS_FILE=tmp_path / "later").refusal(1)
