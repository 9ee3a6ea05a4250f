"""Quality gates: each refuses an image that cannot be read well, and gives the reason."""

from dataclasses import dataclass
from typing import NamedTuple

from sidelong.arrays import Array
from sidelong.recognition.quality.measures import Quality, burnt_out_share


@dataclass(frozen=True)
class Refusal:
    reason: str
    measure: str  # a field of Quality
    value: float
    limit: float
    advice: str

    def __str__(self) -> str:
        return f"{self.reason}: {self.measure} is {self.value:.3g}, the limit is {self.limit:g}. {self.advice}"


class Gate(NamedTuple):
    reason: str
    measure: str
    limit: float
    is_floor: bool
    advice: str

    def passes(self, value: float) -> bool:
        return value >= self.limit if self.is_floor else value <= self.limit

    def refuse(self, value: float) -> Refusal:
        return Refusal(self.reason, self.measure, value, self.limit, self.advice)


NO_EYE = Gate("no_eye", "eye_confidence", 0.86, True, "Show one open eye to the camera.")
TOO_SMALL = Gate("too_small", "iris_width_px", 45, True, "Come closer.")
BLURRED = Gate("blurred", "blur", 0.11, False, "Hold still, at the distance where the camera is in focus.")
OVEREXPOSED = Gate("overexposed", "burnt_out_share", 0.65, False, "Shorten the exposure, or dim the lamps.")
GATES = (
    NO_EYE,
    TOO_SMALL,
    OVEREXPOSED,
    Gate("too_turned", "tilt_deg", 65, False, "Look nearer to the camera."),
    Gate("occluded", "usable_share", 0.12, True, "Open the eye wider."),
    BLURRED,
    Gate("no_texture", "contrast", 0.004, True, "Check the light and the exposure."),
    Gate("too_little_detail", "information_bits", 150, True, "Open the eye wider and hold still."),
)
# These never refuse an image by themselves. They replace the reason when the lighting made it fail a gate above.
PARTLY_OVEREXPOSED = OVEREXPOSED._replace(limit=0.25)
BURNT_OUT_FRAME = OVEREXPOSED._replace(limit=0.85)  # skin saturates well before the iris
BRIGHT_PUPIL = Gate(
    "bright_pupil",
    "pupil_brightness",
    0.85,
    False,
    "The pupil is too bright to outline. Move the lamps further from the lens.",
)
MAX_SHARP_EDGE_PX = 4.8  # an edge this narrow is not blurred, however small the iris: sampling alone gives 2 pixels


def judge(quality: Quality) -> Refusal | None:
    for gate in GATES:
        value = getattr(quality, gate.measure)
        if not gate.passes(value) and not (gate is BLURRED and value * quality.iris_width_px / 2 <= MAX_SHARP_EDGE_PX):
            return _lighting_refusal(gate, quality) or gate.refuse(value)
    return None


def _lighting_refusal(failed: Gate, quality: Quality) -> Refusal | None:
    if failed not in (TOO_SMALL, OVEREXPOSED) and not PARTLY_OVEREXPOSED.passes(quality.burnt_out_share):
        return PARTLY_OVEREXPOSED.refuse(quality.burnt_out_share)
    if failed is BLURRED and not BRIGHT_PUPIL.passes(quality.pupil_brightness):
        return BRIGHT_PUPIL.refuse(quality.pupil_brightness)
    return None


def why_no_eye(image: Array, confidence: float) -> Refusal:
    """The refusal when no eye was found: overexposure if the frame is mostly, but not wholly, saturated."""
    share = burnt_out_share(image[::4, ::4])
    return BURNT_OUT_FRAME.refuse(share) if BURNT_OUT_FRAME.limit < share < 1 else NO_EYE.refuse(confidence)
