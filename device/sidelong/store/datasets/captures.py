"""Capture sessions on disk, a folder each.

`session.json` is the record: a frame exists once it is named there. Images are written before it, and the manifest
after it. Whatever a crash leaves in between is put right the next time that the session is opened.
"""

import json
import logging
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from sidelong.arrays import Array
from sidelong.errors import InputError, Unavailable
from sidelong.store.datasets import manifest
from sidelong.store.datasets.session import CapturePlan, Consent, Label, Session, Stop
from sidelong.store.datasets.session_manifest import manifest_of, read_rows, relabelled
from sidelong.store.files import DRAFT, erase_folder, locked, private_folder, put_in_place, sweep_drafts, write_private
from sidelong.store.formats.images import write_png
from sidelong.store.formats.tables import unescaped
from sidelong.store.migrations.sessions import upgrade_session
from sidelong.store.names import clean_name
from sidelong.validation import read_json

log = logging.getLogger(__name__)
RECORD = "session.json"
ID = re.compile(r"[0-9]{8}-[0-9]{6}-[0-9a-f]{6}")  # no name ever goes into a path
SHOT_FILE = re.compile(r"[0-9]{5,}_(moving|frontal)\.png")
OWNER = re.compile(r'"(person|subject)":\s*("(?:[^"\\]|\\.)*")')


def new_id() -> str:
    return f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Damaged:
    """A session whose record cannot be read, and whose it is as far as its files still say."""

    id: str
    why: str
    person: str | None
    subject: str


def _read(folder: Path) -> Session:
    try:
        return read_json(folder / RECORD, Session, upgrade_session)
    except OSError as error:
        raise InputError(f"Cannot read {folder / RECORD}: {error.strerror}") from error


def _salvage(folder: Path, why: str) -> Damaged:
    owner = {}
    with suppress(OSError, ValueError):
        for key, quoted in OWNER.findall((folder / RECORD).read_text("utf-8", "replace")):
            owner[key] = json.loads(quoted)
    with suppress(InputError, IndexError):  # the manifest has the last word, as it is still relabelled
        first = read_rows(folder / manifest.NAME)[0]
        owner |= {key: unescaped(first[key]) for key in ("person", "subject") if first.get(key)}
    return Damaged(folder.name, why, owner.get("person"), owner.get("subject", ""))


class OpenSession:
    """The one writer of a session."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.session = folder, _read(folder)

    def save(self, session: Session, images: Mapping[str, Array] | None = None) -> None:
        """`images` are the frames that `session` adds, by file name."""
        try:
            for file, image in (images or {}).items():
                write_png(self._folder / file, image)
            write_private(self._folder / RECORD, session.model_dump_json(indent=1).encode())
        except OSError:
            self.session = _read(self._folder)
            with suppress(OSError):
                self.tidy()
            raise
        self.session = session
        self.tidy()

    def tidy(self) -> None:
        listing = self._folder / manifest.NAME
        try:
            text = manifest_of(self.session, listing)
        except InputError as error:  # it may hold the user's work
            aside = listing.replace(listing.with_name(f"unreadable-{new_id()}.csv"))
            log.warning("%s. It is kept as %s, and made again", error, aside.name)
            text = manifest_of(self.session, listing)
        if not listing.exists() or listing.read_bytes() != text:
            write_private(listing, text)
        sweep_drafts(self._folder)
        recorded = self.session.files
        for path in self._folder.iterdir():
            if SHOT_FILE.fullmatch(path.name) and path.name not in recorded:
                path.unlink()


class Captures:
    def __init__(self, data: Path) -> None:
        self.root = data / "captures"

    def folder(self, session_id: str) -> Path:
        if not (ID.fullmatch(session_id) and (self.root / session_id).is_dir()):
            raise InputError(f"There is no capture session {session_id!r}")
        return self.root / session_id

    def ids(self) -> list[str]:
        """The newest first, damaged ones too."""
        return sorted((p.name for p in self.root.glob("*") if ID.fullmatch(p.name) and p.is_dir()), reverse=True)

    def read(self, session_id: str) -> Session:
        session = _read(self.folder(session_id))
        return session if session.id == session_id else session.changed(id=session_id)  # the folder was renamed

    def look(self, session_id: str) -> Session | Damaged:
        try:
            return self.read(session_id)
        except InputError as error:
            return _salvage(self.root / session_id, str(error))

    def readable(self) -> list[Session]:
        return [found for found in map(self.look, self.ids()) if isinstance(found, Session)]

    def damaged(self) -> dict[str, str]:
        return {found.id: found.why for found in map(self.look, self.ids()) if isinstance(found, Damaged)}

    def of(self, name: str) -> list[Session]:
        return [session for session in self.readable() if session.subject in (name, clean_name(name))]

    def ids_of(self, person: str | None, name: str) -> list[str]:
        """Those that point to the person, and those with no id that bear the name. Damaged ones too."""
        return [
            found.id
            for found in map(self.look, self.ids())
            if (found.person == person if found.person and person else found.subject in (name, clean_name(name)))
        ]

    def create(self, label: Label, plan: CapturePlan, statement: str) -> str:
        session = Session(
            **label.model_dump(),
            id=new_id(),
            consent=Consent(statement=statement, time=now()),
            frames=plan.frames,
            keep_refused=plan.keep_refused,
            stops=tuple(Stop(angle_deg=angle, owed=plan.frames) for angle in plan.angles),
        )
        with locked(private_folder(self.root)):
            draft = self.root / (DRAFT + session.id)
            try:
                write_private(draft / RECORD, session.model_dump_json(indent=1).encode())
                OpenSession(draft).tidy()
                put_in_place(draft, self.root / session.id)
            finally:
                sweep_drafts(self.root)
        return session.id

    @contextmanager
    def held(self, session_ids: Sequence[str]) -> Iterator[None]:
        """All of them or, if one is being recorded, none."""
        with ExitStack() as stack:
            for each in session_ids:
                stack.enter_context(locked(self.folder(each), f"Session {each} is being recorded. Pause it first"))
            yield

    @contextmanager
    def open(self, session_id: str) -> Iterator[OpenSession]:
        with self.held([session_id]):
            yield OpenSession(self.folder(session_id))

    def recover(self) -> None:
        """Tidies whatever a crash left."""
        if not self.root.exists():
            return
        with locked(self.root):
            sweep_drafts(self.root)
        for session_id in self.ids():
            try:
                with suppress(Unavailable), self.open(session_id) as opened:
                    opened.tidy()
            except (InputError, OSError) as error:  # one bad session must not keep the station down
                log.warning("%s", error)

    def label(self, session_ids: Sequence[str], person: str, name: str) -> None:
        """Points sessions that are `held` to a person, under their present name."""
        for folder in map(self.folder, session_ids):
            try:
                opened = OpenSession(folder)
            except InputError:
                with suppress(InputError):
                    write_private(folder / manifest.NAME, relabelled(folder / manifest.NAME, person, name))
            else:
                opened.save(opened.session.changed(person=person, subject=name))

    def erase(self, session_ids: Sequence[str]) -> None:
        """Only for sessions that are `held`."""
        if self.root.exists():
            with locked(self.root):
                sweep_drafts(self.root)
                for session_id in set(session_ids) & set(self.ids()):
                    erase_folder(self.root / session_id)
