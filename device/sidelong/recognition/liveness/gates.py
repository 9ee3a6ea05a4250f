"""Judges the signs of a false eye or a patterned lens in one image.

Each sign has two limits. Past the first, which few bare eyes pass, the image is doubtful. Past the second, which no
bare eye came near, it is refused. `sidelong-calibrate` fits both.
"""

from typing import Literal, NamedTuple

from sidelong.inference.liveness_limits import LivenessLimits
from sidelong.recognition.liveness.appearance import Appearance
from sidelong.recognition.quality.gates import Gate, Refusal

SHOW_YOUR_EYE = "This looks like a picture or a false eye. Show your own eye."
TAKE_IT_OUT = "Take out the patterned contact lens. A clear one may stay in."
MAY_BE_FALSE = "One image cannot tell this from a picture or a false eye."
MAY_BE_A_LENS = "One image cannot tell this pattern from a contact lens."
ATTACKS = ("artificial", "patterned_lens")  # the reasons
BLACK_PUPIL = 0.3  # of the iris's brightness


class Sign(NamedTuple):
    measure: str  # a field of both Appearance and LivenessLimits
    is_floor: bool
    reason: str = "artificial"

    def value(self, seen: Appearance) -> float | None:
        """None where a live eye shows the sign too: no ink can glow, and a format's mask has no lashes or shading."""
        exempt = {
            "pupil_contrast": seen.pupil_brightness >= 1,
            "range_for_pupil": seen.lids_masked,
            "surround_contrast": seen.masked or seen.lids_masked,
        }
        return None if exempt.get(self.measure) else float(getattr(seen, self.measure))

    def gate(self, limits: LivenessLimits, level: Literal["doubt", "refusal"]) -> Gate:
        false_eye, lens = (MAY_BE_FALSE, MAY_BE_A_LENS) if level == "doubt" else (SHOW_YOUR_EYE, TAKE_IT_OUT)
        limit = getattr(getattr(limits, self.measure), level)
        return Gate(self.reason, self.measure, limit, self.is_floor, false_eye if self.reason == "artificial" else lens)


RANGE, GRAIN = Sign("range_for_pupil", is_floor=True), Sign("grain", is_floor=False)
SIGNS = (
    Sign("pupil_contrast", is_floor=True),
    RANGE,
    Sign("lid_share", is_floor=True),
    Sign("surround_contrast", is_floor=True),
    GRAIN,
    Sign("outer_pattern", is_floor=False, reason="patterned_lens"),
)


class AppearanceGates:
    def __init__(self, limits: LivenessLimits) -> None:
        self._doubts = {sign: sign.gate(limits, "doubt") for sign in SIGNS}
        self._refusals = {sign: sign.gate(limits, "refusal") for sign in SIGNS}

    def refusal(self, seen: Appearance) -> Refusal | None:
        """In a soft picture a narrow range is only doubtful."""
        return _first_failed({s: gate for s, gate in self._refusals.items() if not (seen.soft and s is RANGE)}, seen)

    def doubt(self, seen: Appearance) -> Refusal | None:
        return _first_failed(self._doubts, seen)

    def halftone(self, seen: Appearance) -> Refusal | None:
        """Judges an eye under a lattice. Behind a mesh a pupil stays black, which in a halftone it cannot."""
        return _first_failed({GRAIN: self._refusals[GRAIN]}, seen) if seen.pupil_brightness > BLACK_PUPIL else None


def _first_failed(gates: dict[Sign, Gate], seen: Appearance) -> Refusal | None:
    for sign, gate in gates.items():
        if (value := sign.value(seen)) is not None and not gate.passes(value):
            return gate.refuse(value)
    return None
