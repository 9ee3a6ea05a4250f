"""The commands on a gallery as a whole: exports, backups and checks."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sidelong.cli.common import AsJson, Jobs, Models, Name, ask, show, warn
from sidelong.cli.gallery_options import File, GalleryOptions, Yes, actor, open_matcher

if TYPE_CHECKING:
    from sidelong.recognition.matching.match import Matcher
    from sidelong.store.gallery.gallery import Gallery
    from sidelong.store.gallery.transfer.merging import Merged

MAX_SEARCHED = 5000  # newcomers for whose doubles an import looks; each costs a search
FOUND_FAULTS = 1  # the exit status of `check`


def _warn_of(set_aside: list[str], erased: list[str] | None = None) -> None:
    for fault in set_aside:
        warn(f"Set aside: {fault}")
    if erased:
        warn(f"Left out, because they have been erased here: {', '.join(erased)}")


def report_merged(gallery: "Gallery", matcher: "Matcher", merged: "Merged", as_json: bool) -> None:
    from sidelong.store.gallery.doubles import doubles_among

    pairs = doubles_among(gallery, matcher, merged.added[:MAX_SEARCHED])
    doubles = [[first.name, second.name] for first, second in pairs]
    if len(merged.added) > MAX_SEARCHED:
        merged.notes.append(f"Doubles were sought for the first {MAX_SEARCHED:,}. Run `sidelong gallery check`")
    _warn_of(merged.set_aside, merged.erased)
    for line in (*merged.notes, *(f"One eye under two people: {' and '.join(pair)}" for pair in doubles)):
        warn(line)
    facts: dict[str, Any] = {"erased": merged.erased, "set_aside": merged.set_aside, "notes": merged.notes}
    show(as_json, {"people": len(merged.added), "doubles": doubles} | facts, f"People added: {len(merged.added)}")


def export(
    where: GalleryOptions,
    file: File,
    unsealed: Annotated[
        bool, typer.Option("--unsealed", help="Write a sealed gallery's templates in the clear.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write the whole gallery to a new file."""
    from sidelong.store.gallery.transfer.exchange import export_gallery

    written = export_gallery(where.open().gallery, file, actor(), unsealed)
    _warn_of(written.set_aside)
    show(as_json, asdict(written), f"People written to {file}{', sealed' * written.sealed}: {written.people}")


def import_(
    where: GalleryOptions,
    file: File,
    bring_back: Annotated[bool, typer.Option("--bring-back", help="Also add those who were erased here.")] = False,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Add everyone in an exported file, or on any conflict nobody."""
    from sidelong.store.gallery.transfer.exchange import import_part, read_export

    part, matcher = read_export(file, where.gallery_key), open_matcher(models)
    opened = where.open(create=True).gallery
    report_merged(opened, matcher, import_part(opened, part, actor(), bring_back), as_json)


def export_person(where: GalleryOptions, name: Name, file: File, as_json: AsJson = False) -> None:
    """Write all that is held on one person to a new ZIP file: record, templates, audit entries and captures."""
    from sidelong.station.backups import held_on
    from sidelong.store.files import new_file

    people = where.open()
    with new_file(file) as archive:
        archive.writelines(held_on(people, name, actor()))
    show(as_json, {"file": str(file)}, f"All that is held on {name} is in {file}")


def backup(where: GalleryOptions, file: File, as_json: AsJson = False) -> None:
    """Write the gallery and the rest of the data folder to a new file. The station may be running."""
    from sidelong.store.gallery.transfer.backup import write_backup

    people = where.open()
    people.label_sessions()
    written = write_backup(people.gallery, file, actor())
    _warn_of(written.set_aside)
    show(as_json, asdict(written), f"People backed up to {file}{', sealed' * written.sealed}: {written.people}")


def restore(where: GalleryOptions, file: File, yes: Yes = False, as_json: AsJson = False) -> None:
    """Put the gallery back as a backup has it. Erasures, suspensions, end dates and the audit trail stay."""
    from sidelong.station import backups
    from sidelong.store.files import data_folder
    from sidelong.store.gallery.transfer.restoring import WouldDrop

    arguments = data_folder(where.data), where.settings, file, actor()
    try:
        result = backups.restore(*arguments, drop_later=yes)
    except WouldDrop as error:
        ask(f"{error}. Go on?", "Nothing was restored. Answer yes, or pass --yes")
        result = backups.restore(*arguments, drop_later=True)
    _warn_of(result.set_aside, erased := list(result.erased.values()))
    if result.dropped:
        warn(f"No longer enrolled, as they are not in the backup: {', '.join(result.dropped)}")
    show(as_json, asdict(result) | {"erased": erased}, f"People restored: {result.people}")


def check(
    where: GalleryOptions,
    doubles: Annotated[bool, typer.Option(help="Look for one eye under two people: a search for each eye.")] = True,
    models: Models = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """List what is damaged or doubled, and who has yet to get a view of the present encoder. Status 1 for a fault."""
    from sidelong.progress import tracked
    from sidelong.store.gallery.check import check_gallery

    people = where.open(jobs=jobs)
    found = check_gallery(
        people.gallery, open_matcher(models), doubles, lambda ids: tracked(ids, "Searching", len(ids))
    )
    found.damaged += [f"capture session {session}: {why}" for session, why in people.captures.damaged().items()]
    found.damaged += [f"the erasure of {person} is unfinished" for person in people.gallery.storage.ledger.unfinished()]
    headings = {
        "Damaged, and set aside": found.damaged,
        "One eye under two people": [" and ".join(pair) for pair in found.doubles],
        "Names that look alike": [" and ".join(map(repr, names)) for names in found.alike_names],
        "An eye with no side, beside another": found.unclear_sides,
        "Enrolled with an encoder that this bundle lacks": found.other_encoder,
        "Yet to come by for a view of the present encoder": found.yet_to_come_by,
        "Sketches made again": found.mended,
    }
    lines = [f"{heading}: {line}" for heading, listed in headings.items() for line in listed]
    lines.append(f"People checked: {found.people}" + (". No fault was found" if found.sound else ""))
    show(as_json, asdict(found) | {"sound": found.sound}, "\n".join(lines))
    raise typer.Exit(0 if found.sound else FOUND_FAULTS)


COMMANDS = (export_person, backup, restore, check)
