"""Turns down what shows itself to be a false eye or a patterned lens, and says why."""

from sidelong.recognition.liveness.appearance import Appearance
from sidelong.recognition.quality.gates import Gate, Refusal

SHOW_YOUR_EYE = "This looks like a picture or a false eye. Show your own eye."
TAKE_IT_OUT = "Take out the patterned contact lens. A clear one may stay in."
ATTACKS = ("artificial", "patterned_lens")  # the reasons

TONAL_RANGE = Gate("artificial", "tonal_range", 3.3, True, SHOW_YOUR_EYE)
RANGE_OUTSIDE_PUPIL = Gate("artificial", "range_outside_pupil", 1.55, True, SHOW_YOUR_EYE)
GRAIN = Gate("artificial", "grain", 0.025, False, SHOW_YOUR_EYE)
SURROUND = Gate("artificial", "surround_contrast", 0.1, True, SHOW_YOUR_EYE)
OUTER_PATTERN = Gate("patterned_lens", "outer_pattern", 0.025, False, TAKE_IT_OUT)

# Of the iris's brightness. A pupil above this range is lit from within, which no ink can be.
INKED_PUPIL = (0.56, 1.0)
INK_PER_RANGE = 0.2  # the nearer the tonal range is to its limit, the paler the pupil must be
OPEN_PUPIL = 0.3
MASKED = 0.02  # black, as in an image where all but the iris was blanked
BUSY_IRIS = 0.6 * OUTER_PATTERN.limit


def judge_appearance(seen: Appearance) -> Refusal | None:
    """Glare, a long exposure or a mask can give a live eye one of these signs, so most count only with a second."""
    signs = (
        (TONAL_RANGE, max(INKED_PUPIL[0], INK_PER_RANGE * seen.tonal_range) < seen.pupil_brightness < INKED_PUPIL[1]),
        (RANGE_OUTSIDE_PUPIL, seen.pupil_brightness < OPEN_PUPIL),
        (GRAIN, True),
        (SURROUND, seen.outer_pattern > BUSY_IRIS and seen.pupil_brightness > MASKED),
        (OUTER_PATTERN, True),
    )
    return _first_failed([gate for gate, applies in signs if applies], seen)


def judge_halftone(seen: Appearance) -> Refusal | None:
    """For an eye under a lattice. Behind a mesh a pupil stays black, which in a halftone it cannot."""
    return _first_failed([GRAIN], seen) if seen.pupil_brightness > OPEN_PUPIL else None


def _first_failed(gates: list[Gate], measures: Appearance) -> Refusal | None:
    for gate in gates:
        value = getattr(measures, gate.measure)
        if value < gate.limit if gate.is_floor else value > gate.limit:
            return gate.refuse(value)
    return None
