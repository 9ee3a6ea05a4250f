"""Measures how well an iris can be read. `gates` does the judging."""

from dataclasses import dataclass

from sidelong.recognition.contours import EyeGeometry
from sidelong.recognition.gaze import Gaze
from sidelong.recognition.relief import Relief, blurred_around
from sidelong.recognition.segment import Segmentation
from sidelong.recognition.template import Code


@dataclass(frozen=True)
class Quality:
    eye_confidence: float  # 0 to 1: how crisply the segmenter drew pupil and limbus
    iris_width_px: float
    tilt_deg: float  # between the optical axis and the camera's
    usable_share: float  # of the strip
    pupil_seen: float  # share of its outline
    dilation: float  # the pupil's width over the iris's
    blur: float  # the width of the pupil's edge, in iris radii
    contrast: float  # of the pattern, less the sensor's noise, as a share of the brightness
    information_bits: float  # roughly independent ones


def _pattern_contrast(relief: Relief) -> float:
    """An iris's pattern carries over from a row to the next but one. Noise does not, and rings are taken out."""
    values = relief.contrast * (relief.values - blurred_around(relief.values, 10.0, 0.3) * relief.usable)
    pairs = float((relief.usable[2:] * relief.usable[:-2]).sum())
    return (max(float((values[2:] * values[:-2]).sum()), 0.0) / max(pairs, 1.0)) ** 0.5


def measure(found: Segmentation, eye: EyeGeometry, gaze: Gaze, relief: Relief, code: Code) -> Quality:
    return Quality(
        eye_confidence=found.confidence,
        iris_width_px=2 * eye.iris.major,
        tilt_deg=gaze.tilt_deg,
        usable_share=float(relief.usable.mean()),
        pupil_seen=eye.pupil_seen,
        dilation=eye.pupil.major / eye.iris.major,
        blur=eye.pupil_edge,
        contrast=_pattern_contrast(relief),
        information_bits=code.information,
    )
