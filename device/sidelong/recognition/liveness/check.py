"""Holds an attempt's frames back until the iris in them has itself been shown to be alive. It keeps no clock."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, Protocol, TypeVar

from sidelong.arrays import Array
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.geometry.gaze import Gaze
from sidelong.recognition.liveness.crop import Crop
from sidelong.recognition.liveness.gates import ATTACKS, NO_DEPTH_SEEN, NO_SIGN_OF_LIFE
from sidelong.recognition.liveness.signs import Blink, PupilChange, Sample, Turn
from sidelong.recognition.liveness.stereo import MIN_APART_DEG, Stereo, same_iris
from sidelong.recognition.matching.match import Matcher
from sidelong.recognition.quality.gates import Refusal
from sidelong.recognition.quality.measures import Quality
from sidelong.recognition.segmentation.contours import EyeGeometry
from sidelong.recognition.segmentation.segment import Segmentation

__all__ = ["MIN_APART_DEG", "Frame", "LivenessCheck"]

PROMPT_AFTER_S = 1.5
SAMPLE_EVERY_S = 0.06  # faster frames tell nothing new
MAX_SKEW_S = 0.25  # between two cameras' frames
MAX_IRISES, MAX_HELD, RELEASED_TOGETHER = 4, 120, 4
LINKED_FRAMES = 2  # of an iris, that a new frame is held against: the last may have been half shut
# A lens or a print that is caught in some frames is there in the others too.
JUDGED_FRAMES, MAX_FALSE_SHARE = 20, 0.25


class Reading(Protocol):
    """What this needs of the pipeline's reading."""

    @property
    def refusal(self) -> Refusal | None: ...
    @property
    def template(self) -> Template | None: ...
    @property
    def segmentation(self) -> Segmentation | None: ...
    @property
    def geometry(self) -> EyeGeometry | None: ...
    @property
    def gaze(self) -> Gaze | None: ...
    @property
    def quality(self) -> Quality | None: ...


R = TypeVar("R", bound=Reading)


@dataclass(frozen=True)
class Frame(Generic[R]):
    time_s: float
    image: Array
    reading: R

    def sample(self) -> Sample | None:
        read = self.reading
        if not (read.template and read.segmentation and read.geometry and read.gaze and read.quality):
            return None
        crop = Crop.of(self.image, read.segmentation, read.geometry)
        return Sample(self.time_s, crop, read.template, read.gaze, read.quality.usable_share, crop.greys())


@dataclass(eq=False)
class _Iris(Generic[R]):
    """Frames that matches link, and the evidence gathered from them."""

    first_s: float
    stereo: Stereo
    pupil: PupilChange
    turn: Turn = field(default_factory=Turn)
    blink: Blink = field(default_factory=Blink)
    held: deque[tuple[Sample, R]] = field(default_factory=lambda: deque(maxlen=MAX_HELD))


class LivenessCheck(Generic[R]):
    """One for each attempt.

    `cameras_apart_deg` is None with one camera, and 0 if not known. It has to come from the rig, as a screen held
    between two cameras looks alike to both. From `MIN_APART_DEG` on only depth counts, since a video has all else.
    """

    def __init__(self, matcher: Matcher, cameras_apart_deg: float | None = None) -> None:
        self._matcher, self._apart_deg = matcher, abs(cameras_apart_deg or 0.0)
        self._irises: deque[_Iris[R]] = deque(maxlen=MAX_IRISES)  # the latest seen first
        self._alive: deque[Template] = deque(maxlen=MAX_IRISES)  # of the frames that showed life
        self._judged: deque[Refusal | None] = deque(maxlen=JUDGED_FRAMES)
        self._other_s: float | None = None
        self.prompt: str | None = None
        self.sign: str | None = None  # the last that showed life: "depth", "pupil", "turn" or "blink"

    def add(self, frame: Frame[R], other: Frame[R] | None = None) -> list[R]:
        """The readings to go on with: a refused one at once, and usable ones once their iris has shown life."""
        if other and (other.time_s == self._other_s or abs(other.time_s - frame.time_s) > MAX_SKEW_S):
            other = None
        reading = frame.reading
        for read in [reading, other.reading] if other else [reading]:
            if read.template or (read.refusal and read.refusal.reason in ATTACKS):
                self._judged.append(read.refusal)
        self._other_s = other.time_s if other else self._other_s
        if not (reading.template and reading.geometry and reading.quality):
            if self._irises:
                self._irises[0].blink.look(frame.time_s, frame.image, None, 0.0)
            return [reading]
        if not self._false and self._is_alive(reading.template):
            self.prompt = None
            return [reading]

        too_soon = self._irises and frame.time_s - self._irises[0].held[-1][0].time_s < SAMPLE_EVERY_S
        sample = None if too_soon else frame.sample()
        iris = self._iris_of(sample) if sample else self._irises[0]
        iris.blink.look(frame.time_s, frame.image, reading.geometry.pupil, reading.quality.usable_share)
        if not sample:
            return []
        iris.held.append((sample, reading))
        if sign := self._sign_of_life(iris, sample, other.sample() if other else None):
            self.sign, self.prompt = sign, None
            self._alive.append(sample.template)
            self._irises.remove(iris)
            return [reading for held, reading in _best_over_time(list(iris.held)) if self._is_alive(held.template)]
        may_blink = not (self._false or iris.stereo.required)
        self.prompt = "blink" if may_blink and sample.time_s - iris.first_s >= PROMPT_AFTER_S else None
        return []

    @property
    def refusal(self) -> Refusal | None:
        """Why nothing has been released; None if something was, or if no iris was there to judge."""
        if self._alive:
            return None
        if self._false or not self._irises:
            return self._false
        iris = max(self._irises, key=lambda iris: len(iris.held))
        return iris.stereo.refusal or (NO_DEPTH_SEEN if iris.stereo.required else NO_SIGN_OF_LIFE).refuse(0.0)

    @property
    def _false(self) -> Refusal | None:
        refusals = [refusal for refusal in self._judged if refusal]
        return refusals[-1] if len(refusals) > MAX_FALSE_SHARE * len(self._judged) else None

    def _is_alive(self, template: Template) -> bool:
        """By a direct match: a chain of them could lead from an accomplice's eye to a print slid over it."""
        return any(same_iris(self._matcher, alive, template) for alive in self._alive)

    def _iris_of(self, sample: Sample) -> _Iris[R]:
        for iris in self._irises:
            lately = islice(reversed(iris.held), LINKED_FRAMES)
            if any(same_iris(self._matcher, held.template, sample.template) for held, _ in lately):
                self._irises.remove(iris)
                break
        else:
            iris = _Iris(sample.time_s, Stereo(self._matcher, self._apart_deg), PupilChange(self._matcher))
        self._irises.appendleft(iris)
        return iris

    def _sign_of_life(self, iris: _Iris[R], sample: Sample, other: Sample | None) -> str | None:
        began = {"depth": iris.stereo.add(sample, other) if other else None}
        if not iris.stereo.required:
            began |= {"blink": iris.blink.add(sample), "pupil": iris.pupil.add(sample), "turn": iris.turn.add(sample)}
        for sign, first in began.items():
            if first and not self._false and same_iris(self._matcher, first.template, sample.template):
                return sign
        return None


def _best_over_time(held: Sequence[tuple[Sample, R]]) -> list[tuple[Sample, R]]:
    """The most detailed frame of each part of the wait. An attempt has few tries, and keeps some for later."""
    size = -(-len(held) // RELEASED_TOGETHER)
    parts = (held[start : start + size] for start in range(0, len(held), size))
    return [max(part, key=lambda each: each[0].template.codes[0].information) for part in parts]
