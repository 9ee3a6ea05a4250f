"""People and their views as rows, within one transaction of either database."""

import hashlib
import json
import secrets
import zlib
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from sidelong.errors import InputError
from sidelong.recognition.decision.attempt import Reference
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.matching.sketch import sketch
from sidelong.store.formats.templates import parse_template, template_from_bytes
from sidelong.store.gallery.databases.database import Row, Transaction
from sidelong.store.gallery.person import Consent, Person, now
from sidelong.store.gallery.sealing import Sealer
from sidelong.store.names import folded, name_key


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


def fit_template(content: bytes) -> Template:
    """Raises InputError with the reason, if enrolment could not have made it."""
    return template_from_bytes(content)


def sketches_of(template: Template) -> bytes:
    return b"".join(map(sketch, template.codes))


@dataclass(frozen=True)
class View:
    """A stored view. One that is set aside has a `fault` and no template."""

    id: str
    person: str
    eye: str
    content: bytes = b""
    template: Template | None = None
    fault: str | None = None


def view_of(row: Row, sealer: Sealer, recompute: bool = True) -> View:
    """The digest shows that these are the bytes whose statistics were recomputed on the way in. That is quicker."""
    view, person, eye, _, digest, stored = row
    try:
        content = sealer.open(stored, "template", person, eye, view)
        intact = digest == digest_of(content)
        template = parse_template(content) if intact and not recompute else fit_template(content)
        if not intact:
            raise InputError("it has been changed since it was stored")
    except InputError as error:
        return View(view, person, eye, fault=str(error))
    return View(view, person, eye, content, template)


def references(views: Sequence[View], name: str = "") -> list[Reference]:
    return [Reference(name, view.eye, view.template, view.person, view.id) for view in views if view.template]


def _sealed_fields(person: Person) -> Row:
    consent = person.consent and person.consent.model_dump_json()
    return person.id, person.name, person.badge, int(person.suspended), person.ends and str(person.ends), consent


def seal_of(person: Person, sealer: Sealer) -> bytes:
    """Without it, whoever holds the database could put another's name or badge on their own eye."""
    return sealer.seal(b"", "person", json.dumps(_sealed_fields(person)))


def is_sealed_as(person: Person, seal: object, sealer: Sealer) -> bool:
    with suppress(InputError):
        return sealer.open(seal, "person", json.dumps(_sealed_fields(person))) == b""
    return False


def _name_hash(name: str) -> int:
    """Short enough to be shared by many names, so that a stale copy in an index gives none away."""
    return zlib.crc32(name_key(name).encode()) & 0xFFFFFF


class Records:
    def __init__(self, db: Transaction, sealer: Sealer, erased: Container[str] = ()) -> None:
        """Those who are `erased` are not found, even if their rows are still there."""
        self.db, self.sealer, self._erased = db, sealer, erased

    def people(self, where: str, *values: object, erased_too: bool = False) -> list[Person]:
        rows = self.db.select("people", f"name IS NOT NULL AND {where}", *values)
        return [self._person_of(row) for row in rows if erased_too or row[0] not in self._erased]

    def _person_of(self, row: Row) -> Person:
        person_id, name, badge, suspended, ends, consent, seal, *_ = row
        with suppress(ValueError, TypeError):
            ends, consent = ends and date.fromisoformat(ends), consent and Consent.model_validate_json(consent)
            if is_sealed_as(
                person := Person(person_id, name, badge, bool(suspended), ends, consent), seal, self.sealer
            ):
                return person
        return Person(person_id, str(name), altered=True)

    def person(self, person_id: str, erased_too: bool = False) -> Person | None:
        return next(iter(self.people("id = ?", person_id, erased_too=erased_too)), None)

    def named_like(self, name: str, erased_too: bool = False) -> list[Person]:
        """Those whose names differ from this at most in spacing, case or Unicode form; the very same first."""
        found = self.people("name_hash = ?", _name_hash(name), erased_too=erased_too)
        return sorted((p for p in found if name_key(p.name) == name_key(name)), key=lambda p: p.name != name)

    def was_erased(self, person_id: str) -> bool:
        return person_id in self._erased or bool(self.db.select("erasures", "person = ?", person_id))

    def views(self, person_id: str, recompute: bool = True) -> list[View]:
        rows = self.db.select("views", "person = ? ORDER BY place", person_id)
        return [view_of(row, self.sealer, recompute) for row in rows]

    def view(self, view_id: str) -> View | None:
        return next((view_of(row, self.sealer) for row in self.db.select("views", "id = ?", view_id)), None)

    def put(self, person: Person) -> None:
        """Stores the person, and tells every copy to fetch them again. Every change to their views needs this too."""
        if person.altered:
            raise InputError(f"The record of {person.name!r} was altered outside Sidelong. Remove or restore them")
        self.db.discard("people", "id = ?", person.id)
        row = *_sealed_fields(person), seal_of(person, self.sealer), folded(person.name), _name_hash(person.name)
        self.db.insert("people", [row])
        self._log(person.id)

    def add_view(self, person_id: str, eye: str, content: bytes, template: Template, view_id: str = "") -> None:
        view_id = view_id or secrets.token_hex(12)
        head, bound_to = (view_id, person_id, eye, template.encoder), (person_id, eye, view_id)
        self.db.insert("views", [(*head, digest_of(content), self.sealer.seal(content, "template", *bound_to))])
        self.db.insert("sketches", [(*head, self.sealer.seal(sketches_of(template), "sketches", *bound_to))])

    def retire(self, views: Sequence[View]) -> None:
        """Only their digests are kept, by which an old export is known to be of this person."""
        for view in views:
            digests = self.db.execute("SELECT digest FROM views WHERE id = ? AND digest IS NOT NULL", view.id)
            self.db.insert("retired", [(digest, view.person) for (digest,) in digests])
            self.discard_view(view)

    def discard_view(self, view: View) -> None:
        self.db.discard("views", "id = ?", view.id)
        self.db.discard("sketches", "person = ? AND view = ?", view.person, view.id)

    def erase(self, person_id: str) -> None:
        self.retire(self.views(person_id, recompute=False))
        self.db.discard("sketches", "person = ?", person_id)
        self.db.discard("people", "id = ?", person_id)
        self.db.insert("erasures", [(person_id, now())])
        self._log(person_id)

    def _log(self, person_id: str) -> None:
        self.db.insert("changes", [(self.db.last_change()[0] + 1, secrets.token_hex(8), person_id)])
