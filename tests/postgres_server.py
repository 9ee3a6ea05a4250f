"""A real PostgreSQL, started for the tests and the benchmarks in a folder of its own."""

import atexit
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

REQUIRED = "SIDELONG_TEST_POSTGRES"  # set it, and the tests fail where they would be left out
ROLE = "sidelong"


def programs():
    """The folder with `initdb`: conda-forge puts it on the path, and Debian beside the version."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found and find_spec("psycopg") else None


class Server:
    def __init__(self, *settings, standby_of=None):
        # PostgreSQL will not run as root.
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._as = {"user": account.pw_uid, "group": account.pw_gid} if account else {}
        self.folder, self.settings = Path(tempfile.mkdtemp(prefix="sidelong-postgres-")), settings
        self.own(self.folder)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.process = None
        if standby_of:
            self.run(
                "pg_basebackup", "-D", "data", "-R", "-N", "-c", "fast", "-d", standby_of.url("public", "postgres")
            )
            self.start()
            return
        self.run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        self.sql(f"CREATE ROLE {ROLE} LOGIN")

    def own(self, path):
        if self._as:
            shutil.chown(path, **self._as)

    def run(self, program, *arguments, **options):
        command = [programs() / program, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self._as, **options).stdout

    def start(self):
        import psycopg

        settings = (f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", *self.settings)
        command = [programs() / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]
        deadline = time.monotonic() + 120
        while True:
            # After a kill it refuses to start until the last of its earlier processes has gone.
            if not self.process or self.process.poll() is not None:
                with (self.folder / "log").open("a") as log:
                    self.process = subprocess.Popen(command, cwd=self.folder, stderr=log, **self._as)
            try:
                return self.sql("SELECT 1")
            except psycopg.OperationalError:
                assert time.monotonic() < deadline, (self.folder / "log").read_text()
                time.sleep(0.05)

    def processes(self):
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text()
        return [self.process.pid, *map(int, children.split())]

    def cpu_s(self):
        """Of all its processes, those that have ended too."""
        ticks = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[13:15]
        seconds = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
        for process in self.processes():
            with suppress(OSError):
                seconds += int(Path(f"/proc/{process}/schedstat").read_text().split()[0]) / 1e9
        return seconds

    def signal(self, number):
        for process in self.processes():
            with suppress(ProcessLookupError):
                os.kill(process, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def close(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        shutil.rmtree(self.folder)

    def sql(self, statement, *values, schema="public"):
        """As the superuser."""
        import psycopg

        with psycopg.connect(self.url(schema, "postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def url(self, schema, role=ROLE, port=None):
        return f"postgresql://{role}@127.0.0.1:{port or self.port}/postgres?options=-csearch_path%3D{schema}"

    def new_schema(self):
        """An empty one, with the rights that the manual grants."""
        self.sql(f"CREATE SCHEMA {(schema := 's' + secrets.token_hex(6))} AUTHORIZATION {ROLE}")
        return schema

    def dump(self, schema, *options):
        return self.run("pg_dump", "--clean", *options, "--schema", schema, self.url(schema, "postgres"))

    def load(self, dump):
        self.run("psql", "-v", "ON_ERROR_STOP=1", "--single-transaction", self.url("public", "postgres"), input=dump)


@cache
def shared_server():
    """One for the whole run."""
    import pytest

    if not programs():
        message = "PostgreSQL or psycopg is not installed, so the shared gallery's tests were left out"
        (pytest.fail if os.environ.get(REQUIRED) else pytest.skip)(message)
    server = Server("fsync=off", "shared_buffers=16MB")
    atexit.register(server.close)
    return server


class Link:
    """Carries connections to the server, and can cut them or fall silent."""

    def __init__(self, server):
        self._to, self._listener = server.port, socket.create_server(("127.0.0.1", 0))
        self.port, self.up, self.silent, self.fetched = self._listener.getsockname()[1], True, False, 0
        self.cut_after = None  # bytes from a station, after which the answer is lost
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                try:
                    if not self.up:
                        raise ConnectionError
                    far = socket.create_connection(("127.0.0.1", self._to))
                except OSError:
                    near.close()
                    continue
                for ends in ((near, far, False), (far, near, True)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.append(ends[0])
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target, inbound):
        with suppress(OSError):
            while content := source.recv(1 << 16):
                self.fetched += len(content) * inbound
                if not inbound and self.cut_after and self.cut_after in content:
                    self.cut_after = None
                    source.shutdown(socket.SHUT_RDWR)
                if not self.silent:
                    target.sendall(content)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)
        self._sockets.remove(source)

    def cut(self):
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def go_down(self):
        self.up = False
        self.cut()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
