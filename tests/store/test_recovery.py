"""Getting a gallery back after the loss of a folder, a file or a server."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest

from galleries import Site, enrol, move_clock, who
from postgres_server import shared_server
from sidelong.station.backups import restore
from sidelong.station.tokens import Tokens
from sidelong.store.gallery.backup import write_backup
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.records import AuditFilter, Details
from sidelong.store.gallery.storage import GallerySettings

STORED = Path(__file__).parents[1] / "stored"
USED, KEY = STORED / "release-0.3.0", STORED / "sealed-1/gallery.key"


def test_a_new_folder_with_a_slow_clock_learns_the_time_from_the_backup(tmp_path, monkeypatch):
    enrol(gallery := Gallery(tmp_path / "data"), "Ended", 1, details=Details(ends=date.today() - timedelta(1)))
    enrol(gallery, "Kept", 2), write_backup(gallery, tmp_path / "1.zip")
    move_clock(monkeypatch, -30)
    restore(tmp_path / "new", GallerySettings(), tmp_path / "1.zip")
    assert [who(Gallery(tmp_path / "new"), number) for number in (1, 2)] == [None, "Kept"]


def test_a_new_folder_with_a_fast_clock_loses_no_entry_of_the_backup(tmp_path, monkeypatch):
    enrol(gallery := Gallery(tmp_path / "data"), "A", 1), gallery.audit_log.set_retention(365)
    write_backup(gallery, tmp_path / "1.zip"), move_clock(monkeypatch, 3 * 365)
    restore(tmp_path / "new", GallerySettings(), tmp_path / "1.zip")
    (restored := Gallery(tmp_path / "new")).audit_log.drop_expired()
    assert restored.trail(AuditFilter(action="enroll"))


def test_a_folder_that_has_only_been_signed_in_to_counts_as_new(cli, tmp_path):
    enrol(gallery := Gallery(tmp_path / "data"), "A", 1), gallery.audit_log.set_retention(365)
    write_backup(gallery, tmp_path / "1.zip"), cli("link", "--data", new := tmp_path / "new")
    restored = cli("gallery", "restore", tmp_path / "1.zip", "--data", new)
    assert restored.status == 0 and "knows nothing after" in restored.err
    assert Gallery(new).audit_log.retention_days() == 365


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
@pytest.mark.parametrize("days", [(30, None), (30, 365), (365, 30)])
def test_a_restore_lengthens_the_retention_period_only_by_a_later_change_and_never_shortens_it(tmp_path, order, days):
    enrol(gallery := Gallery(tmp_path / "data"), "A", 1)
    for number, each in enumerate(days, 1):
        gallery.audit_log.set_retention(each), write_backup(gallery, tmp_path / f"{number}.zip")
    for number in order:
        restore(tmp_path / "new", GallerySettings(), tmp_path / f"{number}.zip")
    assert Gallery(tmp_path / "new").audit_log.retention_days() == (
        365 if (days, order) == ((365, 30), (1, 2)) else days[1]
    )


def test_someone_enrolled_again_after_a_loss_and_then_suspended_stays_so_when_the_backup_is_found(cli, files, tmp_path):
    cli("enroll", "Ann", files.ann, "--data", tmp_path / "lost")
    cli("gallery", "backup", tmp_path / "1.zip", "--data", tmp_path / "lost")
    cli("enroll", "Ann", files.ann2), cli("gallery", "suspend", "Ann")
    assert cli("gallery", "restore", tmp_path / "1.zip", "--yes").status == 0
    assert cli("identify", files.ann).status == 1 and "(2)" not in cli("gallery", "list").out
    assert cli("gallery", "resume", "Ann").status == cli("identify", files.ann).status == 0


def test_a_backup_fills_a_new_server_and_the_stations_carry_on_with_what_they_know(tmp_path):
    with closing(site := Site("shared", tmp_path)):
        a, b = site.gallery("a"), site.gallery("b")
        enrol(a, "A", 1), enrol(a, "B", 2), write_backup(a, tmp_path / "1.zip")
        b.change("A", Details(suspended=True)), enrol(b, "Later", 3)
        secret = Tokens(b).add("Door", "door")
        site.server.sql(f"DROP SCHEMA {site.schema} CASCADE; CREATE SCHEMA {site.schema} AUTHORIZATION sidelong")
        restore(site.data, site.settings(), tmp_path / "1.zip")
        for station in (b, a):
            assert [who(station, number) for number in (1, 2, 3)] == [None, "B", "Later"]
        assert Tokens(a).find(secret) and a.trail(AuditFilter("B", action="enroll"))


def test_an_eye_that_was_replaced_under_0_3_0_stays_out_when_the_upgraded_gallery_is_lost(tmp_path):
    data, settings = shutil.copytree(USED / "local", tmp_path / "data"), GallerySettings(key=KEY)
    gallery = Gallery(data, settings)
    kept = {view.content for view in gallery.member("Corrected").views}
    gallery.path.unlink(), restore(data, settings, USED / "earlier.zip")
    assert not gallery.member("Corrected").views and gallery.member("Zoë").views
    restore(data, settings, USED / "later.zip")
    assert {view.content for view in gallery.member("Corrected").views} == kept


def test_an_eye_that_was_removed_under_0_3_0_stays_out_when_an_older_dump_is_restored(tmp_path):
    url = (server := shared_server()).url(schema := server.new_schema())
    server.load((USED / "postgres.sql").read_bytes().replace(b"sample_schema", schema.encode()))
    data = shutil.copytree(USED / "station", tmp_path / "a")
    with closing(sqlite3.connect(data / "copy.sqlite3")) as copy, copy:  # all that 0.3.0 copied of a later removal
        ((person,),) = copy.execute("SELECT id FROM people WHERE name = 'Corrected'")
        copy.execute("DELETE FROM views WHERE person = ?", (person,))
        copy.execute("INSERT INTO changes SELECT max(number) + 1, 'abc', ? FROM changes", (person,))
    for folder in (data, tmp_path / "b"):
        with closing(Gallery(folder, GallerySettings(url, KEY))) as gallery:
            assert not gallery.views("Corrected") and gallery.views("Zoë")


def test_a_manifest_does_not_bring_back_the_removed_eye_of_someone_who_was_renamed(cli, files, tmp_path):
    (manifest := tmp_path / "staff.csv").write_text(f"path,subject,eye\n{files.ann},Ann,left\n")
    cli("enroll", "--manifest", manifest), cli("gallery", "rename", "Ann", "Ann Lee")
    cli("gallery", "remove", "Ann Lee", "--eye", "left", "--yes")
    assert cli("enroll", "--manifest", manifest).status == 2 and cli("gallery", "list", "--json").out == "[]\n"
    manifest.write_text(f"path,subject,eye\n{files.ann},Bob,left\n")  # the eye was removed for being Bob's
    assert cli("enroll", "--manifest", manifest).status == 0
