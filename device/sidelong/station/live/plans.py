"""Enrolling, verifying and identifying, as plans that are fed one reading at a time. They keep no clock or thread."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from sidelong.recognition.decision.attempt import Attempt, Decision
from sidelong.recognition.decision.enrolment import unlinked
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.matching.match import Matcher
from sidelong.recognition.pipeline import Reading
from sidelong.recognition.quality.gates import Refusal
from sidelong.store.gallery.confirming import NOT_ALLOWED, candidates_for, confirm, renew
from sidelong.store.gallery.databases.database import Check, unchecked
from sidelong.store.gallery.enrolling import Application, applicant, enrol
from sidelong.store.gallery.gallery import Gallery
from sidelong.store.gallery.person import Details, Refused, details_of

NO_IRIS = "no usable iris"
ATTACKS = ("artificial", "patterned_lens", "not_live")  # reported before commoner refusals


@dataclass(frozen=True)
class Enrolment:
    enrolled: bool
    name: str
    eye: str
    views: int  # now kept for this eye
    frames: int  # usable ones seen
    refusal: Refusal | None  # the commonest, if no frame was usable
    person: str | None = None


@dataclass(frozen=True)
class Verdict:
    match: bool
    name: str | None  # None unless it is a match, as are eye, person and badge
    eye: str | None
    distance: float | None  # None if no frame was usable
    threshold: float
    frames: int
    refusal: Refusal | None
    person: str | None = None
    badge: int | None = None
    denied: str | None = None  # why an iris that matched lets nobody in

    @property
    def outcome(self) -> str:
        if self.match or self.denied:
            return "match" if self.match else NOT_ALLOWED
        return "no match" if self.frames and not self.refusal else NO_IRIS


class Plan(Protocol):
    action: str
    person: str | None  # whom it is about, if that is known from the start

    def feed(self, reading: Reading) -> bool:
        """Whether the plan has seen enough."""

    def finish(self, actor: str = "", check: Check = unchecked, refusal: Refusal | None = None) -> Enrolment | Verdict:
        """Stores and returns the result of what was fed so far; or, with a `refusal`, that refusal.

        `check` raises once the result is no longer wanted. What is raised is left for the caller to audit.
        """


def _commonest(refusals: list[Refusal]) -> Refusal | None:
    counts = Counter(refusal.reason for refusal in refusals)
    return max(refusals, key=lambda refusal: (refusal.reason in ATTACKS, counts[refusal.reason]), default=None)


class Enrol:
    action = "enroll"

    def __init__(
        self,
        gallery: Gallery,
        matcher: Matcher,
        name: str,
        eye: str,
        frames: int,
        afresh: bool = False,
        consent: str | None = None,
        details: Details | None = None,
    ) -> None:
        self._gallery, self._matcher, self._eye, self._frames = gallery, matcher, eye, frames
        name, self.person = applicant(gallery, name)
        details = details or details_of(**{"consent": consent} if consent else {})
        self._application = Application(name, self.person, afresh, details)
        self._templates: dict[str, dict[int, Template]] = {}  # by side, and by frame number
        self._refusals: list[Refusal] = []
        self._fed = 0

    def feed(self, reading: Reading, eye: str | None = None) -> bool:
        """`eye` is for pictures that show both."""
        self._fed += 1
        if reading.template:
            self._templates.setdefault(self._eye if eye is None else eye, {})[self._fed] = reading.template
        elif reading.refusal:
            self._refusals.append(reading.refusal)
        return sum(map(len, self._templates.values())) >= self._frames

    def finish(self, actor: str = "", check: Check = unchecked, refusal: Refusal | None = None) -> Enrolment:
        """Two eyes are given as one result, whose `eye` is "both"."""
        if refusal or not self._templates:
            refusal = refusal or _commonest(self._refusals)
            self._gallery.audit(self.action, NO_IRIS, actor, self.person, refusal.reason if refusal else "")
            return Enrolment(False, self._application.name, self._eye, 0, 0, refusal, self.person)
        eyes = {eye: self._one_eye(frames) for eye, frames in self._templates.items()}
        first, *other = stored = enrol(self._gallery, self._matcher, self._application, eyes, actor, check)
        views, frames = sum(eye.views for eye in stored), sum(map(len, eyes.values()))
        return Enrolment(True, first.name, "both" if other else first.eye, views, frames, None, first.person)

    def _one_eye(self, frames: Mapping[int, Template]) -> list[Template]:
        numbers, templates = list(frames), list(frames.values())
        if apart := unlinked(self._matcher, templates):
            odd = ", ".join(str(numbers[index]) for index in apart)
            raise Refused(
                "mixed eyes", f"These are not all one eye: frame {odd} does not match frame {numbers[0]}. None was kept"
            )
        return templates


class Recognise:
    """Verifies a person, given their name; or identifies among everyone, given None."""

    def __init__(
        self,
        gallery: Gallery,
        matcher: Matcher,
        name: str | None,
        fmr: float,
        frames: int,
        tightened: Callable[[float], float] = float,
    ) -> None:
        self._gallery, self._matcher = gallery, matcher
        claimed, candidates = candidates_for(gallery, matcher, name)
        self.action = "verify" if claimed else "identify"
        self.claim = claimed.name if claimed else None
        self.person = claimed.id if claimed else None
        self._attempt = Attempt(matcher, candidates, fmr, frames, tightened)
        self._refusals: list[Refusal] = []
        self._last: Template | None = None

    def feed(self, reading: Reading) -> bool:
        if reading.template:
            self._attempt.add(reading.template)
            self._last = reading.template
        elif reading.refusal:
            self._refusals.append(reading.refusal)
        return self._attempt.decision.match or self._attempt.spent

    @property
    def decision(self) -> Decision:
        """Not yet confirmed: only `finish` says who it is."""
        return self._attempt.decision

    @property
    def matched(self) -> str | None:
        """The id of the person whom the frames match so far."""
        return self._attempt.reference.person if self._attempt.reference else None

    def finish(self, actor: str = "", check: Check = unchecked, refusal: Refusal | None = None) -> Verdict:
        decision, reference = self.decision, None if refusal else self._attempt.reference
        distance = None if refusal else decision.distance
        refusal = refusal or (None if decision.frames else _commonest(self._refusals))
        verdict = Verdict(False, None, None, distance, decision.threshold, decision.frames, refusal)
        outcome, about = "match" if reference else verdict.outcome, self.person or self.matched
        entry = self._gallery.entry(self.action, outcome, actor, about, refusal.reason if refusal else "")
        entry, person = confirm(self._gallery, replace(entry, distance=distance), reference, check)
        if not (reference and person and self._last):
            return replace(verdict, denied=entry.detail if reference else None)
        renew(self._gallery, self._matcher, reference, self._last, actor)
        check()  # the commit itself may have been slow
        return replace(verdict, match=True, name=person.name, eye=reference.eye, person=person.id, badge=person.badge)
