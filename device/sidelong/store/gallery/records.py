"""What a gallery holds: people, their views, tokens and audit entries."""

import hashlib
import re
import secrets
import uuid
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from sidelong.errors import InputError
from sidelong.recognition.decision.attempt import Reference
from sidelong.recognition.encoding.template import Template
from sidelong.validation import Strict, first_fault

MAX_BADGE = 2**53 - 1  # the largest integer that every JSON reader holds exactly
Badge = Annotated[int, Field(ge=0, le=MAX_BADGE, strict=True)]
Statement = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")]
ID = re.compile(r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
Role = Literal["admin", "operator", "door", "monitor"]
History = dict[str, frozenset[str]]
EYES = "eyes"  # the key in a history for changes to the person's views
RETIRED = "retired"  # only in the withdrawal log: the digests of views removed before there were histories
TOKEN_PREFIX = "token-"


def new_id() -> str:
    return str(uuid.uuid4())


def is_id(text: str) -> bool:
    return bool(ID.fullmatch(text))


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:16]


class Refused(InputError):
    """The message may name people. The `reason` names nobody, and goes into the audit trail."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class ConsentRecord(Strict):
    statement: Statement  # what was agreed to, or where the signed form is kept
    time: str
    actor: str  # who recorded it


class Details(Strict):
    """Changes to a person. A field that is not given stays as it is, and null clears it."""

    badge: Badge | None = None
    suspended: bool = False
    ends: date | None = None
    consent: Statement | None = None


def details_of(**given: object) -> Details:
    try:
        return Details.model_validate(given)
    except ValidationError as error:
        raise InputError(first_fault(error)) from error


def typed_details(badge: str | None, ends: str | None, consent: str | None) -> Details:
    """Parses text from a command line or a manifest. A blank changes nothing, and "none" clears the field."""
    given: dict[str, object] = {}
    for key, text in (("badge", badge), ("ends", ends), ("consent", consent)):
        if text := (text or "").strip():
            given[key] = None if text.lower() == "none" else text
    if isinstance(typed := given.get("badge"), str):
        if not (typed.isascii() and typed.isdigit() and len(typed) < 20):
            raise InputError(f"A badge must be a whole number, not {typed!r}")
        given["badge"] = int(typed)
    if isinstance(typed := given.get("ends"), str) and not re.fullmatch(r"\d{4}-\d\d-\d\d", typed):
        raise InputError(f"An end date must be written as YYYY-MM-DD, not {typed!r}")
    return details_of(**given)


@dataclass(frozen=True)
class Person:
    """`history` holds a random stamp for each change to each field. It orders two records without a clock."""

    id: str
    name: str
    badge: int | None = None
    suspended: bool = False
    ends: date | None = None  # the last day on which they are accepted, by the station's calendar
    consent: ConsentRecord | None = None
    altered: bool = False  # by someone without the gallery key, or by damage
    history: Annotated[History, Field(exclude=True)] = field(default_factory=dict, compare=False, repr=False)

    def stamps(self, key: str) -> frozenset[str]:
        """The changes that led to a field's value. A value that was never changed counts as one change."""
        if key in self.history or (value := getattr(self, key, None)) is None or value is False:
            return self.history.get(key, frozenset())
        return frozenset({f"{zlib.crc32(f'{self.id} {value}'.encode()):08x}"})

    def changed(self, **values: Any) -> "Person":
        stamp = secrets.token_hex(6)
        return replace(self, **values, history=self.history | {key: self.stamps(key) | {stamp} for key in values})

    def with_eyes_changed(self, removed: Iterable[str] = ()) -> "Person":
        """Records a change to the views. The removal of an eye gets a stamp that starts with its side and a dash."""
        stamp = secrets.token_hex(6)
        stamps = self.stamps(EYES) | {stamp} | {f"{side}-{stamp}" for side in removed}
        return replace(self, history=self.history | {EYES: stamps})

    def as_json(self) -> dict[str, Any]:
        ends, consent = self.ends and str(self.ends), self.consent and self.consent.model_dump()
        head = {"id": self.id, "name": self.name, "badge": self.badge, "suspended": self.suspended}
        return head | {"ends": ends, "consent": consent}


def describe_change(before: Person, after: Person) -> str:
    """Old and new values, for the audit trail. Names and consent statements stay out, as entries outlive an erasure."""

    def shown(person: Person) -> dict[str, object]:
        return {
            "badge": "none" if person.badge is None else person.badge,
            "suspended": "yes" if person.suspended else "no",
            "ends": person.ends or "never",
            "consent": f"of {person.consent.time[:19]}" if person.consent else "none",
        }

    old, new = shown(before), shown(after)
    return ", ".join(f"{key}: {old[key]} -> {new[key]}" for key in old if getattr(before, key) != getattr(after, key))


@dataclass(frozen=True)
class StoredView:
    """One template of one eye. A view that cannot be used has a `fault` in place of its template."""

    id: str
    person: str
    eye: str
    content: bytes = b""
    template: Template | None = None
    fault: str | None = None


def references(views: Iterable[StoredView], name: str = "") -> list[Reference]:
    return [Reference(name, view.eye, view.template, view.person, view.id) for view in views if view.template]


@dataclass(frozen=True)
class Member:
    """A person with their views, and the digests of those that they no longer have."""

    person: Person
    views: list[StoredView] = field(default_factory=list)
    retired: frozenset[bytes] = frozenset()

    @property
    def sound(self) -> list[StoredView]:
        return [] if self.person.altered else [view for view in self.views if view.template]

    @property
    def is_only_a_name(self) -> bool:
        """True of a capture's subject who has never had an eye, a badge or a restriction."""
        return not (self.views or self.retired) and self.person == Person(self.person.id, self.person.name)

    @property
    def faults(self) -> list[str]:
        if self.person.altered:
            return [f"{self.person.name}: their record was altered by someone without the key"]
        side = {"left": ", left eye", "right": ", right eye"}
        return [f"{self.person.name}{side.get(view.eye, '')}: {view.fault}" for view in self.views if view.fault]


@dataclass(frozen=True)
class Token:
    id: str  # see `token_id`
    name: str
    role: Role
    created: datetime


def token_id(secret: str) -> str:
    """A secret has 256 random bits, so its hash needs no salt and need not be slow."""
    return TOKEN_PREFIX + hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class AuditEntry:
    time: str  # ISO 8601, UTC
    action: str
    name: str | None  # looked up when the entry is read; none is stored
    outcome: str
    distance: float | None
    person: str | None = None
    actor: str = ""
    station: str = ""
    detail: str = ""
    id: str = field(default_factory=lambda: secrets.token_hex(16))


@dataclass(frozen=True)
class AuditFilter:
    person: str | None = None  # a name or an id
    since: str | None = None  # a date or a time, in UTC unless it says otherwise
    until: str | None = None  # a date includes the whole day
    outcome: str | None = None
    action: str | None = None
    station: str | None = None


@dataclass(frozen=True)
class Part:
    """A slice of a gallery. Exports, backups and merges work on a sequence of these."""

    members: list[Member] = field(default_factory=list)
    trail: list[AuditEntry] = field(default_factory=list)
    tombstones: dict[str, frozenset[bytes]] = field(default_factory=dict)  # by id; a person's has their digests
    tokens: list[Token] = field(default_factory=list)  # never written to a file
    retention_days: int | None = None
