"""From a name to a person, and which names and badges are free."""

from itertools import count

from sidelong.errors import InputError
from sidelong.store.gallery.person import Person, Refused, is_id
from sidelong.store.gallery.records import Records
from sidelong.store.names import MAX_CHARACTERS, clean_name, name_key


def as_id(text: str) -> str:
    return text if is_id(text) else "none"


def find(records: Records, name: str, erased_too: bool = False) -> Person | None:
    """By id, or by exactly this name."""
    name = clean_name(name)
    if is_id(name) and (person := records.person(name, erased_too)):
        return person
    return next((person for person in records.named_like(name, erased_too) if person.name == name), None)


def require(records: Records, name: str, loosely: bool = False) -> Person:
    """`loosely` allows other spacing or case. A change does not: an older gallery may hold both Ann and ann."""
    if person := find(records, name):
        return person
    alike = records.named_like(name)
    if loosely and len(alike) == 1:
        return alike[0]
    hint = f". Did you mean {' or '.join(repr(person.name) for person in alike)}?" if alike else ""
    raise Refused("unknown name", f"Nobody is enrolled as {name!r}{hint}")


def free_name(records: Records, name: str, own_id: str | None = None) -> str:
    if not name_key(name := clean_name(name)):
        raise InputError(f"A name must have a visible character: {name!r}")
    if is_id(name) and (records.was_erased(name) or records.person(name)):
        raise Refused("name taken", f"{name} is not a name, but the id of someone who is or was here")
    for other in records.named_like(name):
        if other.id != own_id:
            alike = "" if other.name == name else f" by {other.name!r}, which differs only in spacing, case or form"
            raise Refused("name taken", f"The name {name!r} is taken{alike}")
    return name


def numbered_name(records: Records, name: str) -> str:
    """For the second of two people who turn out to bear one name."""
    numbered = (f"{name[: MAX_CHARACTERS - 10]} ({number})" for number in count(2))
    return next(each for each in numbered if not records.named_like(each))


def badge_holder(records: Records, badge: int | None, own_id: str) -> Person | None:
    return None if badge is None else next(iter(records.people("badge = ? AND id != ?", badge, own_id)), None)


def require_free_badge(records: Records, badge: int | None, own_id: str) -> None:
    if holder := badge_holder(records, badge, own_id):
        raise Refused("badge taken", f"Badge {badge} belongs to {holder.name!r}")
