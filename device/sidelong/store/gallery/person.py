"""A person, apart from their templates."""

import re
import uuid
from dataclasses import dataclass
from datetime import date, datetime, timezone
from typing import Annotated

from pydantic import Field, ValidationError

from sidelong.errors import InputError
from sidelong.validation import Strict, first_fault

MAX_BADGE = 2**53 - 1  # what JSON's readers hold exactly
Badge = Annotated[int, Field(ge=0, le=MAX_BADGE, strict=True)]
Statement = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")]
ID = re.compile(r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
PersonId = Annotated[str, Field(pattern=ID.pattern)]


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="microseconds")


def new_id() -> str:
    return str(uuid.uuid4())


def is_id(text: str) -> bool:
    return bool(ID.fullmatch(text))


class Refused(InputError):
    """The message may name people. The `reason` names nobody, and goes into the audit trail."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Consent(Strict):
    statement: Statement  # what was agreed to, or where the signed form is kept
    time: str
    actor: str  # who recorded it


class Details(Strict):
    """Changes to a person. What is not given stays as it is, and null takes it away."""

    badge: Badge | None = None
    suspended: bool = False
    ends: date | None = None
    consent: Statement | None = None


def details_of(**given: object) -> Details:
    try:
        return Details.model_validate(given)
    except ValidationError as error:
        raise InputError(first_fault(error)) from error


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    badge: int | None = None
    suspended: bool = False
    ends: date | None = None  # the last day on which they are accepted, by the station's calendar
    consent: Consent | None = None
    altered: bool = False  # by someone without the gallery key

    @property
    def denied(self) -> str | None:
        """Why they may not be accepted today."""
        if self.altered:
            return "altered"
        if self.suspended:
            return "suspended"
        return "ended" if self.ends and self.ends < date.today() else None


def typed_details(badge: str | None, ends: str | None, consent: str | None) -> Details:
    """As typed on a command line or in a manifest: a blank leaves it as it is, and "none" takes it away."""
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
