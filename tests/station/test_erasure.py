"""Erasure finishes, and leaves nothing."""

import random
import resource
import shutil
import signal
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from galleries import MATCHER, Site, captured, enrol, eye, holding, killed_at, names, sites, who
from sidelong.errors import Unavailable
from sidelong.station.people import People
from sidelong.store.formats.templates import template_to_bytes
from sidelong.store.gallery.database import Access
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.records import Person, new_id
from sidelong.store.gallery.repository import sketches_of

STORED = Path(__file__).parents[1] / "stored"
site = sites("local", "shared")


def test_a_much_used_gallery_keeps_no_byte_of_those_erased_because_no_row_ever_moves(tmp_path):
    def pages(traces):
        content = gallery.path.read_bytes()
        return [(content.find(trace) // 4096, content.rfind(trace) // 4096) for trace in traces]

    def use(steps, erasing):
        with gallery.transaction(Access.CHANGE) as records:
            for step in steps:
                chosen = rng.choice(list(living)) if living and (erasing or rng.random() < 0.3) else new_id()
                if chosen in living:
                    gone.append(living[chosen].pop())  # the name until now
                else:
                    records.add_view(chosen, "", (content := rng.randbytes(16)) + bytes(4200), eye(1))
                    living[chosen] = [content]
                if erasing:
                    records.erase(chosen, gallery.entry("remove", "removed", "")), gone.extend(living.pop(chosen))
                else:
                    records.put(Person(chosen, f"<{step}>{'X' * rng.randrange(150)}"))
                    living[chosen].append(f"<{step}>".encode())

    gallery, rng, living, gone = Gallery(tmp_path), random.Random(0), {}, []
    use(range(400), erasing=False)
    traces = [trace for of_person in living.values() for trace in of_person]
    before = dict(zip(traces, pages(traces), strict=True))
    use(range(220), erasing=True)
    kept = [trace for of_person in living.values() for trace in of_person]
    # Stale copies are rare, and left only by rows that move. So that is what is looked for.
    assert pages(kept) == [before[trace] for trace in kept] and len(kept) > 50 and not holding(tmp_path, gone)


def test_damaged_records_block_no_erasure_and_leave_no_name_earlier_name_or_template(site):
    people = site.people()
    enrol(people.gallery, "Wilhelmina", 1), enrol(people.gallery, "Bob", 2), who(people.gallery, 1)
    sessions, others = [captured(people, "Wilhelmina") for _ in range(2)], [captured(people, "Bob") for _ in range(2)]
    people.rename("Wilhelmina", "Minna")
    assert who(people.gallery, 1) == "Minna"
    for session in (sessions[0], others[0]):
        record = people.captures.folder(session) / "session.json"
        record.write_bytes(record.read_bytes()[:-20])
    (people.reports.root / sessions[1] / "sessions.json").write_text("[")
    (site.data / ".draft-of-0.2.0").write_text("Wilhelmina")
    traces = [
        b"Wilhelmina",
        b"Minna",
        b"minna",
        *[template_to_bytes(eye(1))[100:140], sketches_of(eye(1))] * (not site.key),
    ]
    assert holding(site.data, traces) == traces
    people.erase("Minna")
    assert holding(site.data, traces) == [] and names(people.gallery) == ["Bob"]
    assert set(people.captures.ids()) == set(people.reports.finished()) == set(others)


def test_a_rename_killed_at_any_point_leaves_no_image_out_of_erasures_reach(tmp_path):
    enrol(Gallery(start := shutil.copytree(STORED / "session-1", tmp_path / "start")), "=Zoë", 1)
    seen = set()
    for step in count(0, 9):
        data = shutil.copytree(start, tmp_path / str(step))
        killed = killed_at(step, lambda data=data: People(data).rename("=Zoë", "Zed"))
        seen.add(name := names((people := People(data)).gallery)[0])
        people.erase(name)
        assert not list(data.rglob("*.png")) and not holding(data, ["Zoë".encode(), b"Zed"])
        if not killed:
            break
    assert seen == {"=Zoë", "Zed"}


def test_an_erasure_killed_at_any_point_did_nothing_or_accepts_nobody_and_is_finished_at_the_next_start(tmp_path):
    people = People(start := shutil.copytree(STORED / "session-1", tmp_path / "start"))
    enrol(people.gallery, "=Zoë", 1), enrol(people.gallery, "Bob", 2), captured(people, "=Zoë")
    cut_short = 0
    for step in count(0, 8):
        data = shutil.copytree(start, tmp_path / str(step))
        killed = killed_at(step, lambda data=data: People(data).erase("=Zoë"))
        if who((people := People(data)).gallery, 1):
            assert len(people.captures.ids()) == 2 and not cut_short
            continue
        cut_short += people.gallery.health().unfinished_erasures
        people.recover()
        assert not holding(data, ["Zoë".encode()]) and not list(data.rglob("*.png")) and who(people.gallery, 2)
        assert [entry.action for entry in people.gallery.trail()].count("remove") == 1
        if not killed:
            break
    assert cut_short > 3


def test_an_erasure_that_can_write_no_byte_still_ends_acceptance(tmp_path):
    def without_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        with pytest.raises(Unavailable, match="erasure is recorded"):
            People(site.data, matcher=MATCHER).erase("Wilhelmina")

    people = (site := Site("local", tmp_path)).people()
    enrol(people.gallery, "Wilhelmina", 1), captured(people, "Wilhelmina")
    killed_at(None, without_room)
    assert who(people.gallery, 1) is None and not people.captures.ids() and not people.gallery.head_count()
    people.erase("Wilhelmina")
    assert not holding(site.data, [b"Wilhelmina"])


def test_a_session_that_is_being_recorded_delays_only_its_own_files(site):
    people = site.people()
    enrol(people.gallery, "A", 1), enrol(people.gallery, "B", 2)
    with people.captures.held([captured(people, "A")]), pytest.raises(Unavailable, match="being recorded"):
        people.erase("A")
    assert who(site.gallery("b"), 1) is None and people.captures.ids()
    people.finish_erasures()
    assert not people.captures.ids()


@pytest.mark.parametrize("release", ["format-1", "gallery-2"])
def test_an_upgrade_killed_at_any_point_opens_whole(tmp_path, release):
    def opened(data):
        (people := People(data)).recover()
        trail = [(entry.action, entry.name, entry.detail) for entry in people.gallery.trail()]
        return people.gallery.eyes(), trail, [(s.subject, s.shots) for s in people.captures.readable()]

    start = shutil.copytree(STORED / release, tmp_path / "start")
    shutil.copytree(STORED / "session-1/captures", start / "captures")
    whole = opened(shutil.copytree(start, tmp_path / "whole"))
    for step in count(0, 13):
        data = shutil.copytree(start, tmp_path / str(step))
        killed = killed_at(step, lambda data=data: People(data).recover())
        assert opened(data) == whole and all(whole)
        with closing(sqlite3.connect(data / "gallery.sqlite3")) as db:
            assert db.execute("SELECT count(*) FROM people WHERE name = '=Zoë'").fetchone() == (1,)
        if not killed:
            break


@pytest.mark.parametrize("history", ["as 0.2.0 left it", "labelled by 0.3.0"])
def test_an_erasure_reaches_an_old_session_that_has_the_name_in_another_case(cli, tmp_path, history):
    enrol(gallery := Gallery(data := shutil.copytree(STORED / "session-1", tmp_path / "data")), "=ZOË", 1)
    if history == "labelled by 0.3.0":  # which made a second person of the session's subject
        with gallery.transaction(Access.CHANGE) as repository:
            repository.put(Person(new_id(), "=Zoë"))
        People(data).label_sessions()
    assert cli("gallery", "remove", "=ZOË", "--yes", "--data", data).status == 0
    assert not list(data.rglob("*.png")) and not holding(data, ["Zoë".encode(), "ZOË".encode()])
