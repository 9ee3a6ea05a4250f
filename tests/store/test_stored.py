"""What each release stored, of simulated eyes, opens in this one. Add to `stored`; never change what is there."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from galleries import Site, holding
from sidelong.store.datasets.captures import Captures
from sidelong.store.datasets.manifest import read_manifest
from sidelong.store.gallery import search
from sidelong.store.gallery.databases import sqlite
from sidelong.store.gallery.gallery import Gallery

STORED = Path(__file__).parents[1] / "stored"
GALLERIES = {1: "format-1", 2: "gallery-2", 3: "gallery-3"}
AS_OF_OLD = (
    "SELECT name, eye, template FROM views JOIN people ON people.id = person ORDER BY place",
    "SELECT time, action, name, outcome, distance FROM trail LEFT JOIN people ON people.id = person ORDER BY time",
)


def rows(folder):
    with closing(sqlite3.connect(folder / "gallery.sqlite3")) as db:
        old = db.execute("PRAGMA user_version").fetchone()[0] < 3
        queries = ("SELECT name, eye, template FROM views", "SELECT * FROM trail") if old else AS_OF_OLD
        return [db.execute(query).fetchall() for query in queries]


@pytest.mark.parametrize("version", range(1, sqlite.FORMAT + 1))
def test_a_stored_gallery_opens_whole_and_verifies_and_identifies(cli, files, tmp_path, version, monkeypatch):
    monkeypatch.setattr(search, "MIN_SHORTLIST", 1)  # so that the sketches must be right
    data = shutil.copytree(STORED / GALLERIES[version], tmp_path / "data")
    before = rows(data)
    assert cli("gallery", "list", "--data", data).status == 0 and rows(data) == before and all(before)
    assert [cli("verify", "Zoë", image, "--data", data).status for image in (files.ann2, files.bob)] == [0, 1]
    assert json.loads(cli("identify", files.ann2, "--data", data, "--json").out)["name"] == "Zoë"


def test_an_upgrade_keeps_a_damaged_template_doubles_and_names_that_look_alike_and_check_lists_them(
    cli, files, tmp_path
):
    data = shutil.copytree(STORED / "format-1", tmp_path / "data", ignore=shutil.ignore_patterns("*.json"))
    with closing(sqlite3.connect(data / "gallery.sqlite3")) as db, db:
        db.execute("INSERT INTO views SELECT 'zoë', 'right', template FROM views")
        db.execute("INSERT INTO views VALUES ('Bob', '', x'00')")
        db.execute("INSERT INTO trail SELECT time, action, 'Only in the trail', outcome, distance FROM trail")
    before = rows(data)
    assert [cli("verify", name, files.ann2, "--data", data).status for name in ("Zoë", "zoë", "Bob")] == [0, 0, 2]
    assert rows(data)[0][: len(before[0])] == before[0] and rows(data)[1][:2] == before[1]
    checked = cli("gallery", "check", "--data", data, "--json")
    found = json.loads(checked.out)
    assert checked.status == 1 and found["doubles"] == found["alike_names"] == [["Zoë", "zoë"]]
    assert [fault.partition(":")[0] for fault in found["damaged"]] == ["Bob"]
    assert "as: zoë" in cli("gallery", "remove", "Zoë", "--yes", "--data", data).err
    assert cli("gallery", "remove", "Zoë", "--yes", "--data", data).status == 2
    assert cli("gallery", "remove", "Only in the trail", "--yes", "--data", data).status == 0
    assert holding(data, ["Zoë".encode(), b"Only in the", "zoë".encode()]) == ["zoë".encode()]


def test_a_stored_export_imports_whole_and_adds_nothing_to_its_own_gallery(cli, tmp_path):
    export, old = STORED / "format-1/export.json", shutil.copytree(STORED / "format-1", tmp_path / "old")
    views, trail = rows(old)
    for data in (tmp_path / "new", tmp_path / "new", old):
        assert cli("gallery", "import", export, "--data", data).status == 0
    assert rows(old) == [views, trail] and Gallery(old).eyes() == Gallery(tmp_path / "new").eyes()
    assert rows(tmp_path / "new")[0] == views and rows(tmp_path / "new")[1][:-1] == trail


@pytest.mark.parametrize("history", ["erased", "renamed and erased", "erased under 0.2.0"])
def test_a_stored_export_does_not_bring_back_someone_who_was_erased(cli, tmp_path, history):
    data = shutil.copytree(STORED / "format-1", tmp_path / "data", ignore=shutil.ignore_patterns("*.json"))
    with closing(sqlite3.connect(data / "gallery.sqlite3")) as db:
        if history == "renamed and erased":
            db.executescript("UPDATE views SET name = 'Zed'; DELETE FROM trail")
        if history == "erased under 0.2.0":
            db.executescript("DELETE FROM views; UPDATE trail SET name = NULL")
    for name in ("Zoë", "Zed"):
        cli("gallery", "remove", name, "--yes", "--data", data)
    importing = "gallery", "import", STORED / "format-1/export.json", "--data", data
    assert "erased here: Zoë" in cli(*importing).err and not holding(data, ["Zoë".encode()])
    assert [json.loads(cli(*importing, "--bring-back", "--json").out)["people"] for _ in range(2)] == [1, 0]


def test_a_stored_capture_session_is_read_and_can_be_finished(cli, tmp_path):
    data = shutil.copytree(STORED / "session-1", tmp_path / "data")
    (session,) = Captures(data).of("=Zoë")
    assert [(row.subject, row.eye, row.angle) for row in read_manifest(data)] == [
        ("=Zoë", "left", -30)
    ] and session.owed
    (tmp_path / "rig.toml").write_text('[camera]\ndriver = "virtual"')
    assert (
        cli("capture", "=Zoë", "--eye", "L", "--resume", "--config", tmp_path / "rig.toml", "--data", data).status == 0
    )
    assert Captures(data).read(session.id).shots[0] == session.shots[0]
    assert cli("compare", *(row.path for row in read_manifest(data))).status == 0


def test_a_stored_bundle_loads_and_its_templates_fit_a_stored_gallery(cli, files, tmp_path):
    data = shutil.copytree(STORED / "format-1", tmp_path / "data")
    verify = "verify", "Zoë", "--data", data, "--models", STORED / "bundle-1"
    assert [cli(*verify, image).status for image in (files.ann50, files.bob)] == [0, 1]


def test_an_erasure_names_an_export_that_lies_in_the_data_folder(cli, tmp_path):
    data = shutil.copytree(STORED / "format-1", tmp_path / "data")
    assert "export.json may still hold them" in cli("gallery", "remove", "Zoë", "--yes", "--data", data).err


@pytest.mark.parametrize("sample", ["export.json", "backup.zip", "postgres.sql"])
def test_a_stored_sealed_export_backup_or_server_opens_whole_with_its_key(cli, files, tmp_path, sample):
    options = ["--data", tmp_path / "data", "--gallery-key", STORED / "sealed-1/gallery.key"]
    if sample == "postgres.sql":
        site = Site("shared", tmp_path)
        site.server.load((STORED / "sealed-1" / sample).read_bytes().replace(b"sample_schema", site.schema.encode()))
        options += ["--gallery", site.url]
    else:
        command = "import" if sample == "export.json" else "restore"
        assert cli("gallery", command, STORED / "sealed-1" / sample, *options).status == 0
    shutil.copytree(STORED / "sealed-1/waiting", tmp_path / "data/waiting")
    verdict = json.loads(cli("identify", files.ann2, *options, "--json").out)
    record = json.loads(cli("gallery", "show", "Zoë", *options, "--json").out)
    assert (verdict["badge"], record["ends"], record["consent"]["statement"]) == (7, "2999-12-31", "Form 1")
    outcomes = [entry["outcome"] for entry in json.loads(cli("gallery", "trail", *options, "--json").out)]
    assert outcomes[:4] == ["enrolled", "enrolled", "removed", "fault"]
