"""A shared gallery's server under many stations, and how soon a change reaches them.

    python benchmarks/many_stations.py [STATIONS] [SECONDS]

The stations are threads that run the product's own gallery code, on random codes in place of cameras.
"""

import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from measures import row

from sidelong.station.people import People, Upkeep
from sidelong.store.gallery.encryption import make_key
from sidelong.store.gallery.storage import GallerySettings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from galleries import enrol, who
from postgres_server import Server

ATTEMPT_S, CHANGE_S = 5.0, 10.0  # between attempts at each door, and between enrolments on the whole site
PEOPLE, REPEATS = 10, 20


def following(stack, stations):
    stopping = threading.Event()
    for people in stations:
        (thread := threading.Thread(target=Upkeep(people).run, args=(stopping,))).start()
        stack.callback(thread.join)
    stack.callback(stopping.set)
    return stopping


def reach(stations):
    """From an enrolment's return until it is in every other station's search, with no attempt to fetch it."""
    here, *others = stations
    delays, accepted = [], 0
    with ExitStack() as stack:
        following(stack, stations)
        for number in range(100, 100 + REPEATS):
            enrol(here.gallery, str(number), number)
            began = time.monotonic()
            while any(people.gallery.search.count != PEOPLE + 1 for people in others):
                time.sleep(0.002)
            delays.append(time.monotonic() - began)
            assert all(who(people.gallery, number) for people in others)
            here.erase(str(number))
            accepted += sum(bool(who(people.gallery, number)) for people in others)
    row(
        "an enrolment reaches three stations",
        f"median {1000 * median(delays):.0f} ms, at most {1000 * max(delays):.0f} ms",
    )
    row("accepted after a removal had returned", f"{accepted} of {REPEATS * len(others)}")


def costs(server, stations):
    """The server's CPU time for each thing that a station does."""
    upkeeps = [Upkeep(people) for people in stations]
    steps = {
        "a station's look for changes, once a second": lambda at: upkeeps[at].step(),
        "an attempt": lambda at: who(stations[at].gallery, at % PEOPLE),
        "a station's fetch of one enrolment": lambda at: (
            at or enrol(stations[0].gallery, "New", 99),
            upkeeps[at].step(),
        ),
    }
    for label, step in steps.items():
        for _ in range(3):  # the first rounds prepare its statements
            before = server.cpu_s()
            for at in range(len(stations)):
                step(at)
        row(label, f"{1000 * (server.cpu_s() - before) / len(stations):.2f} ms of the server's CPU")


def traffic(server, stations, seconds):
    def every(period_s, kind, work):
        while not stopping.wait(random.uniform(0, 2 * period_s)):
            work(), done.update([kind])

    done, numbers = Counter(), iter(range(1000, 2000))
    jobs = [(ATTEMPT_S, "attempts", lambda p=people: who(p.gallery, random.randrange(PEOPLE))) for people in stations]
    jobs.append((CHANGE_S, "enrolments", lambda: enrol(stations[0].gallery, str(number := next(numbers)), number)))
    with ExitStack() as stack:
        threads = [threading.Thread(target=every, args=job) for job in jobs]
        stopping = following(stack, stations)
        time.sleep(ATTEMPT_S)
        before = server.cpu_s()
        for thread in threads:
            thread.start()
        time.sleep(seconds)
        share, counts = (server.cpu_s() - before) / seconds, dict(done)
        ((connections,),) = server.sql("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'sidelong'")
        stopping.set()
        for thread in threads:
            thread.join()
    row(f"{len(stations)} stations for {seconds} s: {counts}", f"{share:.1%} of one core, {connections} connections")


def main(count=50, seconds=60):
    with tempfile.TemporaryDirectory() as folder, closing(Server(f"max_connections={4 * count + 10}")) as server:
        make_key(key := Path(folder, "key"))
        url = server.url(server.new_schema())
        stations = [
            People(Path(folder, str(n)), settings=GallerySettings(url, key, station=str(n))) for n in range(count)
        ]
        for number in range(PEOPLE):
            enrol(stations[0].gallery, str(number), number)
        reach(stations[:3])
        costs(server, stations)
        traffic(server, stations, seconds)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
