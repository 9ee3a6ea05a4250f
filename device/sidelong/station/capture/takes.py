"""Which frames of a capture session are worth keeping, and which two show the same moment."""

from collections import deque
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from sidelong.recognition.pipeline import Reading
from sidelong.station.live.frame_loop import Observation

WINDOW, MIN_SEEN = 15, 3
MIN_OPEN, MAX_BLUR = 0.8, 1.25  # against the window's medians
PAIR_PERIODS, MIN_PAIR_S = 0.6, 0.03


class Objection(NamedTuple):
    reason: str | None  # None if the frame has not failed, and there are only too few yet to compare it with
    advice: str


class Steadiness:
    """Catches the half blink or slight blur that the gates let through, by comparing a frame with those before it."""

    def __init__(self) -> None:
        self._seen: deque[tuple[float, float]] = deque(maxlen=WINDOW)

    def objection(self, reading: Reading) -> Objection | None:
        if reading.refusal:
            return Objection(reading.refusal.reason, reading.refusal.advice)
        assert reading.quality
        share, blur = reading.quality.usable_share, reading.quality.blur
        self._seen.append((share, blur))
        usual_share, usual_blur = map(median, zip(*self._seen, strict=True))
        if share < MIN_OPEN * usual_share:
            return Objection("half_blink", "Open the eye wider.")
        if blur > MAX_BLUR * usual_blur:
            return Objection("unsteady", "Hold still.")
        return Objection(None, "Hold still.") if len(self._seen) < MIN_SEEN else None


def same_moment(
    firsts: Sequence[Observation], seconds: Sequence[Observation], fps: float
) -> tuple[Observation, Observation] | None:
    """The two cameras' closest frames. Running freely at `fps`, they are at worst half a period apart."""

    def apart_s(pair: tuple[Observation, Observation]) -> float:
        return abs(pair[0].frame.arrived - pair[1].frame.arrived)

    closest = min(((first, second) for first in firsts for second in seconds), key=apart_s, default=None)
    return closest if closest and apart_s(closest) <= max(PAIR_PERIODS / fps, MIN_PAIR_S) else None
