"""The Debian package and `cmake --install`, made from the build under test."""

import gzip
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.http_client import HttpLedger
from harness.lastro import Lastro, run_lastro
from harness.process import BUILD, ROOT
from harness.records import open_accounts, outcomes, transfer

pytestmark = pytest.mark.unsanitized

NOBODY = 65534
UNPRIVILEGED = (
    ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--pdeathsig=KILL"]
    if os.geteuid() == 0
    else []
)


def output_of(*words, **options):
    run = subprocess.run(words, capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout + run.stderr


@pytest.fixture
def outside():
    """A directory that any user can use, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="lastro-", dir="/tmp") as name:
        os.chmod(name, 0o1777)
        yield Path(name)


@pytest.fixture
def prefix(outside):
    output_of("cmake", "--install", BUILD, "--prefix", outside / "prefix", umask=0o022)
    return outside / "prefix"


def installed(prefix, directory, command, *arguments, **settings):
    server = Lastro(directory, **settings)
    os.chmod(directory, 0o1777)
    server.command = [*UNPRIVILEGED, "env", "-C", "/", prefix / "bin/lastro", command, *arguments]
    return server


def assert_moves_money_on_its_own(server, prefix):
    with HttpLedger(server) as ledger:
        debit, credit = open_accounts(ledger, 2)
        assert outcomes(ledger.create_transfers([transfer(debit, credit, 7)])) == ["created"]
        assert ledger.lookup_accounts([credit])[0]["credits_posted"] == 7
    assert server.status("Uid") != 0
    mapped = Path(f"/proc/{server.child.pid}/maps").read_text()
    assert f"{prefix}/lib/lastro/libtb_client.so" in mapped
    assert f"{ROOT}/" not in mapped


def test_the_package_is_whole_and_serves_as_an_ordinary_user(outside, embedded_server):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", outside, umask=0o077)
    (package,) = outside.glob("lastro_*.deb")
    assert (
        f"lastro {output_of('dpkg-deb', '-f', package, 'Version')}" == run_lastro("version").stdout
    )
    assert re.search(r"\blibpq5\b.*\blibuv1", output_of("dpkg-deb", "-f", package, "Depends"))
    listing = output_of("dpkg-deb", "--contents", package).splitlines()
    assert {tuple(line.split()[:2]) for line in listing} == {
        (mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx")
    }

    root = outside / "root"
    output_of("dpkg-deb", "--raw-extract", package, root, umask=0o022)
    usr = root / "usr"
    library = usr / "lib/lastro/libtb_client.so"
    assert library.read_bytes() == (BUILD / library.name).read_bytes()
    assert "Apache License" in library.with_suffix(".LICENSE").read_text()
    assert library.name in (usr / "share/doc/lastro/copyright").read_text()
    assert (usr / "share/man/man1/lastro.1.gz").is_file()
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/lastro/lastro.conf\n"
    unit = (usr / "lib/systemd/system/lastro.service").read_text()
    assert "\nExecStart=/usr/bin/lastro serve --config /etc/lastro/lastro.conf\n" in unit
    assert "\nConflicts=lastro-gateway.service\nBefore=lastro-gateway.service\n" in unit

    # As its owner would: by taking the # off a line of the packaged file.
    settings = root / "etc/lastro/lastro.conf"
    settings.write_text(settings.read_text().replace("#LASTRO_ISPB =", "LASTRO_ISPB = 12345678"))
    ledger = {"TB_ADDRESSES": embedded_server.native_address, "LASTRO_DATA": outside / "data"}
    with installed(usr, outside / "run", "serve", "--config", settings, **ledger) as server:
        assert_moves_money_on_its_own(server, usr)
        assert (outside / "data/postgres/PG_VERSION").stat().st_uid == server.status("Uid")


def test_an_installed_copy_can_be_moved_and_runs_as_an_ordinary_user(prefix, embedded_server):
    moved = prefix.rename(prefix.with_name("moved elsewhere"))
    ledger = {"TB_ADDRESSES": embedded_server.native_address}
    with installed(moved, prefix.parent / "run", "gateway", **ledger) as server:
        assert_moves_money_on_its_own(server, moved)
    (moved / "lib/lastro/libtb_client.so").unlink()
    assert f"{moved}/lib/lastro/libtb_client.so: cannot open" in server.refusal()


def test_the_man_page_and_the_annotated_file_say_what_help_does(prefix, tmp_path):
    source = gzip.decompress((prefix / "share/man/man1/lastro.1.gz").read_bytes()).decode()
    groff = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=500n"]
    assert output_of(*groff, "-z", input=source) == ""
    page = output_of(*groff, input=source)
    table = (ROOT / "src/base/settings_table.h").read_text()
    rows = dict(re.findall(r'^    [A-Z]+\((\w+), (?:"(\w+)"|NULL),', table, re.MULTILINE))
    flags = re.findall(r"^ +--([\w-]+)", page.partition("\nOPTIONS")[2], re.MULTILINE)
    assert sorted(flags) == sorted(field.replace("_", "-") for field in rows)
    assert 'lastro dead-letters discard ID --reason "sent by mistake"' in page
    assert "longest wait for a write (1 to 3600000); by default 10000" in page

    text = (prefix / "share/lastro/lastro.conf").read_text()
    assert "# longest wait for a write (1 to 3600000)\n#WRITE_DEADLINE_MS = 10000\n" in text
    names = re.findall(r"^#(\w+) =", text, re.MULTILINE)
    assert sorted(names) == sorted(set(rows.values()) - {"", "LASTRO_CONFIG"})
    # With every default spelt out, it still leaves the choice of a ledger to its owner.
    (tmp_path / "all.conf").write_text(re.sub(r"^#(?=\w+ =)", "", text, flags=re.MULTILINE))
    assert "no ledger" in run_lastro("gateway", "--config", tmp_path / "all.conf").stderr
    assert "LASTRO_ISPB must" in run_lastro("serve", "--config", tmp_path / "all.conf").stderr


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("name", ["lastro.service", "lastro-gateway.service"])
def test_a_unit_is_valid_and_hardened_and_allows_what_lastro_calls(prefix, name):
    unit = prefix / "lib/systemd/system" / name
    assert "lastro" not in output_of("systemd-analyze", "verify", "--man=no", unit)
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)

    def calls(word):
        if not word.startswith("@"):
            return {word}
        lines = output_of("systemd-analyze", "syscall-filter", word).splitlines()
        members = [line.strip() for line in lines if re.fullmatch(r" +[@\w-]+", line)]
        return set().union(*map(calls, members))

    allowed = set()
    for denies, words in re.findall(r"^SystemCallFilter=(~?)(.*)", unit.read_text(), re.MULTILINE):
        named = set().union(*map(calls, words.split()))
        allowed = allowed - named if denies else allowed | named
    assert {"io_uring_setup", "io_uring_enter", "io_uring_register", "fchown"} <= allowed
    assert not {"mount", "ptrace", "setuid"} & allowed
