"""Weighs the depth that two cameras see in one iris, over several pairs of frames."""

from collections import deque

import numpy as np

from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.geometry.direction import angle_between_deg
from sidelong.recognition.liveness.depth import measure_depth
from sidelong.recognition.liveness.gates import judge_depth
from sidelong.recognition.liveness.signs import Sample
from sidelong.recognition.matching.match import Matcher
from sidelong.recognition.quality.gates import Refusal

MIN_APART_DEG = 10.0
MIN_SEEN_APART_DEG = 15.0  # where the rig does not say, and two estimates of the gaze have to
# The cameras are not synchronised, so a blink in a video can make one pair differ as if it had depth.
PAIRS, MIN_SOLID_PAIRS, SOLID_MAJORITY = 8, 3, 0.7


def same_iris(matcher: Matcher, first: Template, second: Template) -> bool:
    return matcher.compare(first, second).distance <= threshold_for()


class Stereo:
    def __init__(self, matcher: Matcher, apart_deg: float) -> None:
        self._matcher, self._apart_deg = matcher, apart_deg
        self._pairs: deque[tuple[Sample, Refusal | None]] = deque(maxlen=PAIRS)

    def add(self, sample: Sample, other: Sample) -> Sample | None:
        """The first of the frames that have shown this to be a solid eye, once they have."""
        axes, apart_deg = (sample.gaze.axis, other.gaze.axis), self._apart_deg
        if apart_deg < MIN_APART_DEG and (apart_deg := angle_between_deg(*axes)) < MIN_SEEN_APART_DEG:
            return None
        comparison = self._matcher.compare(sample.template, other.template)
        if comparison.distance > threshold_for():
            return None
        parallax = float(np.sin(np.radians(min(apart_deg, 90))) / (axes[0][2] * axes[1][2]))
        if depth := measure_depth(sample.crop, other.crop, comparison.rotation_deg, parallax):
            self._pairs.append((sample, judge_depth(depth, parallax)))
        solid = [sample for sample, refusal in self._pairs if not refusal]
        return solid[0] if len(solid) >= max(MIN_SOLID_PAIRS, SOLID_MAJORITY * len(self._pairs)) else None

    @property
    def refusal(self) -> Refusal | None:
        refusals = [refusal for _, refusal in self._pairs if refusal]
        return refusals[-1] if len(refusals) >= max(MIN_SOLID_PAIRS, len(self._pairs) / 2) else None

    @property
    def required(self) -> bool:
        """Whether signs over time no longer count: the cameras can tell, or have told against this eye."""
        return self._apart_deg >= MIN_APART_DEG or self.refusal is not None
