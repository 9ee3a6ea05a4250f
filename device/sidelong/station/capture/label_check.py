"""Holds the takes of one stop against their label: whose eye it is, and from which angle it is seen.

A take that raises a doubt is held back. A doubt that lasts, and is plain, becomes an alarm. One that passes, or that
is not plain, lets the take be kept: a set without its hard frames would flatter the recogniser that chose them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, NamedTuple

from sidelong.arrays import Array
from sidelong.recognition.decision.threshold import LENIENT_FMR, UNRELATED_FMR, same_eye
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.geometry.gaze import Gaze
from sidelong.recognition.matching.match import Matcher
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.station.capture.surroundings import likeness, surroundings

Kind = Literal["other_label", "other_iris", "wrong_angle", "not_ahead", "stage_still"]
OF_IDENTITY: frozenset[Kind] = frozenset({"other_label", "other_iris"})
OF_GAZE: frozenset[Kind] = frozenset({"wrong_angle", "not_ahead", "stage_still"})
MIN_TAKES, MIN_S = 5, 1.0  # that a doubt must last; a glance is shorter
MIN_INFORMATION = 300  # independent bits; with fewer, the subject's own eye may look like an impostor's
YAW_SLACK_DEG, UNCERTAINTIES = 13.0, 2.5
EITHER_SIDE_DEG = 20.0  # up to here a real eye is often read as turned to the wrong side
UNSURE_OF_SIDE = 0.1
MIN_STEP_DEG, STILL_DEG = 8.0, 3.5
# Near the front, estimated gaze may not change in an honest step, and may jump with none. So the eye's surroundings
# decide, by their likeness: enough to doubt the step; to deny it if gaze is still too; to deny it whatever gaze does.
SIMILAR_VIEW, SAME_VIEW, IDENTICAL_VIEW = 0.8, 0.88, 0.95


class View(NamedTuple):
    """One camera's frame in a take."""

    image: Array
    iris: Ellipse
    gaze: Gaze
    template: Template


class OtherEye(NamedTuple):
    label: str  # in words
    template: Template


class EarlierView(NamedTuple):
    angle_deg: float
    yaw_deg: float
    surroundings: Sequence[Array]


@dataclass(frozen=True)
class Alarm:
    kind: Kind
    angle_deg: float
    reason: str


class _Doubt(NamedTuple):
    kind: Kind
    plain: bool
    reason: str


Verdict = Literal["keep", "hold", "looked_away"] | Alarm  # `keep` is also for the takes that were held


class LabelCheck:
    def __init__(
        self,
        matcher: Matcher,
        angle_deg: float,
        own: Sequence[Template],
        others: Sequence[OtherEye],
        earlier: EarlierView | None,
        waived: Collection[str] = (),
    ) -> None:
        self._matcher, self._angle_deg, self._waived = matcher, angle_deg, waived
        self._own, self._others = list(own), () if "other_label" in waived else others
        self._earlier = None if "stage_still" in waived else earlier
        self._latest: list[Template] = []  # of this stop's last take that matched
        self._unrelated: list[bool] = []  # for each take since then: whether it is plainly another iris
        self._yaws: list[float] = []
        self._likeness = 0.0
        self._doubted_s: list[float] = []
        self.pending_alarm: Alarm | None = None  # what the last take's doubt becomes, if no take clears it

    def judge(self, take: Sequence[View], time_s: float) -> Verdict:
        """`take` is the moving camera's view, and then the frontal one's if there is one."""
        identity = self._identity(take)
        if identity and identity.kind == "other_label":
            return Alarm(identity.kind, self._angle_deg, identity.reason)
        gaze = self._gaze(take)
        doubts = [doubt for doubt in (identity, gaze, None if gaze else self._stillness(take[0])) if doubt]
        self._doubted_s = [*self._doubted_s, time_s] if doubts else []
        self.pending_alarm = next(
            (Alarm(each.kind, self._angle_deg, each.reason) for each in doubts if each.plain), None
        )
        if doubts and (len(self._doubted_s) < MIN_TAKES or time_s - self._doubted_s[0] < MIN_S):
            return "looked_away" if gaze else "hold"
        if self.pending_alarm:
            return self.pending_alarm
        self._earlier, self._doubted_s, self._unrelated = None, [], []
        return "keep"

    def _identity(self, take: Sequence[View]) -> _Doubt | None:
        """One camera's match will do: the other's frame is then a hard one, unless it is known as another eye."""
        probes, references = [view.template for view in take], self._own + self._latest
        comparisons = len(references) * len(probes)
        unchecked = not references or "other_iris" in self._waived
        matched = [
            unchecked or bool(same_eye(self._matcher, references, [probe], LENIENT_FMR, comparisons))
            for probe in probes
        ]
        for probe, is_own in zip(probes, matched, strict=True):
            if not (is_own and self._latest) and (label := self._label_of(probe)):
                return _Doubt("other_label", True, f"This is {label}.")
        if any(matched):
            self._latest, self._unrelated = [probe for probe, own in zip(probes, matched, strict=True) if own], []
            return None
        self._unrelated.append(not same_eye(self._matcher, references, probes, UNRELATED_FMR))
        plain = sum(self._unrelated) > len(self._unrelated) / 2
        rich = max(probe.codes[0].information for probe in probes) >= MIN_INFORMATION
        reason = "This is not the iris that was recorded under this label: someone else, or the other eye."
        return _Doubt("other_iris", plain and rich, reason)

    def _label_of(self, probe: Template) -> str | None:
        found = same_eye(self._matcher, [other.template for other in self._others], [probe])
        return self._others[found[0]].label if found else None

    def _gaze(self, take: Sequence[View]) -> _Doubt | None:
        moving, *frontal = (view.gaze for view in take)
        if frontal and "not_ahead" not in self._waived and _is_off(frontal[0], 0.0):
            reason = f"The frontal camera sees the eye at {frontal[0].yaw_deg:+.0f} degrees. Look straight into it."
            return _Doubt("not_ahead", True, reason)
        if "wrong_angle" not in self._waived and _is_off(moving, self._angle_deg):
            seen = f"The eye is seen from {moving.yaw_deg:+.0f} degrees, not {self._angle_deg:+g}."
            return _Doubt("wrong_angle", True, f"{seen} Check the stage, and where the subject looks.")
        return None

    def _stillness(self, moving: View) -> _Doubt | None:
        if not (earlier := self._earlier):
            return None
        self._yaws.append(moving.gaze.yaw_deg)
        still, seen = abs(median(self._yaws) - earlier.yaw_deg) <= STILL_DEG, surroundings(moving.image, moving.iris)
        self._likeness = max([self._likeness, *(likeness(before, seen) for before in earlier.surroundings)])
        if not still and self._likeness <= SIMILAR_VIEW:
            return None
        reason = f"The camera sees what it saw at {earlier.angle_deg:+g} degrees: the stage has not moved it."
        return _Doubt("stage_still", self._likeness > (SAME_VIEW if still else IDENTICAL_VIEW), reason)


def _is_off(gaze: Gaze, angle_deg: float) -> bool:
    errors = [gaze.yaw_deg - angle_deg]
    if abs(angle_deg) <= EITHER_SIDE_DEG:
        errors.append(gaze.yaw_deg + angle_deg)
    if gaze.wrong_side_odds > UNSURE_OF_SIDE:  # then only how far it is turned is known
        errors.append(gaze.tilt_deg - abs(angle_deg))
    return min(map(abs, errors)) > YAW_SLACK_DEG + UNCERTAINTIES * gaze.uncertainty_deg
