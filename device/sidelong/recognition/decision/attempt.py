"""Several frames, one decision, and one false-match rate for all of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sidelong.recognition.decision.enrolment import unlinked
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.encoding.fusion import fuse
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.matching.alignment import aligned_onto
from sidelong.recognition.matching.match import Matcher

MAX_FUSED = 7


@dataclass(frozen=True)
class Reference:
    """One stored view of someone's eye."""

    name: str
    eye: str  # "left", "right", or "" if not stated
    template: Template
    person: str = ""  # the id, of which the name is only a label
    view: str | int = ""  # this view's own id in its gallery


@dataclass(frozen=True)
class Candidates:
    """The views that an attempt may match."""

    count: int
    likely: Callable[[Template], Sequence[Reference]]  # those of them that are worth comparing with a probe

    @classmethod
    def of(cls, views: Sequence[Reference]) -> "Candidates":
        return cls(len(views), lambda _: views)


@dataclass(frozen=True)
class Decision:
    match: bool
    name: str | None  # None unless it is a match
    eye: str | None
    distance: float | None  # the closest so far; None until a frame has been read
    threshold: float
    frames: int


class Attempt:
    """Tries each frame on its own, then fused with the earlier frames of the same eye.

    The false-match rate is shared out in advance over every comparison that `max_frames` frames could cause.
    """

    def __init__(
        self,
        matcher: Matcher,
        candidates: Candidates,
        fmr: float,
        max_frames: int,
        tightened: Callable[[float], float] = float,
    ) -> None:
        """`tightened` lowers a threshold, for a station whose impostors score closer than the calibration says."""
        self._matcher, self._candidates, self._max_frames = matcher, candidates, max_frames
        self._run: list[Template] = []
        self.reference: Reference | None = None  # the view that matched
        threshold = tightened(threshold_for(fmr, candidates.count * (2 * max_frames - 1)))
        self.decision = Decision(False, None, None, None, threshold, frames=0)

    @property
    def spent(self) -> bool:
        return self.decision.frames >= self._max_frames

    def add(self, template: Template) -> Decision:
        if self.spent:
            raise RuntimeError("A frame past the planned number would raise the false-match rate")
        if self._run and unlinked(self._matcher, [self._run[-1], template]):
            self._run = []
        self._run = [*self._run, template][-MAX_FUSED:]
        probes = [template]
        if len(self._run) > 1:
            probes.append(fuse(sorted(self._run, key=lambda t: -t.codes[0].information), aligned_onto))

        decision = replace(self.decision, frames=self.decision.frames + 1)
        for probe in probes:
            views = self._candidates.likely(probe)
            for view, comparison in zip(views, self._matcher.against([v.template for v in views], probe), strict=True):
                if decision.distance is None or comparison.distance < decision.distance:
                    decision = replace(decision, distance=comparison.distance)
                    if comparison.distance <= decision.threshold:
                        decision = replace(decision, match=True, name=view.name, eye=view.eye)
                        self.reference = view
        self.decision = decision
        return decision
