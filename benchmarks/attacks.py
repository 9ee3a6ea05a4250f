"""Attacks and living eyes at a hands-free station, with automatic exposure, for visits of 10 seconds.

python benchmarks/attacks.py attacks RIG FIRST LAST [KIND...]   each attack on each of these simulated people
python benchmarks/attacks.py live RIG FIRST LAST [FPS]          the people themselves
python benchmarks/attacks.py shared-lens FIRST LAST             strangers who all wear one faint lens
python benchmarks/attacks.py videos DATA                        the real videos, replayed

RIG is 1 (one camera, lamps), 2 (two cameras, lamps) or 3 (two cameras, no lamps). The station's own parts run on a
simulated clock. With EVERY_ANGLE=1 each person is seen at every angle, and otherwise at one of them in turn.
"""

import os
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
from measures import row

from sidelong.cores import keep_to_one_core
from sidelong.rig.cameras.camera import Camera
from sidelong.simulator.presentations import ATTACKS
from sidelong.store.formats.frames import read_frames

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stepped import RIGS, stepped

VISIT_S = 10
UNLIMITED = {"free_failures": 10**6, "failures_per_hour": 10**6}  # so that no wait does the checks' work


@contextmanager
def station(attempt=None, **rig):
    with tempfile.TemporaryDirectory() as data, stepped(Path(data), attempt=UNLIMITED | (attempt or {}), **rig) as door:
        yield door


def visit(door, **sitting) -> tuple[float | None, str]:
    """Returns when the door opened, if it did; and otherwise why not."""
    events = door.show(VISIT_S, "match", **sitting)
    opened_s = next((event["after_s"] for event in events if event["outcome"] == "match"), None)
    events += door.leave() + door.leave()  # well over `gone_s`, or the same person's next visit may count as this one
    assert opened_s or all(event["outcome"] != "match" for event in events)
    return opened_s, next(((e.get("refusal") or {}).get("measure", e["outcome"]) for e in events), "unreadable")


def enrolled(door, rig: str, first: str, last: str):
    """Yields each person who could be enrolled, with the angles at which to see them."""
    angles = (10, 30, 50) if rig == "3" else (0, 30, 50)
    for person in range(int(first), int(last) + 1):
        if (result := door.enrol(f"Person {person}", subject=person, angle_deg=angles[0])).enrolled:
            yield person, angles if os.environ.get("EVERY_ANGLE") else [angles[person % 3]]
        else:
            row(f"Person {person} was not enrolled", result.refusal)


def attacks(rig: str, first: str, last: str, *kinds: str) -> None:
    tried, opened, why = Counter(), defaultdict(list), defaultdict(Counter)
    with station(**[*RIGS.values()][int(rig) - 1]) as door:
        for person, angles in enrolled(door, rig, first, last):
            for kind, angle in ((kind, angle) for kind in kinds or ATTACKS for angle in angles):
                opened_s, reason = visit(door, subject=person, angle_deg=angle, presentation=kind)
                tried[kind] += 1
                opened[kind].append((person, angle)) if opened_s else why[kind].update([reason])
    row("attack", "visits", "opened (person, angle)", "refused for")
    for kind, count in tried.items():
        row(kind, count, opened[kind], dict(why[kind]))


def live(rig: str, first: str, last: str, fps: str = "10") -> None:
    kinds = {"bare": {}, "spectacles": {"presentation": "spectacles"}, "sunlit": {"sunlit": True}}
    kinds["clear lens"] = {"presentation": "clear_lens"}
    camera, tables, times, why = {"driver": "virtual", "fps": float(fps)}, [*RIGS.values()][int(rig) - 1], {}, []
    with station(camera=camera, **tables | ({"frontal": camera} if "frontal" in tables else {})) as door:
        for person, angles in enrolled(door, rig, first, last):
            for kind, angle in ((kind, angle) for kind in kinds for angle in angles):
                opened_s, reason = visit(door, subject=person, angle_deg=angle, **kinds[kind])
                times.setdefault(kind, []).append(opened_s or np.inf)
                why += [] if opened_s else [(person, kind, angle, reason)]
    row("", "visits", "opened", "median s", "90th percentile s")
    for kind, each in (times | {"all": [time for some in times.values() for time in some]}).items():
        row(kind, len(each), np.isfinite(each).sum(), f"{median(each):.1f}", f"{sorted(each)[len(each) * 9 // 10]:.1f}")
    row("not opened", why)


def shared_lens(first: str, last: str) -> None:
    """The first half enrol with the lens in, as far as the station lets them."""
    people = range(int(first), int(last) + 1)
    with station() as door:
        owners, strangers, outcomes = people[: len(people) // 2], people[len(people) // 2 :], Counter()
        for person in owners:
            try:
                outcomes[door.enrol(f"Person {person}", subject=person, presentation="faint_lens").outcome] += 1
            except ValueError as error:  # the lens made it another's eye
                outcomes[str(error)] += 1
                door.leave()
        opened = [visit(door, subject=person, presentation="faint_lens")[0] for person in strangers]
    row("enrolments", dict(outcomes), "strangers", len(opened), "matched", sum(map(bool, opened)))


class Clip(Camera):
    buffers, fps, at = 0, 25, None

    def __init__(self, pictures) -> None:
        self.pictures = pictures

    def read(self):
        if self.at is None:
            return np.zeros_like(self.pictures[0])
        self.at += 1
        return self.pictures[self.at % len(self.pictures)]

    def expose(self, exposure_ms):
        return None

    def close(self):
        pass


def videos(data: str, every_s: str = "1.5") -> None:
    row("video", "attended", "visits", "opened", "median s", "refused for")
    for path in (Path(data) / "video/eye.mp4", Path(data) / "more-videos/blinks.mp4"):
        clip = Clip([frame.pixels for frame in read_frames(path)])
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch("sidelong.station.station.open_camera", lambda *_, c=clip: c),
        ):
            for attended in (True, False):
                rig = {"camera": {"driver": "replay", "video": path, "fps": clip.fps}}
                with stepped(Path(folder), attempt=UNLIMITED | {"attended": attended}, **rig) as door:
                    times, why = [], Counter()
                    door.seat = lambda subject=None, c=clip, **_: setattr(c, "at", subject or None)
                    if attended and not any(door.enrol("Eye", subject=at).enrolled for at in (25, 275, 525)):
                        break
                    for start in range(
                        1, len(clip.pictures), round(clip.fps * float(every_s)) * (1 if attended else 10)
                    ):
                        opened_s, reason = visit(door, subject=start)
                        times.append(opened_s or np.inf)
                        why.update([] if opened_s else [reason])
                row(path.name, attended, len(times), np.isfinite(times).sum(), f"{median(times):.1f}", dict(why))


if __name__ == "__main__":
    keep_to_one_core()
    {each.__name__.replace("_", "-"): each for each in (attacks, live, shared_lens, videos)}[sys.argv[1]](*sys.argv[2:])
