"""The private PostgreSQL of `lastro serve --data DIR`."""

import os
import signal
import stat
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from harness.lastro import Lastro, run_lastro
from harness.process import wait_until
from harness.rail import Rail, echo

ISPB = {"LASTRO_ISPB": "12345678"}


def postmaster(server):
    return int((server.data / "postgres/postmaster.pid").read_text().split()[0])


def has_ended(process):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    return True


def outcome(server, id):
    with Rail(server) as rail:
        return rail.send(echo(id)).json().get("outcome")


@pytest.mark.threaded
def test_it_is_private_and_outlives_every_crash(tmp_path, stack):
    # Too long for a socket's path, under a parent that nobody else may enter, and half made.
    directory = tmp_path / ("a long name " * 10)
    (directory / "data/postgres.new/base").mkdir(parents=True)
    tmp_path.chmod(0o700)
    server = stack.enter_context(Lastro(directory, "serve", PGHOSTADDR="no address", **ISPB))
    assert outcome(server, "first") == "applied"

    cluster = server.data / "postgres"
    assert stat.S_IMODE(cluster.stat().st_mode) == 0o700
    descriptor = os.open(cluster, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    with psycopg.connect(f"host=/proc/self/fd/{descriptor} user=lastro dbname=postgres") as session:
        shown = [
            session.execute(f"SHOW {name}").fetchone() for name in ("listen_addresses", "fsync")
        ]
        assert shown == [("",), ("on",)]

    off = dict.fromkeys(("GRPC_ADDR", "HTTP_ADDR", "METRICS_ADDR"), "off")
    second = run_lastro("serve", "--data", server.data, **ISPB, **off)
    assert second.returncode == 1
    assert str(server.data) in second.stderr

    orphan = postmaster(server)
    server.kill()
    server.start()
    wait_until(lambda: has_ended(orphan), "the first server to go")
    assert (outcome(server, "first"), outcome(server, "second")) == ("duplicate", "applied")

    os.kill(postmaster(server), signal.SIGKILL)
    wait_until(lambda: server.logged("postgres_died"), "lastro to notice")
    assert wait_until(lambda: outcome(server, "second"), "a restart", 60) == "duplicate"

    last = postmaster(server)
    server.stop()
    assert has_ended(last)
    assert not (cluster / "postmaster.pid").exists()


@pytest.mark.unsanitized
def test_a_recovery_that_outlasts_the_start_timeout_is_waited_for(tmp_path, stack):
    with Lastro(tmp_path, "serve", **ISPB) as server:
        cluster = server.data / "postgres"
    # A standby that takes no connections answers as a server in crash recovery does.
    (cluster / "postgresql.auto.conf").write_text("hot_standby = off\n")
    (cluster / "standby.signal").touch()
    server.env["DATABASE_START_TIMEOUT_MS"] = "4000"
    server.spawn()
    stack.callback(server.stop)
    wait_until(lambda: not server.running or server.logged("database_failed"), "five seconds")
    assert server.running, server.log
    (cluster / "promote").touch()
    os.kill(postmaster(server), signal.SIGUSR1)
    wait_until(lambda: server.ready, "the end of the recovery")


def test_missing_programs_are_named(tmp_path):
    result = run_lastro("serve", "--data", tmp_path, POSTGRES_BIN_DIR=tmp_path / "bin", **ISPB)
    assert result.returncode == 1
    assert f"no {tmp_path}/bin/postgres" in result.stderr
