"""Holds a camera's frames back until the iris in them has shown that it is alive."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from sidelong.recognition.decision.threshold import same_eye
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.geometry.direction import angle_between_deg
from sidelong.recognition.liveness.crop import Crop
from sidelong.recognition.liveness.depth import measure_depth
from sidelong.recognition.liveness.gates import NO_DEPTH_SEEN, NO_SIGN_OF_LIFE, judge_depth
from sidelong.recognition.liveness.signs import Blink, PupilChange, Snapshot, Turn
from sidelong.recognition.matching.match import Matcher
from sidelong.recognition.quality.gates import Refusal
from sidelong.recognition.sample import Sample

PROMPT_AFTER_S = 1.5
SNAPSHOT_EVERY_S = 0.06  # faster frames tell nothing new
MAX_IRISES, MAX_HELD, RELEASED_TOGETHER = 4, 120, 4
LINKED_FRAMES = 2  # of an iris, that a new frame is compared with: the last may have been half shut
MIN_APART_DEG = 10.0  # between two cameras, for depth to be required
MIN_SEEN_APART_DEG = 15.0  # where the rig does not give the angle, and two estimates of the gaze have to
# The cameras are not synchronised, so a blink in a video can make one pair differ as if it had depth.
PAIRS, MIN_SOLID_PAIRS, SOLID_MAJORITY = 8, 3, 0.7


def snapshot_of(sample: Sample) -> Snapshot | None:
    read = sample.reading
    if sample.image is None or not (
        read.template and read.segmentation and read.geometry and read.gaze and read.quality
    ):
        return None
    crop = Crop.of(sample.image, read.segmentation, read.geometry)
    return Snapshot(sample.time_s, crop, read.template, read.gaze, read.quality.usable_share, crop.greys())


class Stereo:
    """Judges the depth that two cameras see in one iris, over several pairs of frames."""

    def __init__(self, matcher: Matcher, apart_deg: float) -> None:
        self._matcher, self._apart_deg = matcher, apart_deg
        self._pairs: deque[tuple[Snapshot, Refusal | None]] = deque(maxlen=PAIRS)

    def add(self, snapshot: Snapshot, other: Snapshot) -> Snapshot | None:
        """Once enough pairs have shown a solid eye, returns the first of them."""
        axes, apart_deg = (snapshot.gaze.axis, other.gaze.axis), self._apart_deg
        if apart_deg < MIN_APART_DEG and (apart_deg := angle_between_deg(*axes)) < MIN_SEEN_APART_DEG:
            return None
        if not same_eye(self._matcher, [snapshot.template], [other.template]):
            return None
        rotation_deg = self._matcher.compare(snapshot.template, other.template).rotation_deg
        parallax = float(np.sin(np.radians(min(apart_deg, 90))) / (axes[0][2] * axes[1][2]))
        if depth := measure_depth(snapshot.crop, other.crop, rotation_deg, parallax):
            self._pairs.append((snapshot, judge_depth(depth, parallax)))
        solid = [snapshot for snapshot, refusal in self._pairs if not refusal]
        return solid[0] if len(solid) >= max(MIN_SOLID_PAIRS, SOLID_MAJORITY * len(self._pairs)) else None

    @property
    def refusal(self) -> Refusal | None:
        refusals = [refusal for _, refusal in self._pairs if refusal]
        return refusals[-1] if len(refusals) >= max(MIN_SOLID_PAIRS, len(self._pairs) / 2) else None

    @property
    def required(self) -> bool:
        """Whether only depth counts: the cameras are far enough apart, or have already found this eye flat."""
        return self._apart_deg >= MIN_APART_DEG or self.refusal is not None


@dataclass(eq=False)
class _Iris:
    """Frames that match one another, and the evidence gathered from them."""

    first_s: float
    stereo: Stereo
    pupil: PupilChange
    turn: Turn = field(default_factory=Turn)
    blink: Blink = field(default_factory=Blink)
    held: deque[tuple[Snapshot, Sample]] = field(default_factory=lambda: deque(maxlen=MAX_HELD))


class LivenessCheck:
    """The angle between the cameras has to come from the rig, as a screen held between two looks alike to both."""

    def __init__(self, matcher: Matcher, cameras_apart_deg: float | None = None) -> None:
        self._matcher, self._apart_deg = matcher, abs(cameras_apart_deg or 0.0)
        self._irises: deque[_Iris] = deque(maxlen=MAX_IRISES)  # the latest seen first
        self._alive: deque[Template] = deque(maxlen=MAX_IRISES)  # of the frames that showed life
        self.prompt: str | None = None
        self.sign: str | None = None  # the last that showed life: "depth", "pupil", "turn" or "blink"

    def add(self, sample: Sample, other: Sample | None = None) -> list[Sample]:
        """Returns the usable samples that are now known to be of a living iris."""
        reading, image, now = sample.reading, sample.image, sample.time_s
        if image is None:
            raise ValueError("Signs of life need each frame's image")
        if not (reading.template and reading.geometry and reading.quality):
            if self._irises:
                self._irises[0].blink.look(now, image, None, 0.0)
            return []
        if self._is_alive(reading.template):
            self.prompt = None
            return [sample]

        too_soon = self._irises and now - self._irises[0].held[-1][0].time_s < SNAPSHOT_EVERY_S
        snapshot = None if too_soon else snapshot_of(sample)
        iris = self._iris_of(snapshot) if snapshot else self._irises[0]
        iris.blink.look(now, image, reading.geometry.pupil, reading.quality.usable_share)
        if not snapshot:
            return []
        iris.held.append((snapshot, replace(sample, image=None)))
        if sign := self._sign_of_life(iris, snapshot, snapshot_of(other) if other else None):
            self.sign, self.prompt = sign, None
            self._alive.append(snapshot.template)
            self._irises.remove(iris)
            return [sample for held, sample in _best_over_time(list(iris.held)) if self._is_alive(held.template)]
        self.prompt = "blink" if not iris.stereo.required and now - iris.first_s >= PROMPT_AFTER_S else None
        return []

    @property
    def refusal(self) -> Refusal | None:
        """Why nothing has been released; None if something was, or if no iris was there to judge."""
        if self._alive or not self._irises:
            return None
        iris = max(self._irises, key=lambda iris: len(iris.held))
        return iris.stereo.refusal or (NO_DEPTH_SEEN if iris.stereo.required else NO_SIGN_OF_LIFE).refuse(0.0)

    def _is_alive(self, template: Template) -> bool:
        """Needs a direct match: a chain of matches could lead from an accomplice's eye to a print slid over it."""
        return bool(same_eye(self._matcher, list(self._alive), [template]))

    def _iris_of(self, snapshot: Snapshot) -> _Iris:
        for iris in self._irises:
            lately = islice(reversed(iris.held), LINKED_FRAMES)
            if any(same_eye(self._matcher, [held.template], [snapshot.template]) for held, _ in lately):
                self._irises.remove(iris)
                break
        else:
            iris = _Iris(snapshot.time_s, Stereo(self._matcher, self._apart_deg), PupilChange(self._matcher))
        self._irises.appendleft(iris)
        return iris

    def _sign_of_life(self, iris: _Iris, snapshot: Snapshot, other: Snapshot | None) -> str | None:
        began = {"depth": iris.stereo.add(snapshot, other) if other else None}
        if not iris.stereo.required:
            began |= {sign: getattr(iris, sign).add(snapshot) for sign in ("blink", "pupil", "turn")}
        for sign, first in began.items():
            if first and same_eye(self._matcher, [first.template], [snapshot.template]):
                return sign
        return None


def _best_over_time(held: Sequence[tuple[Snapshot, Sample]]) -> list[tuple[Snapshot, Sample]]:
    """Picks the most detailed frame of each part of the wait. An attempt has few tries, and keeps some for later."""
    size = -(-len(held) // RELEASED_TOGETHER)
    parts = (held[start : start + size] for start in range(0, len(held), size))
    return [max(part, key=lambda each: each[0].template.codes[0].information) for part in parts]
