"""People, their eyes, tokens and the audit trail. Processes share them, and with PostgreSQL so do stations."""

import os
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sidelong.errors import InputError, Unavailable
from sidelong.recognition.decision.attempt import Reference
from sidelong.store.gallery import naming
from sidelong.store.gallery.audit import AuditLog
from sidelong.store.gallery.database import TIMEOUT_S, Access
from sidelong.store.gallery.encryption import read_keys
from sidelong.store.gallery.records import (
    ConsentRecord,
    Details,
    Member,
    Person,
    Refused,
    Token,
    describe_change,
    is_id,
    new_id,
    references,
)
from sidelong.store.gallery.repository import Change, Repository
from sidelong.store.gallery.search import Search
from sidelong.store.gallery.storage import ANSWER_S, GallerySettings, Storage
from sidelong.store.migrations.gallery import adopt_token_files

LISTED_AT_ONCE = 1000
MIN_FREE_BYTES = 256 * 1024  # below this the disk counts as full: a commit's journal may no longer fit
SILENT_S = 30.0  # a station that has not reported for this long is taken to be off


@dataclass(frozen=True)
class EnrolledEye:
    name: str
    eye: str
    views: int  # that are not set aside
    person: str


@dataclass(frozen=True)
class Profile(Person):
    eyes: tuple[EnrolledEye, ...] = ()
    not_allowed: str | None = None  # see `Clock.denial`


@dataclass(frozen=True)
class GalleryHealth:
    ok: bool  # whether anyone can be accepted
    detail: str | None  # what is wrong
    shared: bool
    reachable: bool
    behind: int  # changes that the copy lacked when the server was last heard
    waiting: int  # audit entries on disk
    unfinished_erasures: int
    set_aside: int  # damaged views that searches have met
    offline_left_s: float | None  # None while the server answers
    clock: str | None  # why it is in doubt


@dataclass(frozen=True)
class StationState:
    id: str
    name: str
    silent_s: float  # since it last reported
    running: bool
    behind: int  # changes
    unfinished_erasures: int
    keys: tuple[str, ...]  # the ids of those that it holds


class Gallery(Storage):
    """Wherever a method takes a name, the person's id does as well. Only this package opens transactions."""

    def __init__(
        self, data: Path, settings: GallerySettings | None = None, create: bool = True, jobs: int | None = None
    ) -> None:
        super().__init__(data, settings or GallerySettings(), create)
        self.search, self.audit_log = Search(self.snapshot, self.catch_up, jobs), AuditLog(self)
        self.audit, self.trail = self.audit_log.record, self.audit_log.find
        self.trouble: str | None = None  # as last seen by the station's upkeep
        with suppress(Unavailable):  # `refresh` tries again
            adopt_token_files(self)

    # People

    def _profile(self, repo: Repository, person: Person) -> Profile:
        eyes = tuple(EnrolledEye(person.name, eye, count, person.id) for eye, count in repo.view_counts(person.id))
        return Profile(**vars(person), eyes=eyes, not_allowed=self.clock.denial(person))

    def profiles(self, text: str = "", after: str = "", limit: int | None = None) -> list[Profile]:
        """The first `limit` people past the name `after` whose names hold `text`, accents and letter case aside."""
        with self.current() as repo:
            people, profiles = repo.people_page(text, after, limit), []
        for start in range(0, len(people), LISTED_AT_ONCE):  # no attempt can commit while the file is being read
            with self.snapshot() as repo:
                profiles += [self._profile(repo, person) for person in people[start : start + LISTED_AT_ONCE]]
        return profiles

    def profile(self, name: str) -> Profile:
        with self.current() as repo:
            return self._profile(repo, naming.require(repo, name, loosely=True))

    def profile_like(self, name: str) -> Profile | None:
        with self.current() as repo:
            person = naming.find(repo, name) or next(iter(repo.named_like(name)), None)
            return self._profile(repo, person) if person else None

    def eyes(self, text: str = "", after: str = "", limit: int | None = None) -> list[EnrolledEye]:
        """The eyes of the first `limit` people who have any."""
        enrolled: list[Profile] = []
        while (not limit or len(enrolled) < limit) and (page := self.profiles(text, after, limit)):
            enrolled, after = enrolled + [profile for profile in page if profile.eyes], page[-1].name
        return [eye for profile in enrolled[:limit] for eye in profile.eyes]

    def head_count(self) -> int:
        with self.current() as repo:
            return repo.head_count(without=self.tombstones.ids() - repo.tombstones())

    def find(self, name: str, erased_too: bool = False) -> Person | None:
        with self.current() as repo:
            return naming.find(repo, name, erased_too)

    def require(self, name: str, loosely: bool = False) -> Person:
        with self.current() as repo:
            return naming.require(repo, name, loosely)

    def member(self, name: str) -> Member:
        with self.current() as repo:
            return repo.member(naming.require(repo, name), recompute=True)

    def members_like(self, name: str) -> list[Member]:
        """Everyone whose name differs from this at most in spacing, case or Unicode form."""
        with self.current() as repo:
            return [repo.member(person) for person in repo.named_like(name)]

    def views(self, name: str) -> list[Reference]:
        return references((member := self.member(name)).views, member.person.name)

    def register(self, name: str, actor: str = "", person_id: str | None = None) -> Person:
        """Returns the person of that name, however it is spaced or cased. If there is none, makes one with no eyes."""
        with self.changing() as repo:
            if person_id and repo.is_erased(person_id):
                raise Refused("removed", f"{name!r} has been erased")
            if naming.find(repo, name) or repo.named_like(name):
                return naming.require(repo, name, loosely=True)
            person = Person(person_id if person_id and is_id(person_id) else new_id(), naming.free_name(repo, name))
            repo.put(person)
            repo.add_entries([self.entry("register", "registered", actor, person.id)])
        return person

    def rename(self, name: str, new_name: str, actor: str = "") -> Person:
        with self.changing() as repo:
            person = naming.require(repo, name)
            repo.put(person := person.changed(name=naming.free_name(repo, new_name, person.id)))
            repo.add_entries([self.entry("rename", "renamed", actor, person.id)])
        return person

    def with_details(self, repo: Repository, person: Person, details: Details, actor: str) -> Person:
        given = details.model_dump(exclude_unset=True)
        if details.consent:
            given["consent"] = ConsentRecord(statement=details.consent, time=self.clock.timestamp(), actor=actor)
        if holder := repo.badge_holder(details.badge, person.id):
            raise Refused("badge taken", f"Badge {details.badge} belongs to {holder.name!r}")
        return person.changed(**given)

    def change(self, name: str, details: Details, actor: str = "") -> Person:
        if not details.model_fields_set:
            raise InputError("Nothing to change was given")
        with self.changing(urgent=True) as repo:
            before = naming.require(repo, name)
            repo.put(person := self.with_details(repo, before, details, actor))
            detail = describe_change(before, person) or "no value differs"
            repo.add_entries([self.entry("change", "changed", actor, person.id, detail)])
        return person

    def remove_eye(self, name: str, eye: str, actor: str = "") -> None:
        with self.changing(urgent=True) as repo:
            person = naming.require(repo, name)
            if not (views := [view for view in repo.views(person.id, recompute=False) if view.eye == eye]):
                raise InputError(f"{person.name!r} has no {f'{eye} eye' if eye else 'eye without a side'} enrolled")
            repo.retire(views)
            repo.put(person.with_eyes_changed(removed=[eye]))
            repo.add_entries([self.entry("remove eye", "removed", actor, person.id, eye)])

    def remember_files(self, person_id: str, digests: Collection[bytes]) -> None:
        """Notes which image files a person was enrolled from, for `former_owners`."""
        with self.transaction(Access.CHANGE) as repo:
            repo.add_retired(person_id, digests)

    def former_owners(self, digests: Collection[bytes]) -> set[str]:
        """The ids of those who were enrolled from these files or once had these templates, erased people too."""
        with self.transaction(Access.READ) as repo:
            return set(repo.former_owners(digests))

    # Tombstones and tokens

    def sync_tombstones(self, actor: str = "", detail: str = "finished later") -> None:
        """Gives the folder and the database each other's tombstones, and deletes the rows that they cover."""
        with self.current() as repo:
            in_database, in_folder = repo.tombstones(), self.tombstones.ids()
        self.tombstones.add(in_database - in_folder)
        if owed := in_folder - in_database:
            with self.changing(urgent=True) as repo:
                for key in sorted(owed):
                    repo.erase(key, self.entry("remove", "removed", actor, detail=detail))

    def tokens(self, timeout_s: float = TIMEOUT_S) -> list[Token]:
        """Reads them from the local file, without asking the server."""
        with self.snapshot(timeout_s=timeout_s) as repo:
            return repo.tokens()

    def change_tokens(self, add: Collection[Token], revoke: Collection[Token], actor: str) -> None:
        """A revocation holds in this folder even if the gallery cannot take it now."""
        self.tombstones.add([token.id for token in revoke])
        with self.changing(urgent=True) as repo:
            for token in add:
                repo.put_token(token)
                repo.add_entries([self.entry("add token", "done", actor, detail=f"{token.name}: {token.role}")])
            for token in revoke:
                repo.erase(token.id, entry := self.entry("revoke token", "done", actor, detail=token.name))
                repo.add_entries([entry])

    # Staying current, and health

    def revision(self) -> str:
        """Two parts, joined by a dash. The first differs after any change to a person, the second after any entry."""
        with self.transaction(Access.READ) as repo:
            return f"{repo.last_change()[1]}-{repo.last_entry()[0]}"

    def refresh(self) -> Change:
        """Brings the copy and the search up to date, and returns the change that they have reached."""
        self.catch_up()
        with self.snapshot(timeout_s=ANSWER_S) if self.shared else self.transaction(Access.READ) as repo:
            change = repo.last_change()
        self.search.refresh()  # which also takes erased sketches out of memory
        adopt_token_files(self)
        return change

    def wait_for_change(self, seconds: float, stopping: threading.Event) -> None:
        """A server notifies, so it is polled half as often as a file."""
        self._server.wait_for_change(2 * seconds, stopping) if self._server else stopping.wait(seconds)

    def close(self) -> None:
        if self._server:
            self._server.close()

    def disk_fault(self) -> str | None:
        with suppress(OSError):  # a folder that has gone shows as a missing gallery
            if (disk := os.statvfs(self.data)).f_flag & os.ST_RDONLY:
                return f"The disk of {self.data} is read-only"
            if disk.f_bavail * disk.f_frsize < MIN_FREE_BYTES:
                return f"The disk is full at {self.data}"
        return None

    def _outage(self) -> str | None:
        return self._server.failure if self._server else None

    def offline_warning(self) -> str | None:
        if (outage := self._outage()) and (left_s := self.offline_left_s()):
            return f"{outage}. Deciding from the copy for {left_s:.0f} s more"
        return None

    def fault(self) -> str | None:
        """Why nobody can be accepted now. It asks no database, so it may be called many times a second."""
        return self.disk_fault() or (None if self.offline_warning() else self._outage() or self.trouble)

    def health(self) -> GalleryHealth:
        away, fault = self._outage(), self.fault()
        left_s, detail = self.offline_left_s() if away else None, fault or self.offline_warning()
        counts = self._behind, self.audit_log.waiting(), self.tombstones.unswept(), len(self.search.set_aside)
        return GalleryHealth(not fault, detail, self.shared, not away, *counts, left_s, self.clock.doubt())

    def report_station(self, change: int) -> None:
        """Tells the server that this station has dealt with every change up to that one."""
        if self.shared and self.settings.key and (identity := self._identity()):
            keys, name = " ".join(read_keys(self.settings.key)), self.settings.station
            with self.transaction(Access.AUDIT, timeout_s=ANSWER_S) as repo:
                repo.report_station(identity.station, name, change, self.tombstones.unswept(), keys)

    def stations(self) -> list[StationState]:
        """Those that have ever run on a shared gallery."""
        with self.transaction(Access.READ) as repo:
            latest, rows = repo.last_change()[0], repo.stations() if self.shared else []
        return [
            StationState(key, name, silent_s, silent_s < SILENT_S, abs(latest - change), unfinished, (*keys.split(),))
            for key, name, silent_s, change, unfinished, keys in rows
        ]

    def forget_station(self, station_id: str) -> None:
        with self.transaction(Access.CHANGE) as repo:
            if not (self.shared and repo.forget_station(station_id)):
                raise InputError(f"No station has the id {station_id!r}")
