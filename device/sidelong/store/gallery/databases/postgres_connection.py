"""One connection to a PostgreSQL server: verified, and never waited on for ever."""

import ipaddress
import os
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sidelong.errors import InputError
from sidelong.store.gallery.databases.database import TIMEOUT_S, Check, Row, unchecked

DEFAULTS = {"connect_timeout": 3, "keepalives_idle": 10, "keepalives_interval": 2, "application_name": "sidelong"}
SESSION = (
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'; "
    # From PostgreSQL 14: a statement that is waiting for a lock ends once its station has hung up.
    "SELECT set_config(name, '200', false) FROM pg_settings WHERE name = 'client_connection_check_interval'; "
    "SET lock_timeout = '25s'; "
    "SET idle_in_transaction_session_timeout = '60s'"  # so that a station that dies unheard lets go of its locks
)


def _is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host in ("", "localhost") or host.startswith(("/", "@"))


def connection_parameters(url: str) -> dict[str, Any]:
    """With TLS, and the server's certificate and name verified, unless the host is this machine."""
    try:
        if not url.startswith(("postgresql://", "postgres://")):
            raise ValueError
        given: dict[str, Any] = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):  # libpq's message would repeat the password
        raise InputError("The gallery's address must have the form postgresql://USER@HOST:PORT/DATABASE") from None
    host, address, service = (
        given.get(key) or os.environ.get(f"PG{key.upper()}", "") for key in ("host", "hostaddr", "service")
    )
    if service or not all(map(_is_this_machine, f"{host},{address}".split(","))):
        if given.setdefault("sslmode", "verify-full") != "verify-full":
            raise InputError(f"A gallery on another machine needs sslmode=verify-full, not {given['sslmode']}")
        given["gssencmode"] = "disable"  # libpq would otherwise prefer it to TLS
    return DEFAULTS | given | {"client_encoding": "utf8"}


class Connection(psycopg.Connection[Row]):
    """psycopg waits for ever on a server that has frozen. This one gives up, and can be told to stop."""

    timeout_s = TIMEOUT_S
    check: Check = staticmethod(unchecked)

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        heard, ready = time.monotonic(), None
        while True:
            try:
                wanted = steps.send(ready)
            except StopIteration as finished:
                return finished.value
            if ready := (yield wanted):  # nothing is ready each tenth of a second
                heard = time.monotonic()
                continue
            self.check()
            if time.monotonic() - heard > self.timeout_s:
                raise psycopg.errors.ConnectionTimeout(f"no answer in {self.timeout_s:g} s")


@contextmanager
def closed_on_error(connection: Connection) -> Iterator[None]:
    """Closing also rolls back, and needs no answer."""
    try:
        yield
    except BaseException:
        connection.close()
        raise


def connect(parameters: dict[str, Any]) -> Connection:
    connection = Connection.connect(autocommit=True, **parameters)
    with closed_on_error(connection):
        connection.execute(SESSION)
    return connection
