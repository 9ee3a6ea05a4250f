"""The People page in Chromium, and its routes."""

# ruff: noqa: F811  (the fixtures are the dashboard's)

import csv
import json
import socket
import zipfile

import pytest
from playwright.sync_api import expect
from test_dashboard import NAMES, browser, page, press, pytestmark  # noqa: F401

from daemon import AT_AN_ANGLE, eventually, rig_file, serving, signed_in
from galleries import planted
from sidelong.station.people import People
from sidelong.store.gallery.records import Details


@pytest.fixture
def station(tmp_path):
    with serving(rig_file(tmp_path, AT_AN_ANGLE + "[attempt]\nframes = 2\n")) as process:
        yield process


def test_an_operator_enrols_finds_changes_and_erases_people_while_others_change_them_too(
    station, page, tmp_path, template
):
    def enrolled(name, side):
        page.locator("#enrol-name").fill(name)
        page.locator("#enrol-eye").select_option(side)
        press(page, "Enrol")

    elsewhere, listed = People(tmp_path / "data"), page.locator("#people-list td:first-child")
    verdict, dialog = page.locator("#people-verdict"), page.get_by_role("dialog")
    page.may_fail = "400|503"
    page.goto(f"{station.link}#people")
    enrolled(NAMES[0], "left")
    expect(verdict).to_contain_text(f"✓ Enrolled{NAMES[0]}, left eye")
    enrolled("Again", "left")
    expect(page.locator("#complaint")).to_contain_text(f"already enrolled as '{NAMES[0]}'")
    enrolled(NAMES[0].upper(), "right")
    expect(dialog).to_contain_text("is already here, with the left eye")
    press(page, "Cancel")

    workers = [f"Worker {number:02}" for number in range(9)]
    planted(elsewhere.gallery, [(name, "left", template(9)) for name in ("Łukasz", "Søren", *workers)])
    expect(page.locator("#people-count")).to_have_text("(12)")
    press(page, "Next →")
    expect(listed).to_have_text([workers[-1], "Łukasz"])
    page.locator("#people-search").fill("soren")
    expect(listed).to_have_text(["Søren"])
    press(page, "Details of Søren")
    page.get_by_label("Badge number").fill("4711")
    elsewhere.gallery.change("Søren", Details(suspended=True))
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all").click()
    assert json.loads(zipfile.ZipFile(download.value.path()).read("person.json"))["name"] == "Søren"
    press(page, "Save")
    expect(page.locator("#people-list tbody")).to_contain_text("Sørenleft4711Suspended")
    press(page, "Trail of Søren")
    page.locator("#trail-outcome").select_option("changed")
    outcomes = page.locator("#trail-list td:nth-child(4)")
    expect(outcomes).to_have_text(["changed: badge: none -> 4711", "changed: suspended: no -> yes"])
    for name, count in (("Another station", 0), (socket.gethostname(), 2)):
        page.locator("#trail-station").fill(name), page.locator("#trail-station").blur()
        expect(outcomes).to_have_count(count)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [(row["name"], bool(row["actor"])) for row in rows] == [("Søren", False), ("Søren", True)]

    press(page, "Remove Søren")
    elsewhere.rename("Søren", "Soren <b>"), elsewhere.rename("Łukasz", "Søren")
    press(page, "Erase")
    expect(dialog).to_contain_text("It is also enrolled as: Søren, Worker 00")
    press(page, "Close")
    expect(page.locator("#people-list tbody")).to_contain_text("Sørenleft–Allowed")  # noqa: RUF001
    expect(listed).to_have_count(1)

    client = signed_in(station.link)
    planted(elsewhere.gallery, [("Two", "left", template(7)), ("Two", "right", template(8))])
    for query, status in (("eyes=left", 400), ("eye=", 422), ("eye=both", 422), ("eye=left", 204), ("eye=left", 400)):
        assert client.delete(f"/api/people?name=Two&{query}").status_code == status
    assert [each["eye"] for each in client.get("/api/people?search=two").json()] == ["right"]

    elsewhere.gallery.path.unlink()
    expect(page.locator("#people-trouble")).to_contain_text("is missing")
    eventually(lambda: client.get("/api/health").status_code == 503)
    assert client.get("/api/people").status_code == 503 and not elsewhere.gallery.path.exists()
    page.goto("about:blank")
