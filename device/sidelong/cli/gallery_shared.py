"""The commands for keys, and for a gallery that several stations share."""

from dataclasses import asdict
from typing import Annotated

import typer

from sidelong.cli.common import AsJson, Models, show, warn
from sidelong.cli.gallery_files import report_merged
from sidelong.cli.gallery_options import File, GalleryOptions, actor, open_matcher


def make_key(
    file: File,
    add: Annotated[bool, typer.Option("--add", help="Add a key to an existing file, for rotate-key.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write a new gallery key. Without it the templates are lost, so keep a copy apart from the backups."""
    from sidelong.store.gallery import sealing

    sealing.add_key(file) if add else sealing.make_key(file)
    key_id = list(sealing.read_keys(file))[-1]
    show(as_json, {"file": str(file), "key": key_id}, f"Key {key_id} is in {file}")


def rotate_key(
    where: GalleryOptions,
    force: Annotated[bool, typer.Option("--force", help="Even if a running station lacks the new key.")] = False,
    as_json: AsJson = False,
) -> None:
    """Seal everything again with the key file's last key. Stations may be running, and it can be run again."""
    from sidelong.progress import tracked
    from sidelong.store.gallery import keys
    from sidelong.store.gallery.transfer.exchange import sealer_of

    people = where.open()
    storage, before = people.gallery.storage, sealer_of(people.gallery).current
    batches = list(keys.batches(stale := keys.switch_key(storage, force)))
    if (key_id := sealer_of(people.gallery).current) == before and not stale:
        text = f"Everything is already sealed with key {key_id}. For a new one: sidelong gallery make-key FILE --add"
        return show(as_json, {"key": key_id, "people": 0}, text)
    for batch in tracked(batches, "Sealing", len(batches)):
        keys.seal_again(storage, batch)
    people.gallery.audit("rotate key", "done", actor(), detail=f"key {key_id}")
    for station in people.stations():
        if key_id not in station.keys:
            warn(f"Station {station.name} needs the new key file")
    text = f"Sealed with key {key_id}. Keep the earlier keys only with the backups that were made under them"
    show(as_json, {"key": key_id, "people": len(stale)}, text)


def move(where: GalleryOptions, models: Models = None, as_json: AsJson = False) -> None:
    """Move this data folder's own gallery into the shared one, and report doubles."""
    from sidelong.store.files import data_folder
    from sidelong.store.gallery.transfer.moving import move_gallery, own_settings

    shared, matcher = where.settings, open_matcher(models)
    own = GalleryOptions(where.data, None, own_settings(data_folder(where.data), shared).key).open()
    own.recover()
    merged = move_gallery(own.gallery, shared, matcher, actor())
    people = where.open()
    people.recover()
    report_merged(people.gallery, matcher, merged, as_json)


def stations(
    where: GalleryOptions,
    forget: Annotated[str | None, typer.Option(metavar="ID", help="Drop a station that is gone for good.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the stations of a shared gallery, and how far behind each is."""
    from sidelong.store.gallery.health import forget_station

    people = where.open()
    if forget:
        forget_station(people.gallery.storage, forget)
    found = people.stations()
    lines = (
        f"{s.name}\t{s.id}\theard {s.silent_s:.0f} s ago\tbehind: {s.behind}\terasures owed: {s.unfinished_erasures}"
        for s in found
    )
    show(as_json, [asdict(station) for station in found], "\n".join(lines) or "No station shares this gallery")


COMMANDS = (make_key, rotate_key, move, stations)
