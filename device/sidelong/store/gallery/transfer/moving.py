"""Moves a station's own gallery into a shared one."""

import tempfile
from dataclasses import replace
from pathlib import Path

from sidelong.errors import InputError
from sidelong.recognition.matching.match import Matcher
from sidelong.store.files import sync_folder
from sidelong.store.gallery import naming
from sidelong.store.gallery.databases.database import Access, Row
from sidelong.store.gallery.doubles import matching
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.identity import read_identity
from sidelong.store.gallery.person import Person
from sidelong.store.gallery.records import Records, references
from sidelong.store.gallery.settings import GallerySettings
from sidelong.store.gallery.trail import add_entries
from sidelong.store.gallery.transfer.merging import Merge, Merged
from sidelong.store.gallery.transfer.parts import Member, parts_of


class _Move(Merge):
    """Everyone comes in. Two doors' records of one name and one eye become one person."""

    def __init__(self, records: Records, matcher: Matcher) -> None:
        super().__init__(records)
        self._matcher = matcher

    def add_erasures(self, erased: list[str], retired: list[Row]) -> None:
        """After the people, of whom one may have a template that someone erased at the same station had too."""
        self.records.db.insert("retired", retired)
        for person_id in erased:
            if person := self.records.person(person_id):
                self.result.notes.append(f"{person.name} had been erased at this station, and now is everywhere")
            self.records.erase(person_id)

    def _sides_matched(self, here: Person, member: Member) -> set[str]:
        """Those of the member's sides that are already here."""
        ours = references(self.records.views(here.id, recompute=False))
        ours = [view for view in ours if view.template.encoder in self._matcher.encoders]
        among = len(ours) * len(member.sound)
        return {v.eye for v in references(member.sound) if matching(self._matcher, ours, [v.template], among=among)}

    def is_same(self, namesake: Person, member: Member) -> bool:
        return super().is_same(namesake, member) or bool(self._sides_matched(namesake, member))

    def join(self, here: Person, member: Member) -> None:
        taken = {view.eye for view in self.records.views(here.id, recompute=False)}
        further = {view.eye for view in member.sound} - self._sides_matched(here, member)
        fitting = set() if "" in taken else further - taken - ({""} if taken else set())
        if further - fitting:
            self.result.notes.append(f"{here.name} has another eye in the shared gallery; this station's was left out")
        self.store(self.with_details_of(here, member.person), [view for view in member.sound if view.eye in fitting])

    def newcomer(self, person: Person, namesakes: list[Person]) -> Person:
        if namesakes:
            name = naming.numbered_name(self.records, person.name)
            self.result.notes.append(f"{person.name} is someone else in the shared gallery, so this one is now {name}")
            person = replace(person, name=name)
        return replace(person, badge=self.free_badge(person))

    def free_badge(self, person: Person) -> int | None:
        if holder := naming.badge_holder(self.records, person.badge, person.id):
            self.result.notes.append(f"{person.name} has no badge now: {person.badge} belongs to {holder.name}")
            return None
        return person.badge


def own_settings(data: Path, shared: GallerySettings) -> GallerySettings:
    """For the gallery that is to move. It is not sealed on the way, since the key may yet prove to be wrong."""
    if not shared.url:
        raise InputError("Give the server to move to, with --gallery")
    identity = read_identity(data)
    if identity and identity.shared:
        raise InputError(f"{data} already belongs to a shared gallery")
    return replace(shared, url=None, key=shared.key if identity and identity.sealed else None)


def move_gallery(own: Gallery, shared: GallerySettings, matcher: Matcher, actor: str) -> Merged:
    """In one transaction of the server. The station's own file is then deleted, as no erasure would reach it."""
    with tempfile.TemporaryDirectory() as unused:  # nothing is fetched into it
        server = Gallery(Path(unused), shared)
        with own.storage.source(Access.CHANGE):  # keeps a station that is still running from adding to it
            with server.storage.source(Access.CHANGE) as records:
                move, erased, retired = _Move(records, matcher), [], []
                for part in parts_of(own.storage, recompute=True):
                    move.add(part)
                    erased += part.erased
                    retired += part.retired
                move.add_erasures(erased, retired)
                entry = server.entry("move", "done", actor, detail=f"people: {len(move.result.added)}")
                add_entries(records.db, [entry])
            own.path.unlink()
    sync_folder(own.path.parent)
    return move.result
