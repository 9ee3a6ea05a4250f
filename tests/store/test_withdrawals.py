"""A right that was withdrawn comes back only by a deliberate act."""

import io
import json
import shutil
from datetime import date, timedelta

import pytest

from galleries import MATCHER, Site, captured, damage, enrol, holding, import_gallery, names, planted, sites, who
from galleries import eye as template
from sidelong.errors import InputError
from sidelong.station.backups import restore
from sidelong.station.tokens import Tokens
from sidelong.store.gallery.backup import write_backup
from sidelong.store.gallery.check import check_gallery
from sidelong.store.gallery.exchange import export_gallery
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.records import AuditFilter, Details

YESTERDAY = date.today() - timedelta(1)
site = sites("sealed", "shared")


def admitted(gallery, *numbers):
    return [who(gallery, number) for number in numbers]


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_two_backups_restored_into_a_new_folder_in_either_order_give_the_later_state(site, tmp_path, order):
    people = site.people()
    for number, name in enumerate(("A", "B", "Resumed", "Erased", "Kept")):
        enrol(gallery := people.gallery, name, number, details=Details(suspended=name == "Resumed"))
    write_backup(gallery, tmp_path / "1.zip")
    gallery.change("A", Details(suspended=True)), gallery.change("B", Details(ends=YESTERDAY))
    gallery.change("Resumed", Details(suspended=False)), people.erase("Erased"), people.rename("Kept", "Renamed")
    write_backup(gallery, tmp_path / "2.zip")
    for number in order:
        restore(tmp_path / "new", settings := site.settings(url=None), tmp_path / f"{number}.zip")
    assert admitted(Gallery(tmp_path / "new", settings), *range(5)) == [None, None, "Resumed", None, "Renamed"]


def test_where_the_order_of_two_changes_is_unknown_the_stricter_holds_until_it_is_lifted(tmp_path):
    here, there = Gallery(tmp_path / "here"), Gallery(tmp_path / "there")
    enrol(here, "A", 1), enrol(here, "B", 2), enrol(here, "C", 3), export_gallery(here, tmp_path / "1.json")
    import_gallery(there, tmp_path / "1.json")
    (
        there.change("A", Details(suspended=True)),
        there.change("B", Details(ends=YESTERDAY)),
        there.remove_eye("C", "left"),
    )
    here.change("A", Details(suspended=True)), here.change("A", Details(suspended=False))
    here.change("B", Details(ends=date(2999, 1, 1))), enrol(here, "C", 3, take=1)
    assert admitted(here, 1, 2, 3) == ["A", "B", "C"]
    export_gallery(there, tmp_path / "2.json"), export_gallery(here, tmp_path / "3.json")
    (there.data / "withdrawals").unlink()  # so that the merge alone decides
    import_gallery(here, tmp_path / "2.json"), import_gallery(there, tmp_path / "3.json")
    assert admitted(here, 1, 2) == admitted(there, 1, 2) == [None, None] and who(here, 3) is who(there, 3) is None
    assert {entry.detail for entry in here.trail(AuditFilter(action="change"))} >= {
        "by import: suspended: no -> yes",
        f"by import: ends: 2999-01-01 -> {YESTERDAY}",
        "by import: left eye removed",
    }
    here.change("A", Details(suspended=False)), here.change("B", Details(ends=None)), enrol(here, "C", 3)
    import_gallery(here, tmp_path / "2.json")
    assert admitted(here, 1, 2, 3) == ["A", "B", "C"]


@pytest.mark.parametrize("page", ["people_by_name", "trail_by_time", "sketches"])
def test_the_restore_that_check_advises_keeps_all_that_a_damaged_file_still_holds(cli, tmp_path, page):
    gallery = (site := Site("sealed", tmp_path)).gallery()
    enrol(gallery, "A", 1), enrol(gallery, "B", 2), write_backup(gallery, tmp_path / "backup.zip")
    gallery.change("A", Details(suspended=True)), enrol(gallery, "Later", 3), who(gallery, 2)
    trail, secret = gallery.trail(), Tokens(gallery).add("Door", "door")
    (site.data / "withdrawals").unlink()  # so that only the file knows
    damage(gallery.path, page)
    assert "gallery restore" in cli("gallery", "check", *site.options).err
    assert "could still be read" in cli("gallery", "restore", tmp_path / "backup.zip", *site.options).err
    assert gallery.trail()[: len(trail)] == trail and admitted(gallery, 1, 2, 3) == [None, "B", "Later"]
    assert Tokens(gallery).find(secret) and check_gallery(gallery, MATCHER).sound


def test_rows_on_both_sides_of_an_unreadable_page_are_saved_and_the_backup_fills_the_gap(tmp_path):
    gallery = (site := Site("local", tmp_path)).gallery()
    planted(gallery, [(f"<{number}>", "left", template(1)) for number in range(150)])
    write_backup(gallery, tmp_path / "backup.zip")
    gallery.rename("<0>", "First"), gallery.rename("<149>", "Last")
    content = bytearray(gallery.path.read_bytes())
    start = content.index(b"<75>") // 4096 * 4096
    content[start : start + 4096] = b"\xff" * 4096
    gallery.path.write_bytes(content)
    gains = restore(site.data, site.settings(), tmp_path / "backup.zip").gains
    assert "<75> (enrolled)" in gains.values() and len(gains) < 75
    assert set(names(gallery)) == {"First", "Last", *(f"<{number}>" for number in range(1, 149))}


@pytest.mark.parametrize("accident", ["deleted", "put back"])
def test_the_data_folder_remembers_withdrawals_that_its_gallery_has_lost(tmp_path, accident):
    people = (site := Site("local", tmp_path)).people()
    for number, name in enumerate(("Suspended", "Ended", "Blinded", "Kept")):
        enrol(gallery := people.gallery, name, number)
    secret = Tokens(gallery).add("Door", "door")
    earlier, _ = gallery.path.read_bytes(), write_backup(gallery, tmp_path / "backup.zip")
    gallery.change("Suspended", Details(suspended=True)), gallery.change("Ended", Details(ends=YESTERDAY))
    people.erase("Blinded", eye="left"), Tokens(gallery).revoke("Door")
    if accident == "deleted":
        gallery.path.unlink(), restore(site.data, site.settings(), tmp_path / "backup.zip")
    else:
        gallery.path.write_bytes(earlier)
    assert admitted(gallery, *range(4)) == [None, None, None, "Kept"] and not Tokens(gallery).find(secret)
    gallery.change("Suspended", Details(suspended=False)), restore(site.data, site.settings(), tmp_path / "backup.zip")
    assert who(gallery, 0) == "Suspended"


def test_a_backup_carries_the_withdrawals_of_someone_whom_its_gallery_had_lost(tmp_path):
    gallery = (site := Site("local", tmp_path)).gallery()
    write_backup(gallery, tmp_path / "empty.zip"), enrol(gallery, "A", 1), enrol(gallery, "B", 2)
    write_backup(gallery, tmp_path / "enrolled.zip"), gallery.change("A", Details(suspended=True))
    gallery.path.unlink(), restore(site.data, site.settings(), tmp_path / "empty.zip")
    write_backup(gallery, tmp_path / "last.zip")
    for backup in ("last.zip", "enrolled.zip"):
        restore(tmp_path / "new", site.settings(), tmp_path / backup)
    assert admitted(Gallery(tmp_path / "new"), 1, 2) == [None, "B"]


def test_a_restore_undoes_no_correction_and_brings_back_no_removed_eye_or_deleted_session(site, cli, tmp_path):
    people = site.people()
    enrol(gallery := people.gallery, "A", 2), enrol(gallery, "C", 3), enrol(gallery, "C", 4, "right")
    deleted, kept = captured(people, "C"), captured(people, "C")
    write_backup(gallery, tmp_path / "1.zip")
    enrol(gallery, "A", 1, afresh=True), people.erase("C", eye="left")
    assert cli("study", "delete", deleted, "--yes", *site.options).status == 0
    restore(site.data, site.settings(), tmp_path / "1.zip")
    assert admitted(gallery, 1, 2, 3, 4) == ["A", None, None, "C"]
    assert people.captures.ids() == people.reports.finished() == [kept]

    write_backup(gallery, tmp_path / "2.zip")
    for backup in ("1.zip", "2.zip"):
        restore(tmp_path / "new", settings := site.settings(url=None), tmp_path / backup)
    assert admitted(Gallery(tmp_path / "new", settings), 1, 2, 3, 4) == ["A", None, None, "C"]
    assert [path.name for path in (tmp_path / "new").glob("*/2*-*-??????") if path.is_dir()] == [kept] * 2


def test_a_restore_says_who_would_gain_a_right_before_it_changes_anything_and_how_old_it_is(cli, tmp_path, monkeypatch):
    gallery, new = Gallery(tmp_path / "data"), ("--data", tmp_path / "new")
    enrol(gallery, "A", 1, details=Details(suspended=True)), enrol(gallery, "B", 2)
    write_backup(gallery, tmp_path / "1.zip")
    gallery.change("A", Details(suspended=False)), enrol(gallery, "B", 3, "right"), enrol(gallery, "C", 4)
    write_backup(gallery, tmp_path / "2.zip")
    first = cli("gallery", "restore", tmp_path / "1.zip", *new)
    assert first.status == 0 and f"knows nothing after {gallery.trail()[0].time[:10]}" in first.err
    assert "right (1): B (enrolled)" in first.err

    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    declined, restored = cli("gallery", "restore", tmp_path / "2.zip", *new), Gallery(tmp_path / "new")
    assert declined.status == 2 and "A (suspended: yes -> no), B (right eye), C (enrolled)" in declined.err
    assert admitted(restored, 1, 2, 3, 4) == [None, "B", None, None]
    assert len(json.loads(cli("gallery", "restore", tmp_path / "2.zip", "--yes", "--json", *new).out)["gains"]) == 3
    assert admitted(restored, 1, 2, 3, 4) == ["A", "B", "B", "C"]


def test_a_record_that_was_tampered_with_comes_back_from_a_backup_suspended(site, tmp_path):
    enrol(gallery := site.gallery(), "A", 1), write_backup(gallery, tmp_path / "backup.zip")
    site.sql("UPDATE people SET badge = 7")
    restore(site.data, site.settings(), tmp_path / "backup.zip")
    assert gallery.profile("A").not_allowed == "suspended"
    gallery.change("A", Details(suspended=False))
    assert who(gallery, 1) == "A" and gallery.profile("A").badge is None


def test_running_a_manifest_again_brings_back_nobody_who_was_erased_unless_asked(cli, files, tmp_path):
    def run(*options):
        return cli("enroll", "--manifest", tmp_path / "staff.csv", *options)

    (tmp_path / "staff.csv").write_text(f"path,subject,eye\n{files.ann},Ann,left\n{files.bob},Bob,left\n")
    assert run().status == 0
    cli("gallery", "remove", "Ann", "--yes"), cli("gallery", "remove", "Bob", "--eye", "left", "--yes")
    again = run()
    assert again.status == 2 and again.out.count("was erased") == 2 and "Ann" in again.out
    assert cli("gallery", "list", "--json").out == "[]\n"
    assert run("--bring-back").status == 0 and cli("verify", "Ann", files.ann2).status == 0
    assert "already enrolled: 2" in run().out


def test_no_file_holds_a_token_and_no_backup_brings_one_back(cli, tmp_path):
    enrol(gallery := Gallery(data := tmp_path / "data"), "A", 1)
    link = cli("link", "--data", data).out.strip().rpartition("=")[2]
    door, kept = (cli("token", "add", name, "--role", "door", "--data", data).out.strip() for name in ("Door", "Kept"))
    write_backup(gallery, tmp_path / "backup.zip"), shutil.copy(gallery.path, tmp_path / "copied.sqlite3")
    assert not holding(tmp_path, [secret.encode() for secret in (link, door, kept)])
    assert [Tokens(gallery).find(secret).role for secret in (link, door, kept)] == ["admin", "door", "door"]
    cli("token", "revoke", "Door", "--data", data)
    for backup in ("backup.zip", "copied.sqlite3"):
        for folder in (data, tmp_path / f"new from {backup}"):
            assert cli("gallery", "restore", tmp_path / backup, "--data", folder).status == 0
            found = [bool(Tokens(Gallery(folder)).find(secret)) for secret in (door, kept)]
            assert found == [False, folder == data] and names(Gallery(folder)) == ["A"]


def test_links_stay_valid_up_to_a_limit_and_are_revoked_together(tmp_path, monkeypatch):
    monkeypatch.setattr("sidelong.station.tokens.MAX_LINKS", 3)
    tokens = Tokens(Gallery(tmp_path))
    links = [tokens.new_link() for _ in range(4)]
    assert [bool(tokens.find(link)) for link in links] == [True, False, True, True]
    tokens.revoke("link")
    tokens.revoke("link")  # none is left, which is no error
    assert not any(map(tokens.find, links)) and tokens.find(tokens.new_link())


def test_a_token_that_was_planted_or_promoted_in_the_database_opens_nothing(site):
    secret = Tokens(site.gallery()).add("Door", "door")
    assert Tokens(site.gallery()).find(secret).role == "door"
    site.sql("UPDATE tokens SET role = 'admin'")
    (other := site.gallery("b")).refresh()
    assert not Tokens(other).find(secret)


def test_the_trail_has_old_and_new_values_failed_imports_and_restores_and_a_filter_for_the_station(site, cli, tmp_path):
    enrol(gallery := site.gallery("North"), "A", 1, details=Details(badge=7))
    site.gallery("South").change("A", Details(badge=8, suspended=True, ends=date(2999, 1, 1), consent="Signed by A"))
    (tmp_path / "junk").write_text("junk")
    assert [cli("gallery", verb, tmp_path / "junk", *site.options).status for verb in ("import", "restore")] == [2, 2]
    enrolled, changed, *failed = gallery.trail()
    assert enrolled.detail == "left, badge: none -> 7" and "Signed" not in changed.detail
    assert changed.detail.startswith("badge: 7 -> 8, suspended: no -> yes, ends: never -> 2999-01-01, consent: none ->")
    assert [(entry.action, entry.outcome) for entry in failed] == [("import", "refused"), ("restore", "refused")]
    south = json.loads(cli("gallery", "trail", "--station", "South", "--json", *site.options).out)
    assert [entry["id"] for entry in south] == [changed.id]
    with pytest.raises(InputError, match="Nothing to change"):
        gallery.change("A", Details())
