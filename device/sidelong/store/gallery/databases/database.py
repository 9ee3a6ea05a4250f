"""What the gallery's rules need of a database. `sqlite.py` and `postgres.py` each provide it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from typing import Any, Protocol

from sidelong.errors import Unavailable

TIMEOUT_S = 30.0
Row = tuple[Any, ...]
Check = Callable[[], None]  # raises once the work is no longer wanted

# docs/formats.md says what each holds.
COLUMNS = {
    "gallery": "id, sealed_with, retention_days",
    "people": "id, name, badge, suspended, ends, consent, seal, folded, name_hash",
    "views": "id, person, eye, encoder, digest, template",
    "sketches": "view, person, eye, encoder, sketches",
    "retired": "digest, person",
    "erasures": "person, time",
    "changes": "number, stamp, person",
    "trail": "id, time, action, person, outcome, distance, actor, station, detail",
}
# In the SQL that both understand, but for the two types in braces.
TABLES = (
    "CREATE TABLE gallery (id TEXT NOT NULL, sealed_with TEXT, retention_days INTEGER)",
    "CREATE TABLE people (id TEXT UNIQUE, name TEXT, badge BIGINT, suspended INTEGER, ends TEXT, consent TEXT, "
    "seal {bytes}, folded TEXT, name_hash BIGINT)",
    "CREATE INDEX people_by_name ON people (name_hash)",
    "CREATE INDEX people_by_badge ON people (badge) WHERE badge IS NOT NULL",
    "CREATE TABLE views (place {serial}, id TEXT UNIQUE, person TEXT, eye TEXT, encoder TEXT, digest {bytes}, "
    "template {bytes})",
    "CREATE INDEX views_by_person ON views (person)",
    "CREATE TABLE sketches (place {serial}, view TEXT, person TEXT, eye TEXT, encoder TEXT, sketches {bytes})",
    "CREATE INDEX sketches_by_person ON sketches (person)",
    "CREATE TABLE retired (digest {bytes}, person TEXT, PRIMARY KEY (person, digest))",
    "CREATE INDEX retired_by_digest ON retired (digest)",
    "CREATE TABLE erasures (person TEXT PRIMARY KEY, time TEXT NOT NULL)",
    "CREATE TABLE changes (number BIGINT PRIMARY KEY, stamp TEXT NOT NULL, person TEXT NOT NULL)",
    "CREATE INDEX changes_by_person ON changes (person, number)",
    "CREATE TABLE trail (place {serial}, id TEXT NOT NULL UNIQUE, time TEXT NOT NULL, action TEXT NOT NULL, "
    "person TEXT, outcome TEXT NOT NULL, distance DOUBLE PRECISION, actor TEXT NOT NULL, station TEXT NOT NULL, "
    "detail TEXT NOT NULL)",
    "CREATE INDEX trail_by_person ON trail (person, time)",
    "CREATE INDEX trail_by_time ON trail (time)",
)


class Unreachable(Unavailable):
    """The server does not answer."""


class Locked(Unavailable):
    """Another process has held the gallery for too long."""


class Lost(Unavailable):
    """The gallery is missing, emptied, damaged or replaced."""


class Access(Enum):
    READ = auto()  # sees one moment
    AUDIT = auto()  # adds to the trail; no change commits between what it reads and its own commit
    CHANGE = auto()  # one at a time, so that changes commit in the order of their numbers


def unchecked() -> None:
    pass


def marks(count: int) -> str:
    return ", ".join("?" * count)


class Transaction(ABC):
    @abstractmethod
    def execute(self, statement: str, *values: Any) -> list[Row]:
        """Values stand as `?`."""

    @abstractmethod
    def execute_many(self, statement: str, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def discard(self, table: str, where: str, *values: Any) -> None:
        """Removes rows of `people`, `views` or `sketches`, which are never updated."""

    def select(self, table: str, where: str, *values: Any) -> list[Row]:
        return self.execute(f"SELECT {COLUMNS[table]} FROM {table} WHERE {where}", *values)

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        """A row whose key is already there is passed over."""
        if rows:
            statement = f"INSERT INTO {table} ({COLUMNS[table]}) VALUES ({marks(len(rows[0]))}) ON CONFLICT DO NOTHING"
            self.execute_many(statement, rows)

    def last_change(self) -> tuple[int, str]:
        """Its number and its stamp, which is random: a database put back to an earlier day uses numbers again."""
        found = self.execute("SELECT number, stamp FROM changes ORDER BY number DESC LIMIT 1")
        return (found[0][0], found[0][1]) if found else (0, "")

    def has_change(self, number: int, stamp: str) -> bool:
        return not number or bool(self.select("changes", "number = ? AND stamp = ?", number, stamp))


class Database(Protocol):
    name: str  # for messages

    def transaction(
        self, access: Access, check: Check = unchecked, timeout_s: float = TIMEOUT_S
    ) -> AbstractContextManager[Transaction]:
        """`check` is called all through any wait, and last before the commit."""
