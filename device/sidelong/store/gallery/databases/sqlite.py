"""A SQLite file: the whole gallery of one station, or its copy of a shared one."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sidelong.errors import InputError, Unavailable
from sidelong.store.files import put_in_place, write_private
from sidelong.store.gallery.databases.database import (
    COLUMNS,
    TABLES,
    TIMEOUT_S,
    Access,
    Check,
    Locked,
    Lost,
    Row,
    Transaction,
    unchecked,
)

FORMAT = 3
APPLICATION_ID = 0x534C474C  # "SLGL"
POLL_S = 0.05  # SQLite's own wait for a lock, between our checks
REMEDY = "Put a backup in its place with `sidelong gallery restore FILE`"
SCHEMA = (
    *(statement.format(bytes="BLOB", serial="INTEGER PRIMARY KEY") for statement in TABLES),
    # So that a search index in memory can catch up cheaply.
    "CREATE TABLE discarded (sketch INTEGER NOT NULL)",
    "CREATE TRIGGER discarding AFTER UPDATE OF view ON sketches BEGIN INSERT INTO discarded VALUES (old.place); END",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
PRAGMAS = (
    "PRAGMA secure_delete = ON",  # zeroes what is freed
    # In the default journal mode, deleting the journal is the commit. Only EXTRA syncs the folder after that.
    "PRAGMA synchronous = EXTRA",
    "PRAGMA temp_store = MEMORY",  # names being sorted stay off the disk
)


class SqliteTransaction(Transaction):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    def execute(self, statement: str, *values: Any) -> list[Row]:
        try:
            return self.connection.execute(statement, values).fetchall()
        except sqlite3.OperationalError as error:
            if not str(error).startswith("Could not decode"):
                raise
        # One damaged row must not hide the others. Decoding so is slower, and is left until it is needed.
        self.connection.text_factory = lambda content: content.decode(errors="replace")
        return self.connection.execute(statement, values).fetchall()

    def execute_many(self, statement: str, rows: Sequence[Row]) -> None:
        self.connection.executemany(statement, rows)

    def discard(self, table: str, where: str, *values: Any) -> None:
        """Blanks rows where they lie.

        A DELETE, or an UPDATE that lengthens a row, makes SQLite move its neighbours between pages, and leave copies
        of them that `secure_delete` never reaches. Rows that are only appended and blanked never move. For the same
        reason no index holds a name.
        """
        blanks = ", ".join(f"{column} = NULL" for column in COLUMNS[table].split(", "))
        self.execute(f"UPDATE {table} SET {blanks} WHERE {where}", *values)

    def make_tables(self, gallery_id: str) -> None:
        for statement in SCHEMA:
            self.execute(statement)
        self.insert("gallery", [(gallery_id, None, None)])


class SqliteDatabase:
    def __init__(self, path: Path, remedy: str = REMEDY) -> None:
        self.path, self.name, self._remedy = path, str(path), remedy

    def create(self, gallery_id: str) -> None:
        """The file appears whole, so an empty one always means damage. Only for whoever holds the folder's lock."""
        draft = self.path.with_name(f".draft-{self.path.name}")
        for stale in (draft.with_name(draft.name + "-journal"), self.path.with_name(self.path.name + "-journal")):
            stale.unlink(missing_ok=True)
        write_private(draft, b"")
        with SqliteDatabase(draft).transaction(Access.CHANGE, any_format=True) as db:
            db.make_tables(gallery_id)
        put_in_place(draft, self.path)

    def format(self) -> int:
        with self.transaction(Access.READ, any_format=True) as db:
            return self.format_in(db)

    def verify(self) -> None:
        """Reads the whole file, and writers wait meanwhile."""
        with self.transaction(Access.READ) as db:
            if (verdict := db.execute("PRAGMA integrity_check(1)")[0][0]) != "ok":
                raise Lost(f"The gallery {self.path} is damaged: {' '.join(verdict.split())}. {self._remedy}")

    def format_in(self, db: Transaction) -> int:
        application, version = (db.execute(f"PRAGMA {name}")[0][0] for name in ("application_id", "user_version"))
        if application != APPLICATION_ID:
            state = "is not a Sidelong gallery" if db.execute("SELECT 1 FROM sqlite_master") else "has been emptied"
            raise Lost(f"{self.path} {state}. {self._remedy}")
        if not 1 <= version <= FORMAT:
            raise InputError(f"{self.path} has format {version}; this Sidelong reads formats 1 to {FORMAT}")
        return int(version)

    @contextmanager
    def transaction(
        self, access: Access, check: Check = unchecked, timeout_s: float = TIMEOUT_S, any_format: bool = False
    ) -> Iterator[SqliteTransaction]:
        def patiently(statement: str) -> None:
            deadline = time.monotonic() + timeout_s
            while True:
                check()
                try:
                    connection.execute(statement).fetchall()
                    return
                except sqlite3.OperationalError as error:
                    if "is locked" not in str(error):
                        raise
                    if time.monotonic() > deadline:
                        raise Locked(f"The gallery {self.path} has been locked for {timeout_s:g} s") from error

        if not self.path.exists():
            raise Lost(f"The gallery {self.path} is missing. {self._remedy}")
        try:
            address = f"{self.path.absolute().as_uri()}?mode=rw"  # never makes the file
            with closing(sqlite3.connect(address, uri=True, timeout=POLL_S, isolation_level=None)) as connection:
                for statement in (*PRAGMAS, "BEGIN" if access is Access.READ else "BEGIN IMMEDIATE"):
                    patiently(statement)
                patiently("SELECT 1 FROM sqlite_master LIMIT 1")  # a reader takes its lock only now
                db = SqliteTransaction(connection)
                if not any_format and self.format_in(db) != FORMAT:
                    raise Lost(f"{self.path} has been replaced by a gallery of an earlier Sidelong. {self._remedy}")
                yield db
                patiently("COMMIT")
        except sqlite3.OperationalError as error:  # such as a full disk
            raise Unavailable(f"Cannot use the gallery {self.path}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise Lost(f"The gallery {self.path} is damaged: {error}. {self._remedy}") from error
