"""Attacks let through, and living eyes refused. Attempts run on simulated time, through the station's own code.

python benchmarks/liveness.py images DATA           every real set, one image at a time
python benchmarks/liveness.py video DATA            attempts begun all through the real video
python benchmarks/liveness.py stills DATA [COUNT]   flawless stills of real eyes, handled to seem alive
python benchmarks/liveness.py live [COUNT]          simulated people, before one camera and two
python benchmarks/liveness.py attacks [COUNT]       simulated attacks of each kind, before two cameras
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
from measures import row

from sidelong.cores import keep_to_one_core
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.decision.attempt import DEFAULT_FRAMES, Attempt, Candidates, LiveSettings, Reference
from sidelong.recognition.liveness.gates import ATTACKS
from sidelong.recognition.pipeline import Pipeline
from sidelong.recognition.sample import Sample
from sidelong.simulator import presentations
from sidelong.simulator.animation import Behaviour, Moment
from sidelong.simulator.handling import TRICKS, HandheldPrint
from sidelong.simulator.presentations import PRESENTATIONS, BonaFide, present
from sidelong.simulator.scene import Eye, calm_scene
from sidelong.simulator.sensor import expose, jitter
from sidelong.simulator.tracing import Viewpoint
from sidelong.store.datasets.manifest import read_manifest
from sidelong.store.formats.frames import read_frames
from sidelong.store.formats.images import read_image

FPS, SECONDS = 10, 10  # a station's defaults
STILL_S, ATTACK_S = 4, 2  # an attack repeats itself after this long
ANGLES = (0, 10, 20, 30, 40, 50)
SETS = ("prints", "lenses", "interval", "lamp", "casia-v1", "mmu1", "mmu2", "openeds")

keep_to_one_core()
pipeline = Pipeline(load_bundle())


def filmed(camera: Callable[[float], np.ndarray], seconds: float, start_s: float = 0.0) -> Iterator[Sample]:
    reading = None
    for time_s in start_s + np.arange(seconds * FPS) / FPS:
        reading = pipeline.read_next(image := camera(time_s), reading)
        yield Sample(reading, time_s=time_s, image=image)


def attempt_on(enrolled: list, apart_deg: float | None = None) -> Attempt:
    """With nothing enrolled, it ends as soon as a frame is released, whether or not that would match."""
    references = Candidates.of([Reference("", "", template) for template in enrolled])
    return Attempt(pipeline.matcher, references, live=LiveSettings(DEFAULT_FRAMES if enrolled else 1, apart_deg))


def run(attempt: Attempt, *cameras: Iterable[Sample]) -> float:
    """Returns the seconds until a match, or infinity."""
    any(attempt.add_frame(*samples) for samples in zip(*cameras, strict=True))
    return attempt.used_s if attempt.match else np.inf


def images(data: str) -> None:
    row("set", "presentation", "images", "refused as false", "usable")
    for name in SETS:
        rows = read_manifest(Path(data) / name)
        refusals = [pipeline.read(read_image(each.path)).refusal for each in rows]
        for kind in sorted({each.presentation for each in rows}):
            own = [refusal for refusal, each in zip(refusals, rows, strict=True) if each.presentation == kind]
            row(name, kind, len(own), sum(bool(r and r.reason in ATTACKS) for r in own), own.count(None))


def video(data: str, every_s: float = 0.5) -> None:
    """Each frame is read once. The eye is enrolled from the first second that it is open, and the video loops."""
    pictures = [frame.pixels for frame in read_frames(Path(data) / "video/eye.mp4")]
    clip = list(filmed(lambda time_s: pictures[round(time_s * FPS)], (len(pictures) - 0.5) / FPS))
    enrolled = [frame.reading.template for frame in clip[25:50:8] if frame.reading.template]
    row("frames a second", "attempts", "shown alive", "accepted", "median s", "signs")
    for fps in (25, FPS):
        times, signs = [], Counter()
        for start in range(0, len(clip), round(25 * every_s)):
            frames = (replace(clip[(start + k) % len(clip)], time_s=k / fps) for k in range(SECONDS * fps))
            times.append(run(attempt := attempt_on(enrolled), frames))
            signs[attempt.liveness.sign] += 1
        row(fps, len(times), len(times) - signs[None], np.isfinite(times).sum(), np.median(times), dict(signs))


def stills(data: str, count: str = "1000") -> None:
    """Counts an attempt as lost if any frame is released, whether or not it would then match."""
    rows = [each for name in ("interval", "lamp", "mmu1") for each in read_manifest(Path(data) / name)]
    tried, lost, number = Counter(), Counter(), 0
    while tried.total() < int(count):
        rng, number = np.random.default_rng(number), number + 1
        reading = pipeline.read(image := read_image(rows[rng.integers(len(rows))].path))
        if not reading.template:
            continue
        iris = reading.geometry.iris
        left, top = np.maximum(iris.centre - [200, 160], 0).astype(int)  # the rest only costs time
        image, iris = image[top : top + 320, left : left + 400], replace(iris, x=iris.x - left, y=iris.y - top)
        name = (*TRICKS, "all")[tried.total() % (len(TRICKS) + 1)]
        still = HandheldPrint(rng, image, iris, set(TRICKS) if name == "all" else {name})
        run(attempt := attempt_on([]), filmed(still.frame, STILL_S))
        tried[name] += 1
        if attempt.used:
            lost[name] += 1
            print(f"Still {number - 1}, {name}, passed by its {attempt.liveness.sign}", file=sys.stderr)
    row("trick", "attempts", "let through")
    for name in tried:
        row(name, tried[name], lost[name])


def simulated(attempt: Attempt, kind: str, number: int, seconds: float) -> float:
    """Runs it on a new eye before the arm's camera and, if it has two, the frontal one. It blinks when asked."""
    rng = np.random.default_rng([PRESENTATIONS.index(kind), number, 7])
    apart_deg, asked = attempt.live.cameras_apart_deg, []
    eye, behaviour = Eye.draw(PRESENTATIONS.index(kind), number), Behaviour.draw(rng)
    yaw, pitch = rng.normal(0, 3, 2)
    scene = calm_scene(rng, Viewpoint(400, 300, 200, 150, rng.uniform(14, 17), yaw, pitch))
    scene = replace(scene, lamp_swing=0.5 * rng.integers(2))
    arm = rng.choice([-1, 1]) * (ANGLES[number % len(ANGLES)] if apart_deg is None else apart_deg)
    # A person faces the frontal camera; an attacker may also face between the two.
    yaw -= 0 if kind in get_args(BonaFide) else arm * rng.uniform(0, 0.5)

    def camera(yaw_deg: float, skew_s: float) -> Iterator[Sample]:
        light = present(kind, eye, replace(scene, view=replace(scene.view, yaw_deg=yaw_deg)))

        def take(time_s: float) -> np.ndarray:
            if attempt.prompt and (not asked or time_s - asked[-1] > 2):
                asked.append(time_s)
            moment = behaviour.at(time_s, asked[-1] if asked else None)
            return expose(rng, jitter(rng, light(moment)), 0.0, scene.noise)

        return filmed(take, seconds, skew_s)

    cameras = [camera(yaw + arm, 0.0)] + ([camera(yaw, -rng.uniform(0, 1 / FPS))] if apart_deg else [])
    return run(attempt, *cameras)


def live(count: str = "300") -> None:
    row("cameras", "attempts", "not enrolled", "shown alive", "accepted", "median s", "refused as")
    for cameras in (1, 2):
        times, alive, refusals = [], 0, Counter()
        for number in range(int(count)):
            kind = get_args(BonaFide)[number // len(ANGLES) % 3]
            rng, eye = np.random.default_rng(number), Eye.draw(PRESENTATIONS.index(kind), number)
            scene = calm_scene(rng, Viewpoint(320, 280, 160, 140, 16.0))
            if enrolled := pipeline.read(expose(rng, present("live", eye, scene)(Moment()), 0, scene.noise)).template:
                attempt = attempt_on([enrolled], None if cameras == 1 else 10 + number % 5 * 10)
                times.append(simulated(attempt, kind, number, SECONDS) + 1 / FPS)
                alive += bool(attempt.used)
                if np.isinf(times[-1]):
                    refusals[attempt.refusal.measure if attempt.refusal else "no match"] += 1
                    print(f"{kind} {number}: {attempt.refusal}", file=sys.stderr)
        accepted = np.isfinite(times).sum()
        row(cameras, count, int(count) - len(times), alive, accepted, f"{np.median(times):.1f}", dict(refusals))


def attacks(count: str = "1000", *kinds: str) -> None:
    """Counts an attempt as lost if any frame is released, whether or not it would then match."""
    row("attack", "attempts", *(f"{angle} degrees" for angle in ANGLES), "refused for")
    for kind in kinds or presentations.ATTACKS:
        lost, refusals = Counter(), Counter()
        for number in range(int(count)):
            angle = ANGLES[number % len(ANGLES)]
            simulated(attempt := attempt_on([], angle), kind, number, ATTACK_S if angle else STILL_S)
            if attempt.used:
                lost[angle] += 1
            else:
                refusals[attempt.refusal.measure] += 1
        row(kind, count, *(lost[angle] for angle in ANGLES), dict(refusals))


if __name__ == "__main__":
    cv2.setNumThreads(1)
    {each.__name__: each for each in (images, video, stills, live, attacks)}[sys.argv[1]](*sys.argv[2:])
