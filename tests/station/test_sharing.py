"""Several stations on one PostgreSQL server."""

import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from daemon import eventually
from galleries import MATCHER, captured, enrol, eye, holding, names, planted, shown, sites, step, who
from postgres_server import Link
from sidelong.errors import InputError, Unavailable
from sidelong.station.people import People, Upkeep
from sidelong.store.gallery import storage
from sidelong.store.gallery.check import duplicates_among
from sidelong.store.gallery.database import Access
from sidelong.store.gallery.exchange import move_gallery
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.records import Details

site = sites("shared")


@pytest.fixture
def link(site):
    with closing(Link(site.server)) as made:
        made.url = site.server.url(site.schema, port=made.port)
        yield made


@contextmanager
def running(people):
    thread = threading.Thread(target=Upkeep(people).run, args=(stopping := threading.Event(),))
    thread.start()
    try:
        yield people
    finally:
        stopping.set()
        thread.join()


def test_stations_that_start_together_make_one_gallery_and_a_later_format_is_refused(site):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(site.gallery, "abcd"))
    assert site.sql("SELECT count(*) FROM gallery") == [(1,)]
    site.sql("UPDATE gallery_format SET version = 99")
    with pytest.raises(InputError, match="format 99"):
        site.gallery()
    site.sql(f"DROP SCHEMA {site.schema} CASCADE; CREATE SCHEMA {site.schema} AUTHORIZATION sidelong")
    with pytest.raises(Unavailable, match="holds no gallery"):
        site.gallery()


def test_a_notification_brings_a_change_to_the_copy_and_an_attempt_needs_none(site, monkeypatch):
    monkeypatch.setattr("sidelong.station.people.POLL_S", 3600)
    here, deaf = site.gallery(), site.gallery("c")
    with running(site.people("b")) as there:
        eventually(lambda: site.sql("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN%'"))
        for number in (1, 2):
            enrol(here, str(number), number)
            eventually(lambda number=number: there.gallery.search.count == number)
    assert who(deaf, 2) == "2"


def test_a_change_that_began_first_is_not_overtaken_and_so_is_never_skipped(site):
    enrol(first := site.gallery(), "A", 1), enrol(second := site.gallery("b"), "B", 2)
    with ThreadPoolExecutor() as pool:
        with first.transaction(Access.CHANGE) as records:
            records.put(replace(records.named_like("A")[0], name="Slow"))
            quick = pool.submit(second.rename, "B", "Quick")
            eventually(lambda: site.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            assert who(watching := site.gallery("c"), 1) == "A"  # and attempts go on meanwhile
        quick.result()
    assert names(watching) == ["Quick", "Slow"]


def test_a_removal_does_not_return_while_an_attempt_that_has_seen_the_person_is_committing(site, monkeypatch):
    def check():
        if not removals and site.sql("SELECT 1 FROM pg_locks WHERE relation = 'trail'::regclass"):
            removals.append(pool.submit(other.erase, "A"))
            eventually(lambda: site.sql("SELECT 1 FROM pg_locks WHERE NOT granted") or removals[0].done())
            assert not removals[0].done()

    monkeypatch.setattr("sidelong.store.gallery.postgres.SHORT_IDLE", "SELECT 1")  # for a slow machine
    enrol(gallery := site.gallery(), "A", 1)
    with ThreadPoolExecutor() as pool:
        removals, other = [], site.people("b")
        assert shown(gallery, 1).finish("tester", check).match and removals[0].result() == []
    assert [entry.action for entry in gallery.trail()] == ["enroll", "identify", "remove"]


def test_copies_follow_a_server_that_is_restored_and_the_erased_stay_erased(site, monkeypatch):
    monkeypatch.setattr(storage, "CHANGES_AT_ONCE", 2)
    here, there = site.people(), site.people("b")
    (
        enrol(here.gallery, "Kept", 1),
        enrol(here.gallery, "Erased", 2),
        step(there),
        captured(off := site.people("c"), "Erased"),
    )
    dump = site.server.dump(site.schema)
    here.erase("Erased"), here.rename("Kept", "Renamed"), enrol(here.gallery, "A", 3), step(there)
    under_way = shown(there.gallery, 2)
    site.server.load(dump)
    for number in range(4, 9):  # past the numbers that the copies had reached
        enrol(site.gallery("d"), "A" if number == 4 else str(number), number)
    assert not under_way.finish().match and who(there.gallery, 2) is None
    step(here), step(off)
    assert [who(here.gallery, number) for number in (1, 2, 3, 4)] == ["Renamed", None, "A (2)", "A"]
    assert who(site.gallery("e"), 2) is None and not holding(site.folder("c"), [b"Erased"])


def test_an_erasure_reaches_the_copy_and_captures_of_a_station_that_was_off_which_fetches_only_that(site, link):
    here, off = site.people(), site.people("b")
    planted(here.gallery, [(f"Person {number}", "", eye(number)) for number in range(30)])
    _, kept = captured(off, "Person 17"), captured(off, "Person 2")
    step(off)
    here.erase("Person 17"), here.rename("Person 2", "Two"), step(here)
    assert [(station.name, station.behind) for station in here.gallery.stations()] == [("a", 0), ("b", 2)]
    step(back := site.people("b", url=link.url))
    assert not holding(site.folder("b"), [b"Person 17"]) and 4000 < link.fetched < 30_000  # of 140 kB in all
    assert [(session.id, session.subject) for session in back.captures.readable()] == [(kept, "Two")]
    assert [station.behind for station in here.gallery.stations()] == [0, 0]


def test_without_the_server_nobody_is_accepted_health_says_why_and_entries_arrive_once(site, link):
    enrol(site.gallery(), "A", 1)
    under_way = shown((people := site.people("b", url=link.url)).gallery, 1)
    link.go_down()
    gallery = site.gallery("b", url=link.url)  # a station can start like this
    for attempt in (
        under_way.finish,
        lambda: who(gallery, 1),
        lambda: who(gallery, 1, "A"),
        lambda: enrol(gallery, "B", 2),
    ):
        with pytest.raises(Unavailable, match="cannot be reached"):
            attempt()
    health = gallery.health()
    assert (health.ok, health.reachable, health.waiting) == (False, False, 1) and str(link.port) in health.detail
    link.up = True
    gallery.revision()
    link.cut_after = b"COMMIT\0"
    with pytest.raises(Unavailable):  # the server has it, and the station does not know
        gallery.audit_log.deliver_waiting()
    eventually(lambda: len(site.gallery().trail()) == 2)
    step(people)
    assert [entry.outcome for entry in gallery.trail()] == ["enrolled", "fault"]
    assert people.gallery.health().ok and not gallery.health().waiting and who(gallery, 1) == "A"


def test_a_site_may_allow_a_stated_time_on_the_copy_which_a_restart_does_not_renew(site, link):
    enrol(site.gallery(), "A", 1), enrol(site.gallery(), "B", 2, details=Details(suspended=True))
    step(site.people("b", url=link.url))
    link.go_down()
    people = site.people("b", url=link.url, offline_s=600)
    assert [who(people.gallery, number) for number in (1, 2)] == ["A", None]
    assert people.gallery.health().ok and "from the copy" in people.gallery.health().detail
    with pytest.raises(Unavailable):
        who(site.gallery("b", url=link.url, offline_s=0.001), 1)
    link.up = True
    step(people)
    assert [(e.outcome, e.detail) for e in people.gallery.trail()[2:]] == [
        ("match", "offline"),
        ("not allowed", "suspended"),
    ]


def test_a_server_that_falls_silent_does_not_hold_an_attempt(site, link, monkeypatch):
    enrol(gallery := site.gallery(url=link.url), "A", 1)
    monkeypatch.setattr(storage, "ANSWER_S", 0.2)
    link.silent = True
    with pytest.raises(Unavailable, match="no answer"):
        who(gallery, 1)


def test_a_stations_gallery_moves_in_whole_with_its_doubles_reported(site, monkeypatch):
    shared, own = site.gallery("b"), People(site.data)
    for name, number in (("Both", 1), ("Namesake", 2), ("Alias", 3)):
        enrol(shared, name, number, details=Details(badge=number))
    for name, number, side in (
        ("both", 1, "left"),
        ("both", 4, "right"),
        ("Namesake", 5, "left"),
        ("Double", 3, "left"),
    ):
        enrol(own.gallery, name, number, side, take=1)
    own.gallery.change("Double", Details(badge=3)), enrol(own.gallery, "Erased", 6), own.erase("Erased")
    enrol(own.gallery, "Mistyped", 7), own.erase("Mistyped"), enrol(own.gallery, "Again", 7)
    monkeypatch.setattr("sidelong.store.gallery.storage.PEOPLE_AT_ONCE", 1)
    captured(own, "both"), captured(own, "Namesake")
    trail = {entry.id for entry in own.gallery.trail()}
    with pytest.raises(InputError, match="gallery move"):
        site.gallery()
    merged = move_gallery(own.gallery, site.settings(), MATCHER, "tester")
    (moved := site.people()).recover()
    assert [who(shared, number) for number in (1, 4, 2, 5, 6)] == ["Both", "Both", "Namesake", "Namesake (2)", None]
    assert [(a.name, b.name) for a, b in duplicates_among(shared, MATCHER, merged.added)] == [("Double", "Alias")]
    assert who(shared, 7) == "Again" and len(merged.notes) == 2 and trail < {entry.id for entry in shared.trail()}
    assert {session.subject for session in moved.captures.readable()} == {"Both", "Namesake (2)"}
    with pytest.raises(InputError, match="--gallery"):
        Gallery(site.data)


def test_another_machine_is_reached_only_through_verified_tls_and_no_error_shows_a_password(site):
    from sidelong.store.gallery.postgres import connection_parameters

    for url in ("postgresql:///db", "postgresql://localhost/db", "postgres://[::1]/db", "postgresql:///db?host=/run/x"):
        assert "sslmode" not in connection_parameters(url)
    for url in ("postgresql://db.example/db", "postgresql://localhost,db.example/db", "postgresql:///db?service=x"):
        assert connection_parameters(url)["sslmode"] == "verify-full"
        with pytest.raises(InputError, match="verify-full"):
            connection_parameters(f"{url}{'&' if '?' in url else '?'}sslmode=require")
    with pytest.raises(InputError) as refused:
        connection_parameters("postgresql://user:secret%zz@localhost/db")
    assert "secret" not in str(refused.value)

    def health(host, certificate="server.crt"):  # `hostaddr` keeps the name from being looked up
        url = (
            site.url.replace("@127.0.0.1", f":secret@{host}")
            + f"&hostaddr=127.0.0.1&sslrootcert={folder / certificate}"
        )
        return site.gallery(url=url).health()

    folder = site.server.folder / "data"
    assert "SSL" in health("gallery.test").detail
    for name in ("server", "other"):
        make = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key -out {name}.crt"
        subprocess.run(
            ["openssl", *make.split(), "-subj", "/CN=gallery.test"], cwd=folder, check=True, capture_output=True
        )
    site.server.own(folder / "server.key")
    site.sql("ALTER SYSTEM SET ssl = on"), site.server.process.send_signal(signal.SIGHUP)
    eventually(lambda: health("gallery.test").reachable)
    for refusal in (health("impostor.test"), health("gallery.test", "other.crt")):
        assert "certificate" in refusal.detail and "secret" not in refusal.detail
    site.sql("ALTER SYSTEM SET ssl = off"), site.server.process.send_signal(signal.SIGHUP)
