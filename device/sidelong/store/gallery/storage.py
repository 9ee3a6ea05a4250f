"""Opens a data folder's gallery, and makes sure in every transaction that it is still the same one, under its key."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sidelong.errors import InputError
from sidelong.store.files import locked, private_folder, write_private
from sidelong.store.gallery.databases.database import (
    TIMEOUT_S,
    Access,
    Check,
    Database,
    Lost,
    Transaction,
    Unreachable,
    unchecked,
)
from sidelong.store.gallery.databases.replica import advance
from sidelong.store.gallery.databases.sqlite import FORMAT, REMEDY, SqliteDatabase
from sidelong.store.gallery.identity import IDENTITY, Identity, LastChange, read_identity
from sidelong.store.gallery.ledger import Ledger
from sidelong.store.gallery.legacy import upgrade
from sidelong.store.gallery.person import new_id
from sidelong.store.gallery.records import Records
from sidelong.store.gallery.sealing import Sealer, read_keys, sealer_for
from sidelong.store.gallery.settings import GallerySettings, NoGallery

if TYPE_CHECKING:
    from sidelong.store.gallery.databases.postgres import PostgresDatabase

GALLERY, COPY, CONTACT = "gallery.sqlite3", "copy.sqlite3", "last-contact"
ANSWER_S = 5.0  # the longest that an attempt waits for one answer


def _server(url: str) -> "PostgresDatabase":
    try:
        from sidelong.store.gallery.databases.postgres import PostgresDatabase
    except ImportError as error:
        raise InputError("A shared gallery needs psycopg. In a checkout, run: pip install '.[postgres]'") from error
    return PostgresDatabase(url)


class Storage:
    """The `source` decides. Lists and searches read the `copy`, which for a local gallery is the same file."""

    def __init__(self, data: Path, settings: GallerySettings, create: bool) -> None:
        self.data, self.settings, self.ledger = data, settings, Ledger(data)
        self.server = _server(settings.url) if settings.url else None
        remedy = "Delete it and start again: it is fetched anew from the server" if self.server else REMEDY
        self.local = SqliteDatabase(data / (COPY if self.server else GALLERY), remedy)
        self._source: Database = self.server or self.local
        self._create, self._migrated, self._catching_up = create, False, threading.Lock()
        self._last_change = LastChange(data)
        self.behind = 0  # changes, when the server was last heard
        if settings.key:
            read_keys(settings.key)
        self._open_copy() if self.server else self._open_file()
        self.ledger.prepare()

    def _open_file(self) -> None:
        identity = read_identity(self.data)
        if identity and identity.shared:
            raise InputError(f"{self.data} belongs to a shared gallery. Give its address with --gallery")
        if not (identity or self.local.path.exists() or self._create):
            state = "holds no gallery" if self.data.is_dir() else "does not exist"
            raise NoGallery(f"The data folder {self.data} {state}. Check --data; `enroll` or `serve` starts a gallery")
        if not identity:
            with locked(private_folder(self.data)):
                if not (self.local.path.exists() or read_identity(self.data)):
                    self.local.create(new_id())
                if self.local.format() < FORMAT:
                    with self.local.transaction(Access.CHANGE, any_format=True) as db:
                        upgrade(db, new_id())
        with self.source(Access.READ) as records:
            put_back = self._last_change.is_missing_from(records.db)
        if put_back:
            with self.source(Access.AUDIT):  # which says so
                pass

    def _open_copy(self) -> None:
        if not self.settings.key:
            raise InputError("A shared gallery needs --gallery-key. `sidelong gallery make-key FILE` writes one")
        if (self.data / GALLERY).exists():
            raise InputError(
                f"{self.data} holds a gallery of its own. Move it to the server with `sidelong gallery move`, "
                "or choose another --data"
            )
        with locked(private_folder(self.data)):
            if not self.local.path.exists():
                (self.data / CONTACT).unlink(missing_ok=True)
                self.local.create("")
        with suppress(Unreachable), self.source(Access.READ):  # a station starts without its server, and says so
            pass

    def _identity(self) -> Identity | None:
        identity = read_identity(self.data)
        return identity if identity and identity.shared == bool(self.server) else None

    def _records(self, db: Transaction) -> Records:
        (gallery_id, sealed_with, _), *_ = db.select("gallery", "1 = 1") or [(None, None, None)]
        identity, name = self._identity(), self._source.name
        accept = f"or delete {self.data / IDENTITY} to accept it as it is"
        if not gallery_id or (identity and identity.gallery != gallery_id):
            raise Lost(f"{name} has been replaced by another gallery. Restore the right one, {accept}")
        if not sealed_with and (self.server or (identity and identity.sealed)):
            raise Lost(f"{name} was sealed, and no longer is. Restore it from a backup")
        sealer = sealer_for(sealed_with, self.settings.key, name)
        if not identity or identity.sealed != bool(sealed_with):
            station, shared = identity.station if identity else new_id(), bool(self.server)
            identity = Identity(gallery=gallery_id, station=station, shared=shared, sealed=bool(sealed_with))
            write_private(self.data / IDENTITY, identity.model_dump_json().encode())
        return Records(db, sealer, self.ledger)

    @contextmanager
    def source(self, access: Access, check: Check = unchecked, timeout_s: float = TIMEOUT_S) -> Iterator[Records]:
        if self.server and self.settings.key and not self._migrated:
            newest_key = list(read_keys(self.settings.key))[-1]
            self.server.migrate((new_id(), newest_key, None) if self._create and not self._identity() else None)
            self._migrated = True
        with self._source.transaction(access, check, timeout_s) as db:
            records = self._records(db)
            if self.server or access is Access.READ:
                yield records
                return
            put_back = self._last_change.notice_put_back(db, self.settings.station)
            yield records
            latest = db.last_change()
        if put_back or access is Access.CHANGE:
            self._last_change.note(latest)

    @contextmanager
    def copy(self, check: Check = unchecked, timeout_s: float = TIMEOUT_S) -> Iterator[Records]:
        """As it stands. `catch_up` first, where that matters."""
        with self.local.transaction(Access.READ, check, timeout_s) as db:
            yield Records(db, self._sealer_of_copy(), self.ledger) if self.server else self._records(db)

    def _sealer_of_copy(self) -> Sealer:
        """Nothing is sealed with it, and nothing in the copy is taken unsealed."""
        keys = read_keys(self.settings.key) if self.settings.key else {}
        return Sealer(keys, list(keys)[-1])

    def catch_up(self) -> None:
        if not self.server:
            return
        with self._catching_up:
            while self._step():
                pass
        with suppress(OSError):
            (self.data / CONTACT).touch(0o600)

    def _step(self) -> bool:
        """Whether there is more to fetch."""
        with self.source(Access.READ, timeout_s=ANSWER_S) as server, self.local.transaction(Access.READ) as copy:
            if (latest := server.db.last_change()) == (ours := copy.last_change()):
                self.behind = 0
                return False
        self.behind = max(latest[0] - ours[0], 1)
        # The copy is locked before the server's moment is fixed, or another process could take the copy past it.
        with self.local.transaction(Access.CHANGE) as copy, self.source(Access.READ, timeout_s=ANSWER_S) as server:
            advance(server.db, copy, self.ledger)
            more = server.db.last_change() != copy.last_change()
        self.behind *= more
        return more

    @property
    def offline_left_s(self) -> float:
        """How much longer the copy may decide. It runs from when the copy was last current, through restarts."""
        with suppress(OSError):
            if (away_s := time.time() - (self.data / CONTACT).stat().st_mtime) >= 0:
                return max(self.settings.offline_s - away_s, 0.0)
        return 0.0

    def catch_up_if_able(self) -> None:
        try:
            self.catch_up()
        except Unreachable:
            if not self.offline_left_s:
                raise

    @contextmanager
    def current(self) -> Iterator[Records]:
        self.catch_up_if_able()
        with self.copy() as records:
            yield records
