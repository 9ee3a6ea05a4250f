"""People, their eyes and the audit trail. Several processes, or with PostgreSQL several stations, may share them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from sidelong.errors import InputError, Unavailable
from sidelong.recognition.decision.attempt import Reference
from sidelong.store.gallery import naming
from sidelong.store.gallery.databases.database import Access, Locked, marks
from sidelong.store.gallery.health import Health, health_of
from sidelong.store.gallery.keys import seal_if_clear
from sidelong.store.gallery.person import Consent, Details, Person, new_id, now
from sidelong.store.gallery.records import Records, references
from sidelong.store.gallery.search import Search
from sidelong.store.gallery.settings import GallerySettings
from sidelong.store.gallery.storage import Storage
from sidelong.store.gallery.trail import Entry, Filter, Outbox, add_entries, drop_expired, find_entries
from sidelong.store.names import clean_name, folded

log = logging.getLogger(__name__)
AUDIT_WAIT_S = 1.0
DELIVERED_AT_ONCE, LISTED_AT_ONCE = 200, 1000
MAX_RETENTION_DAYS = 36_500


@dataclass(frozen=True)
class EnrolledEye:
    name: str
    eye: str
    views: int  # that are not set aside
    person: str


@dataclass(frozen=True)
class Profile(Person):
    eyes: tuple[EnrolledEye, ...] = ()
    not_allowed: str | None = None  # `denied`, for JSON


class Gallery:
    """Wherever a method takes a name, the person's id does as well."""

    def __init__(
        self, folder: Path, settings: GallerySettings | None = None, create: bool = True, jobs: int | None = None
    ) -> None:
        self.storage = Storage(folder, settings or GallerySettings(), create)
        self.path, self.search, self.outbox = self.storage.local.path, Search(self.storage, jobs), Outbox(folder)
        self.trouble: str | None = None  # as last seen by whoever keeps it up to date
        seal_if_clear(self.storage)

    def health(self) -> Health:
        return health_of(self.storage, self.trouble, len(self.outbox.files()), len(self.search.set_aside))

    def profiles(self, text: str = "", after: str = "", limit: int | None = None) -> list[Profile]:
        """The first `limit` people past the name `after` whose names hold `text`, accents and letter case aside."""
        where = "name > ? AND instr(folded, ?) ORDER BY name LIMIT ?"
        with self.storage.current() as records:
            people, profiles = records.people(where, after, folded(text), limit or -1), []
        for start in range(0, len(people), LISTED_AT_ONCE):  # no attempt can commit while the file is being read
            with self.storage.copy() as records:
                profiles += [_profile(records, person) for person in people[start : start + LISTED_AT_ONCE]]
        return profiles

    def profile(self, name: str) -> Profile:
        with self.storage.current() as records:
            return _profile(records, naming.require(records, name, loosely=True))

    def profile_like(self, name: str) -> Profile | None:
        with self.storage.current() as records:
            person = naming.find(records, name) or next(iter(records.named_like(name)), None)
            return _profile(records, person) if person else None

    def eyes(self, text: str = "", after: str = "", limit: int | None = None) -> list[EnrolledEye]:
        """Of the first `limit` people who have any."""
        enrolled: list[Profile] = []
        while page := self.profiles(text, after, limit):
            enrolled, after = enrolled + [profile for profile in page if profile.eyes], page[-1].name
            if not limit or len(enrolled) >= limit:
                break
        return [eye for profile in enrolled[:limit] for eye in profile.eyes]

    def head_count(self) -> int:
        """Of those who have an eye enrolled."""
        erased = list(self.storage.ledger.unfinished())[:500]
        query = f"SELECT count(DISTINCT person) FROM views WHERE person NOT IN ({marks(len(erased))})"
        with self.storage.current() as records:
            return int(records.db.execute(query, *erased)[0][0])

    def find(self, name: str, erased_too: bool = False) -> Person | None:
        with self.storage.current() as records:
            return naming.find(records, name, erased_too)

    def require(self, name: str, loosely: bool = False) -> Person:
        with self.storage.current() as records:
            return naming.require(records, name, loosely)

    def views(self, name: str) -> list[Reference]:
        with self.storage.current() as records:
            person = naming.require(records, name)
            return references(records.views(person.id), person.name)

    def register(self, name: str, actor: str = "") -> Person:
        """The person of that name, however it is spaced or cased. If there is none, one is made, with no eyes."""
        with self.storage.source(Access.CHANGE) as records:
            if naming.find(records, name) or records.named_like(name):
                return naming.require(records, name, loosely=True)
            records.put(person := Person(new_id(), naming.free_name(records, name)))
            add_entries(records.db, [self.entry("register", "registered", actor, person.id)])
        return person

    @contextmanager
    def _changing(
        self, name: str, action: str, outcome: str, actor: str, detail: str = ""
    ) -> Iterator[tuple[Records, Person]]:
        with self.storage.source(Access.CHANGE) as records:
            person = naming.require(records, name)
            yield records, person
            add_entries(records.db, [self.entry(action, outcome, actor, person.id, detail)])

    def rename(self, name: str, new_name: str, actor: str = "") -> Person:
        with self._changing(name, "rename", "renamed", actor) as (records, person):
            records.put(person := replace(person, name=naming.free_name(records, new_name, person.id)))
        return person

    def change(self, name: str, details: Details, actor: str = "") -> Person:
        if not (given := details.model_dump(exclude_unset=True)):
            raise InputError("Nothing to change was given")
        words = {"badge": "badge", "consent": "consent", "ends": f"ends {details.ends or 'never'}"}
        words["suspended"] = "suspended" if details.suspended else "resumed"
        what = ", ".join(words[key] for key in given)
        with self._changing(name, "change", "changed", actor, what) as (records, person):
            records.put(person := with_details(records, person, details, actor))
        return person

    def remove_eye(self, name: str, eye: str, actor: str = "") -> None:
        with self._changing(name, "remove eye", "removed", actor, eye) as (records, person):
            if not (views := [view for view in records.views(person.id, recompute=False) if view.eye == eye]):
                raise InputError(f"{person.name!r} has no {f'{eye} eye' if eye else 'eye without a side'} enrolled")
            records.retire(views)
            records.put(person)

    def erase(self, person_id: str, actor: str = "", detail: str = "") -> None:
        """The database's part of an erasure. On a full disk it spends the space that was kept for this."""
        try:
            self._erase(person_id, actor, detail)
        except Unavailable as error:
            if self.storage.server or isinstance(error, Locked):
                raise
            self.storage.ledger.free_reserve()
            self._erase(person_id, actor, detail)

    def _erase(self, person_id: str, actor: str, detail: str) -> None:
        with self.storage.source(Access.CHANGE) as records:
            if present := records.person(person_id, erased_too=True):
                add_entries(records.db, [self.entry("remove", "removed", actor, person_id, detail)])
            if present or not records.db.select("erasures", "person = ?", person_id):
                records.erase(person_id)

    def entry(self, action: str, outcome: str, actor: str, person: str | None = None, detail: str = "") -> Entry:
        return Entry(now(), action, None, outcome, None, person, actor, self.storage.settings.station, detail)

    def audit(self, action: str, outcome: str, actor: str = "", person: str | None = None, detail: str = "") -> None:
        """If the gallery cannot take the entry now, it waits on disk. `detail` must name nobody."""
        entry = self.entry(action, outcome, actor, person, detail)
        try:
            with self.storage.source(Access.AUDIT, timeout_s=AUDIT_WAIT_S) as records:
                add_entries(records.db, [entry])
        except (Unavailable, InputError):
            try:
                self.outbox.add(entry)
            except OSError as error:
                log.error("An audit entry (%s, %s) could not be kept: %s", action, outcome, error.strerror)

    def deliver_waiting(self) -> None:
        while waiting := self.outbox.read(DELIVERED_AT_ONCE):
            with self.storage.source(Access.AUDIT) as records:
                add_entries(records.db, list(waiting.values()))
            for path in waiting:
                path.unlink(missing_ok=True)

    def trail(self, wanted: Filter | None = None, skip: int = 0, limit: int | None = None) -> list[Entry]:
        """All of it, the oldest first; or with a `limit` one page, the newest first. `wanted.person` may be a name."""
        wanted = wanted or Filter()
        with self.storage.source(Access.READ) as records:
            if wanted.person is not None and not records.was_erased(naming.as_id(wanted.person)):
                if not (naming.find(records, wanted.person) or records.named_like(clean_name(wanted.person))):
                    return []
                wanted = replace(wanted, person=naming.require(records, wanted.person, loosely=True).id)
            return find_entries(records.db, wanted, skip, limit)

    def revision(self) -> str:
        """Two parts, joined by a dash. The first differs after any change to a person, the second after any entry."""
        with self.storage.source(Access.READ) as records:
            return f"{records.db.last_change()[1]}-{records.db.execute('SELECT max(place) FROM trail')[0][0]}"

    def retention_days(self) -> int | None:
        with self.storage.source(Access.READ) as records:
            return records.db.execute("SELECT retention_days FROM gallery")[0][0] or None

    def set_retention(self, days: int | None, actor: str = "") -> None:
        if days is not None and not 1 <= days <= MAX_RETENTION_DAYS:
            raise InputError(f"The retention period must be 1 to {MAX_RETENTION_DAYS:,} days, not {days}")
        with self.storage.source(Access.CHANGE) as records:
            records.db.execute("UPDATE gallery SET retention_days = ?", days)
            drop_expired(records.db)
            add_entries(records.db, [self.entry("retention", "changed", actor, detail=f"days: {days or 'no limit'}")])

    def drop_expired(self) -> None:
        if self.retention_days():
            with self.storage.source(Access.CHANGE) as records:
                drop_expired(records.db)


def with_details(records: Records, person: Person, details: Details, actor: str) -> Person:
    given = details.model_dump(exclude_unset=True)
    if details.consent:
        given["consent"] = Consent(statement=details.consent, time=now(), actor=actor)
    if details.badge is not None:
        naming.require_free_badge(records, details.badge, person.id)
    return replace(person, **given)


def _profile(records: Records, person: Person) -> Profile:
    rows = records.db.execute(
        "SELECT eye, count(digest) FROM views WHERE person = ? GROUP BY eye ORDER BY eye", person.id
    )
    eyes = tuple(EnrolledEye(person.name, eye, count, person.id) for eye, count in rows)
    return Profile(**vars(person), eyes=eyes, not_allowed=person.denied)
