"""PostgreSQL and PgBouncer from the distribution, on loopback, as root too."""

import os
import shutil
import signal
import socket
import subprocess
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from harness.process import Process, free_port, wait_until

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/lib/postgresql"))

# Neither program runs as root.
_USER = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.getuid() == 0 else {}


@contextmanager
def _lent(directory):
    """Gives a path to the directory that works even if its parents are private, and the options
    that a child needs to use it."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if _USER:
        shutil.chown(directory, "postgres", "postgres")
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}", {"pass_fds": [descriptor], "cwd": "/", **_USER}
    finally:
        os.close(descriptor)


class Database:
    """One database. `through` gives the same one by way of a proxy or a pooler."""

    def __init__(self, port, name):
        self.port = port
        self.name = name
        self.url = f"postgres://lastro@127.0.0.1:{port}/{name}"

    def through(self, port):
        return Database(port, self.name)

    def connect(self, **options):
        return psycopg.connect(self.url, prepare_threshold=None, **options)

    def query(self, sql, *parameters):
        """Runs and commits a statement on a connection of its own, and returns its rows."""
        with self.connect(autocommit=True) as connection:
            cursor = connection.execute(sql, parameters or None)
            return [] if cursor.description is None else cursor.fetchall()

    def value(self, sql, *parameters):
        return self.query(sql, *parameters)[0][0]

    def alter(self, sql):
        """For a script that locks several tables under a running server. It gives way and tries
        again before either of them can be ended for a deadlock."""

        def got_through():
            with suppress(psycopg.errors.LockNotAvailable):
                self.query(f"SET LOCAL lock_timeout = 100; {sql}")
                return True

        wait_until(got_through, "the tables to be free")

    def wait_until_unused(self):
        """A program's sessions outlive it for a moment."""
        others = """SELECT FROM pg_stat_activity WHERE datname = current_database()
                    AND application_name LIKE 'lastro%'"""
        wait_until(lambda: not self.query(others), "lastro's sessions to end")

    def append(self, type="order.placed", key="key", payload="{}"):
        """Commits one event as an outside writer, and returns its id."""
        with self.connect() as connection:
            return append(connection, type, key, payload)


def append(connection, type="order.placed", key="key", payload="{}"):
    """Appends an event to the connection's transaction, and returns its id."""
    sql = "SELECT lastro.append_event(%s, %s, %s)::text"
    return connection.execute(sql, (type, key, payload)).fetchone()[0]


def append_many(database, count, key, type="'order.placed'", start=1):
    """Events whose payloads count up. `key` and `type` are SQL in terms of the number n."""
    database.query(
        f"SELECT count(lastro.append_event({type}, {key}, n)) FROM generate_series(%s::int, %s) n",
        start,
        start + count - 1,
    )


class Postgres(Process):
    """A server. Use it in a `with`. Without `durable` it does not sync, which loses nothing when
    only processes are killed. Other keywords are its settings."""

    def __init__(self, directory, durable=False, **settings):
        self.data = directory / "postgres"
        self.port = free_port()
        self.admin = Database(self.port, "postgres")
        self.settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "dynamic_shared_memory_type": "mmap",
            "fsync": "on" if durable else "off",
            **settings,
        }
        directory.mkdir(parents=True, exist_ok=True)
        super().__init__([], directory / "postgres.log", {"LC_ALL": "C"})

    def __enter__(self):
        with _lent(self.data) as (path, options):
            words = ["-D", path, "-U", "lastro", "-E", "UTF8", "-A", "trust", "--no-sync"]
            subprocess.run(
                [PROGRAMS / "initdb", *words],
                env=self.env,
                stdout=subprocess.DEVNULL,
                check=True,
                **options,
            )
        return self.start()

    def __exit__(self, *_):
        self.crash()

    def start(self):
        with _lent(self.data) as (path, options):
            settings = [f"--{name}={value}" for name, value in self.settings.items()]
            self.command = [PROGRAMS / "postgres", "-D", path, *settings]
            self.spawn(**options)

        def answers():
            assert self.running, self.log
            with suppress(psycopg.OperationalError):
                return self.admin.value("SELECT true")

        wait_until(answers, "PostgreSQL to start", timeout=90)
        return self

    def _end(self, number):
        if self.child is not None:
            self.signal(number)
            self.child.wait(timeout=60)
            self.child = None

    def stop(self):
        self._end(signal.SIGINT)

    def crash(self):
        """Ends every process at once, with no checkpoint: the next start recovers from the log."""
        self._end(signal.SIGQUIT)

    def create_database(self, options=""):
        name = f"test_{uuid.uuid4().hex}"
        self.admin.query(f"CREATE DATABASE {name} {options}")
        return Database(self.port, name)

    def drop(self, database):
        self.admin.query(f"DROP DATABASE {database.name} WITH (FORCE)")


class PgBouncer(Process):
    """A pooler in transaction mode in front of a server. Use it in a `with`."""

    def __init__(self, directory, postgres, pool_size=3):
        self.directory = directory / "pgbouncer"
        self.port = free_port()
        self.configuration = f"""
            [databases]
            * = host=127.0.0.1 port={postgres.port} user=lastro
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = {self.port}
            unix_socket_dir =
            auth_type = any
            pool_mode = transaction
            default_pool_size = {pool_size}
            server_round_robin = 1
        """
        super().__init__([], directory / "pgbouncer.log")

    def __enter__(self):
        with _lent(self.directory) as (path, options):
            (self.directory / "pgbouncer.ini").write_text(self.configuration)
            (self.directory / "pgbouncer.ini").chmod(0o644)
            self.command = ["/usr/sbin/pgbouncer", f"{path}/pgbouncer.ini"]
            self.spawn(**options)

        def listens():
            assert self.running, self.log
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens, "PgBouncer to start")
        return self

    def __exit__(self, *_):
        self.kill()
