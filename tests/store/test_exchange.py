"""Templates as bytes, exports, backups, and a gallery that is lost."""

import base64
import io
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyes import random_signs, template_of
from galleries import Site, captured, enrol, eye, holding, import_gallery, killed_at, names, shown, sites, who
from sidelong.errors import InputError, Unavailable
from sidelong.recognition.encoding.template import Code
from sidelong.station.backups import held_on, restore
from sidelong.store.formats.templates import template_from_bytes, template_to_bytes
from sidelong.store.gallery.backup import write_backup
from sidelong.store.gallery.database import Access
from sidelong.store.gallery.exchange import export_gallery
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.records import Details, digest_of

ODD_NAMES = ["<img src=x onerror=alert(1)>", "../x", "=1+1", "Zoë O'Neil", "'; DROP TABLE views; --", "007", "%s?"]
CONTENT = template_to_bytes(eye(1))
STORED = Path(__file__).parents[1] / "stored"
site = sites("local", "shared")


@given(st.integers(0, 1000), st.sampled_from([4, 8]), st.integers(1, 2))
def test_a_template_survives_as_bytes(seed, features, codes):
    before = template_of(*(random_signs(seed + k, features) for k in range(codes)), yaw=12.5)
    after = template_from_bytes(template_to_bytes(before))
    assert (after.encoder, after.yaw_deg) == ("test", 12.5)
    for a, b in zip(before.codes, after.codes, strict=True):
        assert np.array_equal(a.words, b.words) and a.redundancy == b.redundancy


@given(st.integers(0, len(CONTENT) - 1), st.integers(1, 255))
def test_a_changed_or_cut_template_is_refused(at, change):
    for damaged in (CONTENT[:at], CONTENT[:at] + bytes([CONTENT[at] ^ change]) + CONTENT[at + 1 :]):
        with pytest.raises(InputError):
            template_from_bytes(damaged)


def test_an_export_carries_everything_as_text_and_importing_it_twice_doubles_nothing(site, tmp_path):
    first, second = Gallery(tmp_path / "first"), site.gallery()
    for number, name in enumerate(ODD_NAMES):
        enrol(first, name, number, details=Details(badge=number, ends=date(2099, 1, 1), consent=f"Form {name}"))
    trail = first.trail()
    assert export_gallery(first, tmp_path / "all.json").people == len(ODD_NAMES)
    assert [len(import_gallery(second, tmp_path / "all.json").added) for _ in range(2)] == [len(ODD_NAMES), 0]
    assert second.profiles() == first.profiles() and second.trail()[:-1] == trail and who(second, 4) == ODD_NAMES[4]
    assert {path.stat().st_mode & 0o77 for path in (tmp_path / "all.json", site.data, *site.data.rglob("*"))} == {0}


def test_an_import_that_conflicts_changes_nothing_and_an_export_overwrites_nothing(site, tmp_path):
    first, second = Gallery(tmp_path / "first"), site.gallery()
    enrol(first, "ann", 1), enrol(first, "Bob", 2), enrol(second, "bob", 3)
    export_gallery(first, tmp_path / "all.json")
    before = second.revision()
    with pytest.raises(InputError, match="bob"):
        import_gallery(second, tmp_path / "all.json")
    with pytest.raises(InputError, match="already exists"):
        export_gallery(second, second.path)
    assert second.revision() == before and names(second) == ["bob"]


def test_a_template_edited_in_an_export_or_in_the_gallery_is_set_aside_and_the_rest_carry_on(tmp_path, template):
    code = (real := template(1)).codes[0]
    few_columns = code.mask * (np.arange(code.mask.shape[1]) < 6).astype(np.uint64)
    edits = {
        "Redundancy": replace(code, redundancy=1.0),
        "Mask": replace(code, mask=code.mask & code.bits),
        "Mask and redundancy": Code.from_words(code.bits, code.mask & code.bits),
        "Sliver": Code.from_words(code.bits, few_columns),
    }
    forged = {name: template_to_bytes(replace(real, codes=(edited,))) for name, edited in edits.items()}
    forged["Second code"] = template_to_bytes(replace(real, codes=(code, edits["Redundancy"])))
    views = [
        {"name": n, "eye": "", "template": base64.b64encode(t).decode()} for n, t in {**forged, "A": CONTENT}.items()
    ]
    (tmp_path / "all.json").write_text(json.dumps({"sidelong_gallery": 1, "views": views, "trail": []}))
    merged = import_gallery(gallery := (site := Site("local", tmp_path)).gallery(), tmp_path / "all.json")
    assert [fault.partition(":")[0] for fault in merged.set_aside] == list(forged) and names(gallery) == ["A"]

    content = template_to_bytes(replace(eye(1), codes=(replace(eye(1).codes[0], redundancy=0.99),)))
    site.sql("UPDATE views SET template = ?", content)
    assert who(gallery, 1) is None
    site.sql("UPDATE views SET digest = ?", digest_of(content))  # and now only the confirmation can tell
    assert who(site.gallery(), 1) is None and gallery.trail()[-1].detail == "altered"


def test_a_killed_export_or_backup_leaves_a_whole_file_or_none(tmp_path):
    enrol(gallery := Gallery(tmp_path / "data"), "A", 1)
    for write, read in ((export_gallery, lambda path: json.loads(path.read_bytes())), (write_backup, zipfile.ZipFile)):
        for step in count(0, 7):
            (out := tmp_path / f"{write.__name__}-{step}").mkdir()
            killed = killed_at(step, lambda write=write, out=out: write(gallery, out / "file"))
            assert [path.name for path in out.iterdir() if read(path)] in ([["file"], []] if killed else [["file"]])
            if not killed:
                break


def test_a_restore_brings_back_no_right_that_was_lost_and_loses_no_audit_entry_or_capture(site, tmp_path):
    people = site.people()
    for number, name in enumerate(("Kept", "Erased", "Suspended", "Renamed")):
        enrol(gallery := people.gallery, name, number)
    kept, damaged, _ = captured(people, "Kept"), captured(people, "Renamed"), captured(people, "Erased")
    write_backup(gallery, backup := tmp_path / "backup.zip")
    people.erase("Erased"), people.rename("Renamed", "Other"), gallery.change("Suspended", Details(suspended=True))
    people.erase("Kept", eye="left"), enrol(gallery, "Renamed", 4)
    later, trail = captured(people, "Renamed"), {entry.id for entry in gallery.trail()}
    shutil.rmtree(people.captures.folder(kept))
    (people.captures.folder(damaged) / "session.json").write_text("{")

    result = restore(site.data, site.settings(), backup)
    assert (len(result.people), result.erased, result.gains) == (2, ["Erased"], {})
    assert [who(gallery, number) for number in range(5)] == [None, None, None, "Other", "Renamed"]
    assert {s.id: s.subject for s in people.captures.readable()} == {kept: "Kept", damaged: "Other", later: "Renamed"}
    assert trail < {entry.id for entry in gallery.trail()} and not holding(site.data, [b"Erased"])


def test_a_backup_made_while_people_change_is_of_one_moment(site, tmp_path, monkeypatch):
    def changing(*arguments, real=Gallery.parts):
        for part in real(*arguments):
            yield part
            if "B" in [member.person.name for member in part.members]:
                people.rename("A", "C"), people.rename("D", "A"), people.erase("B")

    people = site.people()
    for number, name in enumerate("ABD"):
        enrol(people.gallery, name, number)
    monkeypatch.setattr("sidelong.store.gallery.storage.PEOPLE_AT_ONCE", 2)
    monkeypatch.setattr(Gallery, "parts", changing)
    assert write_backup(people.gallery, tmp_path / "backup.zip").people == 2
    restore(tmp_path / "elsewhere", site.settings(url=None), tmp_path / "backup.zip")
    restored = Gallery(tmp_path / "elsewhere", site.settings(url=None))
    assert [who(restored, number) for number in range(3)] == ["C", None, "A"]


@pytest.mark.parametrize("loss", ["missing", "emptied", "replaced", "of an earlier Sidelong", "damaged"])
def test_a_lost_gallery_fails_loudly_and_a_restore_puts_it_back_under_a_running_station(cli, tmp_path, loss):
    people = (site := Site("local", tmp_path)).people()
    enrol(gallery := people.gallery, "A", 1), enrol(gallery, "Erased", 2)
    write_backup(gallery, tmp_path / "backup.zip")
    people.erase("Erased")
    contents = {"emptied": b"", "replaced": Gallery(tmp_path / "other").path.read_bytes()}
    contents["of an earlier Sidelong"] = (STORED / "gallery-2/gallery.sqlite3").read_bytes()
    contents["damaged"] = gallery.path.read_bytes()[:4096] + b"\xff" * 200_000
    gallery.path.unlink() if loss == "missing" else gallery.path.write_bytes(contents[loss])
    with pytest.raises(Unavailable, match=r"gallery\.sqlite3"):
        who(gallery, 1)
    for command in (("gallery", "list"), ("gallery", "import", STORED / "format-1/export.json")):
        result = cli(*command, *site.options)
        assert (result.status, result.out) == (2, "") and "estore" in result.err
    (tmp_path / "cut.zip").write_bytes((tmp_path / "backup.zip").read_bytes()[:-40])
    assert "not a whole backup" in cli("gallery", "restore", tmp_path / "cut.zip", *site.options).err
    assert gallery.path.read_bytes() == contents[loss] if loss in contents else not gallery.path.exists()
    assert "erased here: Erased" in cli("gallery", "restore", tmp_path / "backup.zip", *site.options).err
    assert [who(gallery, number) for number in (1, 2)] == ["A", None] and not list(site.data.glob(".draft*"))


def test_a_folder_without_a_gallery_or_with_a_newer_one_is_refused_and_left_alone(cli, tmp_path):
    for folder, why in ((tmp_path / "mistyped", "does not exist"), (tmp_path, "holds no gallery")):
        result = cli("gallery", "list", "--data", folder)
        assert result.status == 2 and why in result.err and not list(tmp_path.iterdir())
    with closing(sqlite3.connect(Gallery(tmp_path).path)) as db:
        db.execute("PRAGMA user_version = 99")
    assert "format 99" in cli("gallery", "list", "--data", tmp_path).err


def test_a_copy_of_the_file_put_back_admits_nobody_enrolled_or_erased_since_and_is_noted(tmp_path):
    people = (site := Site("local", tmp_path)).people()
    enrol(gallery := people.gallery, "Erased", 1), enrol(gallery, "B", 2)
    earlier = gallery.path.read_bytes()
    enrol(gallery, "A", 3), people.erase("Erased")
    under_way = shown(gallery, 3)
    gallery.path.write_bytes(earlier)
    assert not under_way.finish().match and who(gallery, 1) is None and names(gallery) == ["B"]
    enrol(site.gallery(), "A", 4)
    assert [who(gallery, number) for number in (1, 2, 3, 4)] == [None, "B", None, "A"]
    people.finish_erasures()
    assert not holding(site.data, [b"Erased"]) and [e.action for e in gallery.trail()].count("put back") == 1


def test_commits_outlast_a_power_cut_by_sqlites_own_account(tmp_path):
    with Gallery(tmp_path).transaction(Access.CHANGE) as records:
        assert [records._db.execute(f"PRAGMA {name}")[0][0] for name in ("journal_mode", "synchronous")] == [
            "delete",
            3,
        ]


def test_all_that_is_held_on_one_person_is_exported_and_nothing_of_another(site):
    people = site.people()
    enrol(people.gallery, "Ann", 1, consent="Form 12"), enrol(people.gallery, "Bob Marsh", 2)
    session, _ = captured(people, "Ann"), captured(people, "Bob Marsh")
    content = b"".join(held_on(people, "Ann"))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        record = json.loads(archive.read("person.json"))
        assert record["consent"]["statement"] == "Form 12" and archive.read(record["views"][0]["file"]) == CONTENT
        assert b"enroll,Ann" in archive.read("trail.csv") and archive.read(f"captures/{session}/session.json")
    assert b"Bob Marsh" not in content
