"""A server that is restored, fails over or turns a station away."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, timedelta

import pytest

from daemon import eventually
from galleries import enrol, eye, names, planted, shown, sites, step, who
from postgres_server import Link, Server
from sidelong.errors import Unavailable
from sidelong.station.people import Upkeep
from sidelong.station.tokens import Tokens
from sidelong.store.gallery import clock, storage
from sidelong.store.gallery.records import AuditFilter, Details

site = sites("shared")


def test_a_server_that_is_restored_gets_back_from_any_station_what_it_has_forgotten(site):
    here, there = site.people(), site.people("b")
    for number, name in enumerate(("Suspended", "Ended", "Corrected", "Kept")):
        enrol(gallery := here.gallery, name, number)
    revoked, dump = Tokens(gallery).add("Old", "door"), site.server.dump(site.schema)
    under_way = shown(there.gallery, 0)
    gallery.change("Suspended", Details(suspended=True)), enrol(gallery, "Corrected", 4, afresh=True)
    gallery.change("Ended", Details(ends=date.today() - timedelta(1))), enrol(gallery, "Later", 5)
    made, _ = Tokens(gallery).add("New", "door"), Tokens(gallery).revoke("Old")
    step(there)
    assert Tokens(there.gallery).find(made) and not Tokens(there.gallery).find(revoked)

    site.server.load(dump)
    assert under_way.finish().denied == "suspended"
    newcomer = site.gallery("c")
    assert [who(newcomer, number) for number in range(6)] == [None, None, None, "Kept", "Corrected", "Later"]
    assert Tokens(newcomer).find(made) and not Tokens(newcomer).find(revoked)
    assert [entry.station for entry in newcomer.trail(AuditFilter(action="put back"))] == ["b"]


def test_at_no_point_of_a_restore_does_a_station_take_the_server_for_whole(site, monkeypatch):
    monkeypatch.setattr(storage, "CHANGES_AT_ONCE", 2)
    people = site.people()
    enrol(people.gallery, "Kept", 1), enrol(people.gallery, "Erased", 2), enrol(people.gallery, "Suspended", 3)
    script = site.server.dump(site.schema, "--inserts").decode()
    erased = people.find("Erased").id
    people.erase("Erased"), people.gallery.change("Suspended", Details(suspended=True))
    statements, ready = re.sub(r"(?m)^(--|\\).*", "", script).split(";\n"), []
    for statement in filter(str.strip, statements):
        site.sql(statement)
        step(people)
        ready.append(people.gallery.health().ok)
    assert ready.count(False) > len(ready) / 2 and ready[-1]
    for gallery in (people.gallery, site.gallery("b")):
        assert [who(gallery, number) for number in (1, 2, 3)] == ["Kept", None, None]
    assert not site.sql("SELECT 1 FROM views WHERE person = ?", erased)


def test_pg_restore_under_a_running_station_loses_nobody_and_leaves_no_erased_template(site):
    people = site.people()
    planted(people.gallery, [(f"Person {number}", "left", eye(number % 5)) for number in range(600)])
    site.server.dump(site.schema, "-Fc", "-f", dump := f"{site.schema}.dump")
    erased = people.find("Person 7").id
    people.erase("Person 7")
    with ThreadPoolExecutor() as pool:
        restoring = pool.submit(
            site.server.run, "pg_restore", "--clean", "-d", site.server.url("public", "postgres"), dump
        )
        while not restoring.done():
            step(people)
        restoring.result()
    step(people)
    assert len(names(people.gallery)) == people.gallery.search.count == 599 and people.gallery.health().ok
    assert not site.sql("SELECT 1 FROM views WHERE person = ?", erased)


def test_a_standby_is_an_outage_until_it_is_promoted_and_then_gets_what_it_had_missed(site):
    with closing(Server("fsync=off", "shared_buffers=16MB")) as primary:
        schema = primary.new_schema()
        enrol(first := site.gallery(url=primary.url(schema)), "A", 1), enrol(first, "B", 2)
        with closing(Server("fsync=off", "shared_buffers=16MB", standby_of=primary)) as standby:
            both = primary.url(schema).replace("/postgres?", f",127.0.0.1:{standby.port}/postgres?")
            upkeep = Upkeep(people := site.people(url=both))
            standby.sql("ALTER SYSTEM SET primary_conninfo = ''"), standby.process.send_signal(signal.SIGHUP)
            eventually(lambda: not primary.sql("SELECT 1 FROM pg_stat_replication"))
            people.gallery.change("A", Details(suspended=True))
            primary.kill(), upkeep.step()
            assert not (health := people.gallery.health()).ok and not health.reachable
            with pytest.raises(Unavailable, match="cannot be reached"):
                who(people.gallery, 2)
            standby.sql("SELECT pg_promote()"), upkeep.step()
            assert people.gallery.health().ok and [who(people.gallery, number) for number in (1, 2)] == [None, "B"]


@pytest.mark.parametrize("connected", [True, False])
def test_a_station_whose_role_is_dropped_does_not_decide_from_its_copy_even_if_it_is_then_cut_off(site, connected):
    enrol(site.gallery(), "A", 1)
    site.sql(f"CREATE ROLE {(role := site.schema)} LOGIN IN ROLE sidelong")
    with closing(Link(site.server)) as link:
        people = site.people("b", url=site.server.url(site.schema, role, link.port), offline_s=600)
        step(people), link.go_down()
        assert who(people.gallery, 1) == "A"
        link.up = True
        if connected:
            step(people)
        site.sql(f"DROP ROLE {role}")
        for _ in ("while the server answers", "once it does not"):
            step(people)
            assert not people.gallery.health().ok
            with pytest.raises(Unavailable):
                who(people.gallery, 1)
            link.go_down()


def test_a_reboot_ends_the_time_on_the_copy_whatever_the_clock_then_says(site, monkeypatch):
    enrol(site.gallery(), "A", 1)
    with closing(Link(site.server)) as link:
        options = {"url": site.server.url(site.schema, port=link.port), "offline_s": 600}
        step(site.people("b", **options)), link.go_down()
        assert who(site.gallery("b", **options), 1) == "A"
        monkeypatch.setattr(clock, "_boot", lambda real=clock._boot: ("another boot", real()[1]))
        with pytest.raises(Unavailable, match="cannot be reached"):
            who(site.gallery("b", **options), 1)


def test_a_token_revoked_without_the_server_stops_there_at_once_and_elsewhere_when_it_is_back(site):
    secret = Tokens(elsewhere := site.gallery()).add("Door", "door")
    with closing(Link(site.server)) as link:
        step(people := site.people("b", url=site.server.url(site.schema, port=link.port))), link.go_down()
        tokens = Tokens(people.gallery)
        assert tokens.find(secret)
        with pytest.raises(Unavailable, match="revoked at this station"):
            tokens.revoke("Door")
        assert not tokens.find(secret)
        link.up = True
        step(people), elsewhere.refresh()
    assert not Tokens(elsewhere).find(secret)
