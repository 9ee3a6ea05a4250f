"""A search only proposes. The gallery confirms, in the transaction that writes the audit entry."""

from contextlib import suppress
from dataclasses import replace

from sidelong.errors import InputError, Unavailable
from sidelong.recognition.decision.attempt import Candidates, Reference
from sidelong.recognition.decision.enrolment import MAX_VIEWS
from sidelong.recognition.decision.threshold import RENEWAL_FMR, same_eye
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.matching.match import Matcher
from sidelong.store.formats.templates import template_to_bytes
from sidelong.store.gallery import naming
from sidelong.store.gallery.databases.database import TIMEOUT_S, Access, Check, Unreachable
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.person import Person, Refused
from sidelong.store.gallery.records import Records, references
from sidelong.store.gallery.search import comparable
from sidelong.store.gallery.storage import ANSWER_S
from sidelong.store.gallery.trail import Entry, add_entries

NOT_ALLOWED = "not allowed"
RENEWAL_WAIT_S = 0.2  # a door is waiting


def candidates_for(gallery: Gallery, matcher: Matcher, name: str | None) -> tuple[Person | None, Candidates]:
    """Returns the named person and their references; or with no name, nobody and everyone's."""
    return (None, _everyone(gallery, matcher)) if name is None else _claimed(gallery, matcher, name)


def _claimed(gallery: Gallery, matcher: Matcher, name: str) -> tuple[Person, Candidates]:
    with gallery.storage.current() as records:
        person = naming.require(records, name, loosely=True)
        stored = records.views(person.id, recompute=False)
    if not stored:
        raise Refused("no eye", f"{person.name!r} has no eye enrolled")
    if not (sound := references(stored, person.name)):
        raise Refused("set aside", f"The templates of {person.name!r} are set aside ({stored[0].fault}). Enrol afresh")
    if not (views := [view for view in sound if view.template.encoder in matcher.encoders]):
        matcher.require_own({view.template.encoder for view in sound})
    return person, Candidates(len(views), lambda probe: comparable(views, probe))


def _everyone(gallery: Gallery, matcher: Matcher) -> Candidates:
    (search := gallery.search).refresh()
    if not search.count:
        raise InputError("Nobody is enrolled yet")
    if search.encoders.isdisjoint(matcher.encoders):
        matcher.require_own(search.encoders)
    return Candidates(search.count, search.likely)


def _judge(records: Records, entry: Entry, reference: Reference | None) -> tuple[Entry, Person | None]:
    if not reference:
        return entry, None
    person, view = records.person(reference.person), records.view(str(reference.view))
    if not (person and view and view.person == person.id):
        denied: str | None = "removed"
    else:
        denied = "altered" if view.fault else person.denied
    return (replace(entry, outcome=NOT_ALLOWED, detail=denied), None) if denied else (entry, person)


def confirm(gallery: Gallery, entry: Entry, reference: Reference | None, check: Check) -> tuple[Entry, Person | None]:
    """Records an attempt. Returns the entry as written, and the person if the view that matched may let them in."""
    storage = gallery.storage
    try:
        with storage.source(Access.AUDIT, check, ANSWER_S if storage.server else TIMEOUT_S) as records:
            written, person = _judge(records, entry, reference)
            add_entries(records.db, [written])
    except Unreachable:
        if not storage.offline_left_s:
            raise
        with storage.copy(check) as records:
            written, person = _judge(records, entry, reference)
        check()
        # Under the same id, in case the server did commit before it fell silent.
        gallery.outbox.add(written := replace(written, detail=written.detail or "offline"))
    return written, person


def renew(gallery: Gallery, matcher: Matcher, reference: Reference, probe: Template, actor: str) -> None:
    """After a strong match with a view of an earlier encoder, keeps the probe as a view of the present one.

    The earlier views stay, for stations that still run the earlier bundle. If it cannot be done now, it is left for
    the next visit.
    """
    if reference.template.encoder == matcher.encoder:
        return
    if not same_eye(matcher, [reference.template], [probe], RENEWAL_FMR):
        return
    content = template_to_bytes(probe)
    with suppress(Unavailable, InputError), gallery.storage.source(Access.CHANGE, timeout_s=RENEWAL_WAIT_S) as records:
        person, views = records.person(reference.person), records.views(reference.person, recompute=False)
        renewed = [
            v.content for v in views if v.eye == reference.eye and v.template and v.template.encoder == probe.encoder
        ]
        if (
            person
            and any(v.id == reference.view for v in views)
            and len(renewed) < MAX_VIEWS
            and content not in renewed
        ):
            records.add_view(person.id, reference.eye, content, probe)
            records.put(person)
            add_entries(records.db, [gallery.entry("renew", "enrolled", actor, person.id, reference.eye)])
