"""A whole gallery as one JSON file."""

from dataclasses import dataclass
from pathlib import Path

from sidelong.errors import InputError
from sidelong.store.files import new_file, read_at_most
from sidelong.store.gallery.databases.database import Access
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.sealing import Sealer
from sidelong.store.gallery.trail import add_entries, drop_expired
from sidelong.store.gallery.transfer.documents import part_from_json, part_to_json
from sidelong.store.gallery.transfer.merging import Merge, Merged
from sidelong.store.gallery.transfer.parts import Member, Part, parts_of

MAX_BYTES = 4_000_000_000  # it is held in memory


@dataclass(frozen=True)
class Written:
    people: int  # who have an eye in it
    set_aside: list[str]  # what was left out, and why
    sealed: bool


def sealer_of(gallery: Gallery) -> Sealer:
    with gallery.storage.source(Access.READ) as records:
        return records.sealer


def export_gallery(gallery: Gallery, path: Path, actor: str = "", unsealed: bool = False) -> Written:
    """Sealed if the gallery is, unless `unsealed`."""
    members: dict[str, Member] = {}
    trail, size, sealer = [], 0, Sealer() if unsealed else sealer_of(gallery)
    too_large = InputError(f"An export may have at most {MAX_BYTES:,} bytes. Use `sidelong gallery backup` instead")
    with new_file(path) as file:
        for part in parts_of(gallery.storage):
            members |= {member.person.id: member for member in part.members}
            for person_id in part.erased:
                members.pop(person_id, None)
            trail += part.trail
            if (size := size + sum(len(v.content) for m in part.members for v in m.views) * 4 // 3) > MAX_BYTES:
                raise too_large
        if len(content := part_to_json(Part(list(members.values()), trail), sealer)) > MAX_BYTES:
            raise too_large
        file.write(content)
    people = sum(bool(member.sound) for member in members.values())
    gallery.audit("export", "done", actor, detail=f"people: {people}, {'sealed' if sealer.current else 'in the clear'}")
    return Written(people, [fault for member in members.values() for fault in member.faults], bool(sealer.current))


def import_gallery(gallery: Gallery, path: Path, actor: str = "", bring_back: bool = False) -> Merged:
    return import_part(gallery, read_export(path, gallery.storage.settings.key), actor, bring_back)


def read_export(path: Path, key_file: Path | None) -> Part:
    return part_from_json(read_at_most(path, MAX_BYTES), path, key_file)


def import_part(gallery: Gallery, part: Part, actor: str = "", bring_back: bool = False) -> Merged:
    """Adds all of it or nothing. An import that adds nothing leaves the trail as it was."""
    with gallery.storage.source(Access.CHANGE) as records:
        merge = Merge(records, bring_back)
        merge.add(part)
        if (result := merge.result).added or result.entries:
            drop_expired(records.db)
            add_entries(records.db, [gallery.entry("import", "done", actor, detail=f"people: {len(result.added)}")])
    return result
