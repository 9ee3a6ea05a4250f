"""Kills stations and their server, cuts their connections, and checks what is left. Run as a program: it forks."""

import json
import logging
import os
import random
import secrets
import signal
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from galleries import MATCHER, enrol, holding, shown
from postgres_server import Link, Server
from sidelong.errors import InputError, Unavailable
from sidelong.station.people import People, Upkeep
from sidelong.store.gallery.check import check_gallery
from sidelong.store.gallery.encryption import make_key
from sidelong.store.gallery.storage import GallerySettings

STATIONS = "abc"
BLOWS = ("kill station", "kill server", "kill station", "cut")


class Facts:
    """What the stations were told is done, in a file that outlives them."""

    def __init__(self, path):
        self._path, self._file = path, os.open(path, os.O_CREAT | os.O_APPEND | os.O_WRONLY)

    def add(self, kind, *facts):
        os.write(self._file, json.dumps([kind, *facts]).encode() + b"\n")

    def read(self):
        return [json.loads(line) for line in self._path.read_text().split("\n")[:-1]]

    def of(self, kind):
        return [facts for each, *facts in self.read() if each == kind]


def act(people, facts, rng):
    """A person is named after the number of their eye."""
    kind, tag = rng.choice(("enrol", "enrol", "remove", "attempt", "attempt", "audit")), secrets.token_hex(8)
    if kind == "enrol" or not (known := facts.of("enrolled")[-12:]):
        number = rng.randrange(10**9)
        facts.add("enrolled", number, enrol(people.gallery, f"<{number}>", number).person)
    elif kind == "remove":
        facts.add("removing", number := rng.choice(known)[0])
        people.erase(f"<{number}>")
        facts.add("removed", number, time.monotonic())
    elif kind == "attempt":
        plan = shown(people.gallery, number := rng.choice(known)[0])
        began = time.monotonic()
        facts.add("attempt", number, plan.finish(tag).name, began)
        facts.add("audited", tag)
    else:
        people.gallery.audit("verify", "throttled", tag)
        facts.add("audited", tag)


def work(data, settings, facts):
    logging.disable()  # of every outage
    people, rng = People(data, settings=settings), random.Random()
    people.recover()
    threading.Thread(target=Upkeep(people).run, args=(threading.Event(),)).start()
    while True:
        try:
            act(people, facts, rng)
        except (Unavailable, InputError):  # the server is away, or another station has just removed them
            time.sleep(0.1)


def started(data, settings, facts):
    if child := os.fork():
        return child
    try:
        work(data, settings, facts)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def killed(child):
    os.kill(child, signal.SIGKILL)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL


def check(stations, facts):
    for people in stations * 2:
        Upkeep(people).step()
    eyes, trail = stations[0].gallery.eyes(), stations[0].gallery.trail()
    enrolled, removing = dict(facts.of("enrolled")), {number for (number,) in facts.of("removing")}
    present, removed = {(eye.name, eye.person, eye.views) for eye in eyes}, dict(facts.of("removed")[::-1])
    assert {(f"<{number}>", person, 1) for number, person in enrolled.items() if number not in removing} <= present
    assert len({eye.name for eye in eyes}) == len(eyes)
    entries = Counter((entry.action, entry.person) for entry in trail if entry.outcome in ("enrolled", "removed"))
    tags = Counter(entry.actor for entry in trail if entry.action in ("verify", "identify"))
    assert set(entries.values()) == set(tags.values()) == {1} and all(tag in tags for (tag,) in facts.of("audited"))
    assert all(("enroll", person) in entries for person in enrolled.values())
    assert all(("remove", enrolled[number]) in entries for number in removed)
    for number, name, began in facts.of("attempt"):
        assert name == f"<{number}>" and began < removed.get(number, began + 1) if name else number in removing
    for people in stations:
        health = people.gallery.health()
        assert people.gallery.eyes() == eyes and health.ok and not (health.waiting or health.unfinished_erasures)
        assert people.gallery.search.count == len(eyes)
        assert not holding(people.data, [f"<{number}>".encode() for number in removed])
    assert check_gallery(stations[0].gallery, MATCHER, duplicates=False).sound


def soak(root, blows):
    rng, facts, tally = random.Random(0), Facts(root / "facts"), Counter()
    make_key(root / "key")
    with closing(Server("shared_buffers=16MB")) as server:
        schema, links = server.new_schema(), {name: Link(server) for name in STATIONS}
        settings = {n: GallerySettings(server.url(schema, port=links[n].port), root / "key", station=n) for n in links}
        children = {name: started(root / name, settings[name], facts) for name in STATIONS}
        try:
            for number in range(blows):
                before, deadline = len(facts.read()), time.monotonic() + 120
                while len(facts.read()) < before + 6:  # so that each blow falls among real work
                    assert time.monotonic() < deadline
                    time.sleep(0.02)
                time.sleep(rng.uniform(0, 0.05))
                name, blow = rng.choice(STATIONS), BLOWS[number % len(BLOWS)]
                tally[blow] += 1
                if blow == "kill station":
                    killed(children.pop(name))
                    children[name] = started(root / name, settings[name], facts)
                elif blow == "kill server":
                    server.kill(), server.start()
                else:
                    links[name].cut()
                    links[rng.choice(STATIONS)].cut_after = b"COMMIT\0"
        finally:
            for child in children.values():
                with suppress(ProcessLookupError):
                    killed(child)
        direct = {name: GallerySettings(server.url(schema), root / "key", station=name) for name in STATIONS}
        check([People(root / name, settings=direct[name]) for name in STATIONS], facts)
    return tally + Counter(kind for kind, *_ in facts.read())


if __name__ == "__main__":
    print(json.dumps(soak(Path(sys.argv[1]), int(sys.argv[2]))))
