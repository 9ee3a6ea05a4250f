"""A PostgreSQL server that holds the gallery of several stations."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg

from sidelong.errors import InputError, Unavailable
from sidelong.store.gallery.databases.database import (
    TABLES,
    TIMEOUT_S,
    Access,
    Check,
    Lost,
    Row,
    Transaction,
    Unreachable,
    unchecked,
)
from sidelong.store.gallery.databases.postgres_connection import (
    Connection,
    closed_on_error,
    connect,
    connection_parameters,
)

# One entry for each format, never changed once released.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        *(table.format(bytes="BYTEA", serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY") for table in TABLES),
        "ALTER TABLE views ALTER template SET STORAGE EXTERNAL",  # ciphertext does not compress
        "CREATE TABLE stations (id TEXT PRIMARY KEY, name TEXT NOT NULL, seen TIMESTAMPTZ NOT NULL, "
        "change BIGINT NOT NULL, unfinished_erasures INTEGER NOT NULL, keys TEXT NOT NULL)",
        "CREATE TABLE gallery_format (version INTEGER NOT NULL)",
        "INSERT INTO gallery_format VALUES (0)",
    ),
)
CHANNEL = "sidelong_gallery"
# Advisory locks. A change holds the first throughout. It takes the second only to commit, which audits share: so a
# long import delays no attempt, yet no change commits between an attempt's reading and its audit entry.
CHANGING, COMMITTING = 0x534C474C01, 0x534C474C02
BEGIN = {
    Access.READ: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    Access.AUDIT: f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock_shared({COMMITTING})",
    Access.CHANGE: f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({CHANGING})",
}
# A station that falls silent while it shares COMMITTING holds up the next change, and every attempt behind that.
BRIEFLY = "SET LOCAL idle_in_transaction_session_timeout = '3s'"
MAX_IDLE = 2  # an enrolment uses two at once
SLOW_S = 2.5  # a failure that took longer is not tried again at once


class PostgresTransaction(Transaction):
    def __init__(self, connection: psycopg.Connection[Row]) -> None:
        self.connection = connection

    def execute(self, statement: str, *values: Any) -> list[Row]:
        cursor = self.connection.execute(statement.replace("?", "%s").encode(), values, binary=True)
        return cursor.fetchall() if cursor.description else []

    def execute_many(self, statement: str, rows: Sequence[Row]) -> None:
        for row in rows:
            self.execute(statement, *row)

    def discard(self, table: str, where: str, *values: Any) -> None:
        self.execute(f"DELETE FROM {table} WHERE {where}", *values)

    def format(self) -> int:
        """0 for a database that holds no gallery."""
        query = (
            "SELECT 1 FROM pg_tables WHERE tablename = 'gallery_format' AND schemaname = ANY(current_schemas(false))"
        )
        return int(self.execute("SELECT version FROM gallery_format")[0][0]) if self.execute(query) else 0


class PostgresDatabase:
    def __init__(self, url: str) -> None:
        self._parameters = given = connection_parameters(url)
        port = f":{given['port']}" if "port" in given else ""
        self.name = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"
        self._idle: list[Connection] = []
        self._listener: Connection | None = None
        self.failure: str | None = None  # why it could not be reached, until it is again
        self._retry_at = 0.0

    def migrate(self, first_row: Row | None) -> None:
        """Brings the tables up to date. Only with the `gallery` table's row does it start on an empty database."""
        with self.transaction(Access.READ) as db:
            if db.format() == len(MIGRATIONS):
                return
        with self.transaction(Access.CHANGE) as db:
            version = db.format()  # asked again: another station may have just done it
            if version > len(MIGRATIONS):
                raise InputError(f"{self.name} has format {version}; this Sidelong reads up to {len(MIGRATIONS)}")
            if not (version or first_row):
                raise Lost(f"{self.name} holds no gallery. Check the address, or restore the server")
            for statements in MIGRATIONS[version:]:
                for statement in statements:
                    db.execute(statement)
            db.execute("UPDATE gallery_format SET version = ?", len(MIGRATIONS))
            if first_row and not version:
                db.insert("gallery", [first_row])

    def _begin(self, access: Access, check: Check, timeout_s: float) -> Connection:
        while True:
            try:
                connection, reused = self._idle.pop(), True
            except IndexError:
                connection, reused = connect(self._parameters), False
            connection.check, connection.timeout_s = check, timeout_s
            try:
                with closed_on_error(connection):
                    connection.execute(BEGIN[access] + (f"; {BRIEFLY}" if access is Access.AUDIT else ""))
                return connection
            except psycopg.OperationalError as error:  # one that lay idle may be from before the server's restart
                if not reused or isinstance(error, psycopg.errors.ConnectionTimeout | psycopg.errors.LockNotAvailable):
                    raise

    @contextmanager
    def transaction(
        self, access: Access, check: Check = unchecked, timeout_s: float = TIMEOUT_S
    ) -> Iterator[PostgresTransaction]:
        if time.monotonic() < self._retry_at:
            raise Unreachable(self.failure)
        with self._our_errors():
            connection = self._begin(access, check, timeout_s)
            with closed_on_error(connection):
                yield PostgresTransaction(connection)
                if access is Access.CHANGE:
                    connection.execute(f"{BRIEFLY}; NOTIFY {CHANNEL}; SELECT pg_advisory_xact_lock({COMMITTING})")
                check()
                connection.check = unchecked  # a commit that is on its way cannot be called back
                connection.execute("COMMIT")
        self.failure = None
        if len(self._idle) < MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.close()

    @contextmanager
    def _our_errors(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except psycopg.errors.UndefinedTable as error:
            raise Lost(f"{self.name} no longer holds the gallery. Restore the server") from error
        except psycopg.Error as error:
            why = str(error).partition("\n")[0].rpartition(" failed: ")[2].rstrip(".")  # without libpq's hints
            # Classes 08 and 57P: the connection broke, or the server is going down or coming up.
            if isinstance(error, psycopg.OperationalError) and (error.sqlstate or "08").startswith(("08", "57P")):
                self.failure = f"The gallery's server {self.name} cannot be reached: {why}"
                took_s = time.monotonic() - began
                self._retry_at = time.monotonic() + min(2 * took_s, TIMEOUT_S) if took_s > SLOW_S else 0.0
                raise Unreachable(self.failure) from error
            kind = InputError if isinstance(error, psycopg.DataError) else Unavailable
            raise kind(f"Cannot use the gallery {self.name}: {why}") from error

    def wait_for_change(self, seconds: float, stopping: threading.Event) -> None:
        """Returns early when told of one. It also finds out, off any attempt's time, when the server is back."""
        deadline = time.monotonic() + seconds
        try:
            with self._our_errors():
                if not self._listener or self._listener.closed or self._retry_at:
                    self._stop_listening()
                    self._listener = connect(self._parameters)
                    self._listener.execute(f"LISTEN {CHANNEL}")
                    self._retry_at = 0.0
                    return
                while time.monotonic() < deadline and not stopping.is_set():
                    if list(self._listener.notifies(timeout=0.1, stop_after=1)):
                        return
        except Unavailable:
            self._stop_listening()
            stopping.wait(seconds / 2)

    def _stop_listening(self) -> None:
        if self._listener:
            self._listener.close()
        self._listener = None

    def close(self) -> None:
        self._stop_listening()
        while self._idle:
            self._idle.pop().close()
