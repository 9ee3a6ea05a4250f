"""Divides a camera's frames into visits, by the iris in them, so that the next person needs no gap."""

from collections.abc import Iterator
from typing import NamedTuple

from sidelong.recognition.liveness.check import Frame
from sidelong.recognition.matching.match import Matcher
from sidelong.station.live.visit import Visit, same_eye, shows_attack

CHANGE_FRAMES = 3  # usable ones in a row that show one other eye; fewer may be poor pictures of the same
ATTACK_FRAMES = 8  # in a row; a live eye gives a stray one
MAX_HELD = 30
BLINK_S = 0.7  # an eye that has been out of sight no longer than this is taken to be there
BLIND_S = 30.0  # after this long without frames, anyone may be there


class Step(NamedTuple):
    visit: Visit | None  # that the frame belongs to
    frame: Frame
    other: Frame | None  # the second camera's


class Tracker:
    def __init__(self, matcher: Matcher, gone_s: float) -> None:
        self._matcher, self._gone_s = matcher, gone_s
        self.visit: Visit | None = None
        self._held: list[tuple[Frame, Frame | None]] = []  # since the first that may show someone else
        self._now = 0.0
        # Absence counts from the first frame that shows it, so a camera that is merely slow ends no visit.
        self._empty_since: float | None = None
        self._unconfirmed_since: float | None = None

    @property
    def in_view(self) -> Visit | None:
        """The visit, while what the camera shows is its eye."""
        since = self._unconfirmed_since
        doubt = any(frame.reading.template for frame, _ in self._held) or (since and self._now - since > BLINK_S)
        return None if doubt else self.visit

    def begin(self, visit: Visit | None) -> None:
        self.visit, self._held, self._empty_since, self._unconfirmed_since = visit, [], None, None
        self._now = max(self._now, visit.began_s if visit else 0.0)

    def add(self, frame: Frame, other: Frame | None) -> Iterator[Step]:
        """Every frame comes out once, in order, as soon as it is clear whose it is."""
        reading, now = frame.reading, frame.time_s
        blind, self._now = now - self._now > BLIND_S, now
        self._empty_since = None if reading.geometry else self._empty_since or now
        if blind or (self._empty_since and now - self._empty_since >= self._gone_s):
            yield from self._release()
            self.begin(None)
        if not self.visit and reading.geometry:
            self.begin(Visit(now))
        self._held.append((frame, other))
        if not (visit := self.visit):
            yield from self._release()
        elif self._is_own(visit, frame):
            self._unconfirmed_since = None
            if reading.template:
                visit.see(reading.template)
            yield from self._release()
        else:
            self._unconfirmed_since = self._unconfirmed_since or now
            yield from self._weigh_doubt()

    def _is_own(self, visit: Visit, frame: Frame) -> bool:
        reading = frame.reading
        if not visit.views:  # what was refused without a template is not the usable iris that follows it
            return reading.geometry is not None and not (reading.template and visit.reported)
        if shows_attack(reading):
            return not visit.decided
        return reading.template is not None and same_eye(self._matcher, visit.views, reading.template)

    def _weigh_doubt(self) -> Iterator[Step]:
        readings = [frame.reading for frame, _ in self._held]
        templates = [reading.template for reading in readings if reading.template]
        attacks = sum(map(shows_attack, readings))
        enough = len(templates) >= CHANGE_FRAMES
        if attacks >= ATTACK_FRAMES or (enough and same_eye(self._matcher, templates[:-1], templates[-1])):
            self.visit, self._unconfirmed_since = Visit(self._held[0][0].time_s), None
            if enough:
                self.visit.see(templates[-1])
            yield from self._release()
        elif enough or len(readings) >= MAX_HELD or not (templates or attacks):
            yield from self._release()

    def _release(self) -> Iterator[Step]:
        held, self._held = self._held, []
        return (Step(self.visit, frame, other) for frame, other in held)
