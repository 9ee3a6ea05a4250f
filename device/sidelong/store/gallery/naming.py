"""Finding a person by name, and which names are free."""

from sidelong.errors import InputError
from sidelong.store.gallery.records import Person, Refused, is_id
from sidelong.store.gallery.repository import Repository
from sidelong.store.names import clean_name, name_key


def find(repo: Repository, name: str, erased_too: bool = False) -> Person | None:
    """By id, or by exactly this name."""
    name = clean_name(name)
    if is_id(name) and (person := repo.person(name, erased_too)):
        return person
    return next((person for person in repo.named_like(name, erased_too) if person.name == name), None)


def require(repo: Repository, name: str, loosely: bool = False) -> Person:
    """`loosely` allows other spacing or case. A change does not: an older gallery may hold both Ann and ann."""
    if person := find(repo, name):
        return person
    alike = repo.named_like(name)
    if loosely and len(alike) == 1:
        return alike[0]
    hint = f". Did you mean {' or '.join(repr(person.name) for person in alike)}?" if alike else ""
    raise Refused("unknown name", f"Nobody is enrolled as {name!r}{hint}")


def free_name(repo: Repository, name: str, own_id: str | None = None) -> str:
    """Returns the name as it will be stored, or refuses it."""
    if not name_key(name := clean_name(name)):
        raise InputError(f"A name must have a visible character: {name!r}")
    if is_id(name) and (repo.is_erased(name) or repo.person(name)):
        raise Refused("name taken", f"{name} is not a name, but the id of someone who is or was here")
    for other in repo.named_like(name):
        if other.id != own_id:
            alike = "" if other.name == name else f" by {other.name!r}, which differs only in spacing, case or form"
            raise Refused("name taken", f"The name {name!r} is taken{alike}")
    return name
