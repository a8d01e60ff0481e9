"""Child processes, ports and waiting."""

import asyncio
import os
import random
import re
import resource
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LASTRO_BUILD", ROOT / "build"))

# Not a preexec_fn, which copies this whole process and may deadlock on another thread's lock.
_DIES_WITH_PARENT = ["/usr/bin/setpriv", "--pdeathsig", "KILL"]
_port_claims = []

# For a limit that a test waits out, and that its other steps must beat on a busy machine.
SHORT_MS = 5000


def free_port():
    """A port below the ephemeral range that no other test process will pick."""
    while True:
        port = random.SystemRandom().randrange(10000, 32000)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0lastro-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _port_claims.append(claim)
        if len(_port_claims) > 200:
            _port_claims.pop(0).close()
        return port


def is_held_by_peer(connection):
    """Whether the kernel still has the other end of a loopback connection, even a closed one."""
    try:
        ends = (connection.getpeername()[1], connection.getsockname()[1])
    except OSError:  # It was reset.
        return False
    return bool(re.search(r":{:04X} \w+:{:04X} ".format(*ends), Path("/proc/net/tcp").read_text()))


def raise_file_limit():
    """For thousands of connections from this process."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def wait_until(condition, what, timeout=30):
    """Returns the condition's first true value. It asks ever less often, since asking can cost
    more than what it waits for, so it is no way to time anything."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < timeout, f"gave up waiting for {what}"
        time.sleep(min(0.005 + waited / 5, 0.1))
    return value


class LoopThread:
    """An asyncio loop on a thread of its own, for callers that block."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def close(self):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Process:
    """A server that logs to a file and dies with the thread that started it."""

    def __init__(self, command, log_path, env=None):
        self.command = [str(word) for word in command]
        self.log_path = log_path
        self.env = env
        self.child = None

    def spawn(self, **options):
        with self.log_path.open("ab") as log:
            self.child = subprocess.Popen(
                [*_DIES_WITH_PARENT, *self.command],
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **options,
            )

    def spawn_until_logged(self, words):
        """Spawns it, and waits until it logs these words once more than its earlier runs did."""
        earlier = self.log.count(words) if self.log_path.exists() else 0
        self.spawn()

        def logged():
            was_running = self.running
            has_logged = self.log.count(words) > earlier
            assert has_logged or was_running, self.log
            return has_logged

        wait_until(logged, f"{words!r} in {self.log_path.name}", timeout=60)
        return self

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def signal(self, number):
        self.child.send_signal(number)

    def kill(self):
        if self.child is not None:
            self.child.kill()
            self.child.wait()
            self.child = None

    @contextmanager
    def paused(self):
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.child.pid, os.WSTOPPED)
        try:
            yield
        finally:
            if self.running:
                self.signal(signal.SIGCONT)

    def status(self, key):
        """A number from /proc/PID/status, such as VmRSS (in KiB) or Threads."""
        lines = Path(f"/proc/{self.child.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(key + ":"))

    def peak_mib(self):
        return self.status("VmHWM") / 1024

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
