"""Export, import, and the move of a station's own gallery into a shared one."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from sidelong.errors import InputError
from sidelong.recognition.matching.match import Matcher
from sidelong.store.files import new_file, read_at_most, sync_folder
from sidelong.store.gallery.database import Access
from sidelong.store.gallery.documents import part_from_json, part_to_json
from sidelong.store.gallery.encryption import Cipher
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.keys import cipher_of
from sidelong.store.gallery.merge import Merge, MergeResult
from sidelong.store.gallery.records import Member, Part
from sidelong.store.gallery.storage import LAST_CHANGE, GallerySettings

MAX_BYTES = 4_000_000_000  # an export is held in memory


@dataclass(frozen=True)
class Written:
    people: int  # who have an eye in it
    set_aside: list[str]  # what was left out, and why
    sealed: bool  # encrypted


def export_gallery(gallery: Gallery, path: Path, actor: str = "", plain: bool = False) -> Written:
    """The export is encrypted if the gallery is, unless `plain`."""
    members, whole, size, cipher = dict[str, Member](), Part(), 0, Cipher() if plain else cipher_of(gallery)
    too_large = InputError(f"An export may have at most {MAX_BYTES:,} bytes. Use `sidelong gallery backup` instead")
    with new_file(path) as file:
        for part in gallery.parts():
            members |= {member.person.id: member for member in part.members}
            whole.tombstones.update(part.tombstones)
            whole.trail.extend(part.trail)
            if (size := size + sum(len(v.content) for m in part.members for v in m.views) * 4 // 3) > MAX_BYTES:
                raise too_large
        whole.members.extend(member for key, member in members.items() if key not in whole.tombstones)
        if len(content := part_to_json(whole, cipher)) > MAX_BYTES:
            raise too_large
        file.write(content)
    people = sum(bool(member.sound) for member in whole.members)
    gallery.audit("export", "done", actor, detail=f"people: {people}, {'encrypted' if cipher.current else 'plain'}")
    return Written(people, [fault for member in whole.members for fault in member.faults], bool(cipher.current))


def read_export(path: Path, key_file: Path | None) -> Part:
    return part_from_json(read_at_most(path, MAX_BYTES), path, key_file)


def import_part(
    gallery: Gallery, part: Part, matcher: Matcher | None = None, actor: str = "", bring_back: bool = False
) -> MergeResult:
    """Merges all of it or nothing. An import that changes nothing leaves the trail as it was."""
    with gallery.changing() as repo:
        entry, before = gallery.entry("import", "done", actor), (repo.last_change(), repo.last_entry())
        result = Merge(repo, gallery.tombstones, entry, matcher, True, bring_back).run([part])
        if (repo.last_change(), repo.last_entry()) != before:
            repo.add_entries([replace(entry, detail=f"people: {len(result.added)}")])
    return result


def move_gallery(own: Gallery, shared: GallerySettings, matcher: Matcher, actor: str) -> MergeResult:
    """Takes one transaction of the server. The station's own file is then deleted, as no erasure would reach it."""
    with tempfile.TemporaryDirectory() as unused:  # nothing is fetched into it
        server = Gallery(Path(unused), shared)
        with own.transaction(Access.AUDIT):  # keeps a station that is still running from adding to it
            with server.transaction(Access.CHANGE) as repo:
                entry = server.entry("move", "done", actor)
                result = Merge(repo, own.tombstones, entry, matcher).run(own.parts(recompute=True))
                repo.add_entries([replace(entry, detail=f"people: {len(result.added)}")])
            (own.data / LAST_CHANGE).unlink(missing_ok=True)
            own.path.unlink()
        server.close()
    sync_folder(own.data)
    return result
