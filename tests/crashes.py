"""Kills a working station, or fills its disk, and checks what it left. Run as a program: it forks, and mounts."""

import json
import os
import random
import signal
import sys
import threading
import time
from itertools import count
from pathlib import Path

from daemon import ended, eventually
from galleries import enrol, who
from sidelong.errors import Unavailable
from sidelong.station.config import RigConfig
from sidelong.station.people import People
from sidelong.station.station import Station
from sidelong.store.datasets.manifest import read_manifest
from sidelong.store.datasets.session import CapturePlan
from sidelong.store.formats.images import read_image
from sidelong.store.gallery.records import Details

CAMERA = {"driver": "virtual", "fps": 100, "exposure": {"auto": False}}
PLAN = CapturePlan(angles=(0,), frames=3)


def station_at(data):
    stage = {"driver": "virtual", "speed_deg_s": 1e6}
    return Station(RigConfig(camera=CAMERA, stage=stage, attempt={"frames": 1}, data=data))


def work(station, number, confirm):
    """Enrols and captures in step, reporting each thing as soon as the station has said that it is done."""
    for step in count(number):
        if step % 2:
            confirm(["eye", enrol(station.people.gallery, f"{number}.{step}", 1000 * number + step).name])
            continue
        session_id = station.recorder.start("Ann", "left", PLAN, consent=True)
        confirm(["session", session_id])
        while (progress := station.recorder.progress).running:
            confirm(["shots", session_id, len(progress.session.shots)])
            time.sleep(0.002)


def check(data, confirmed):
    people = People(data)
    # Before any recovery: what is there must already be whole.
    names = {eye.name for eye in people.gallery.eyes() if people.gallery.views(eye.person)}
    sessions = {i: people.captures.read(i) for i in people.captures.ids()}
    assert names == {entry.name for entry in people.gallery.trail() if entry.outcome == "enrolled"} - {None}
    for kind, key, *more in confirmed:
        assert key in (names if kind == "eye" else sessions), (kind, key)
        assert kind != "shots" or len(sessions[key].shots) >= more[0]
    people.recover()
    assert not list(data.rglob(".draft*"))
    for session_id, session in sessions.items():
        folder, files = people.captures.folder(session_id), [shot.file for _, shot in session.shots]
        assert {path.name for path in folder.iterdir()} == {"session.json", "manifest.csv", *files}
        assert not files or [row.path.name for row in read_manifest(folder)] == files
        assert all(read_image(folder / file).shape == (360, 480) for file in files)
    return names, sessions


def stored_something(fact):
    return fact and (fact[0] == "eye" or (fact[0] == "shots" and fact[2]))


def killed(root, times):
    rng, tally = random.Random(0), {"eyes": 0, "shots": 0, "cut short": 0}
    with station_at(root / "warm") as station:  # so that each child finds its kernels loaded and its eye drawn
        station.recorder.start("Ann", "left", PLAN, consent=True)
        ended(station)
    for number in range(times):
        data = root / str(number // 20)
        station, (reading, writing) = station_at(data), os.pipe()
        if not (child := os.fork()):
            try:
                with station:
                    os.write(writing, b"null\n")
                    work(station, number, lambda fact, to=writing: os.write(to, json.dumps(fact).encode() + b"\n"))
            finally:
                os._exit(1)
        os.close(writing)
        with os.fdopen(reading) as reports:
            early = [json.loads(reports.readline())]
            while number % 3 and not stored_something(early[-1]):  # so that a slow machine gets to work too
                early.append(json.loads(reports.readline()))
            time.sleep(rng.uniform(0.0, 0.2))
            os.kill(child, signal.SIGKILL)
            assert os.waitpid(child, 0)[1] == signal.SIGKILL
            names, sessions = check(data, filter(None, [*early, *map(json.loads, reports)]))
        if number % 20 == 19 or number == times - 1:
            tally["eyes"] += len(names)
            tally["shots"] += sum(len(session.shots) for session in sessions.values())
            tally["cut short"] += sum(session.owed > 0 for session in sessions.values())
    return tally


def full(disk):
    data, filler, refusals = disk / "data", disk / "filler", []
    with station_at(data) as station:
        enrol(gallery := station.people.gallery, "Ann", 1), enrol(gallery, "Wilhelmina", 2)
        secret = station.tokens.add("Door", "door")
        eventually(lambda: station.health.report()["ok"] and station.live.screen()["show"] != "unavailable")
        session_id = station.recorder.start("Ann", "left", CapturePlan(angles=(0,), frames=6), consent=True)
        eventually(lambda: station.recorder.progress.session.shots)
        station.recorder.pause()
        for room in (120_000, 30_000, 5_000, 0):
            filler.unlink(missing_ok=True)
            space = os.statvfs(disk)
            filler.write_bytes(bytes(max(space.f_bavail * space.f_frsize - room, 0)))
            try:
                station.recorder.resume(session_id)
                refusals.append(ended(station).note)
            except OSError as error:
                refusals.append(str(error))
            check(data, [["eye", "Ann"], ["shots", session_id, len(station.recorder.progress.session.shots)]])
        for attempt in (lambda: enrol(gallery, "Bob", 3), lambda: who(gallery, 1)):
            try:
                refusals.append(str(attempt()))
            except Unavailable as error:
                refusals.append(str(error))
        assert next(station.frame_loops["moving"].observations(30, threading.Event()))
        assert "disk is full" in station.health.report()["problems"][0]
        assert station.live.screen()["show"] == "unavailable"
        station.tokens.revoke("Door"), gallery.change("Ann", Details(suspended=True))
        assert not station.tokens.find(secret) and not gallery.tokens() and gallery.profile("Ann").suspended
        station.people.erase("Wilhelmina")
        assert b"Wilhelmina" not in gallery.path.read_bytes()
        filler.unlink()
        eventually(lambda: station.health.report()["ok"])
        station.recorder.resume(session_id)
        assert ended(station).state == "done" and enrol(gallery, "Cy", 4).enrolled
    assert check(data, [["shots", session_id, 6]])[0] == {"Ann", "Cy"}
    return refusals


if __name__ == "__main__":
    print(
        json.dumps(killed(Path(sys.argv[2]), int(sys.argv[3])) if sys.argv[1] == "killed" else full(Path(sys.argv[2])))
    )
