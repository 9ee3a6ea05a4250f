"""Measures how well an iris can be read. `gates` does the judging."""

from dataclasses import dataclass

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.encoding.illumination import NormalisedContrast, blurred_around
from sidelong.recognition.encoding.template import Code
from sidelong.recognition.geometry.gaze import Gaze
from sidelong.recognition.native.filters import median
from sidelong.recognition.segmentation.contours import EyeGeometry
from sidelong.recognition.segmentation.sampling import Sampler
from sidelong.recognition.segmentation.segment import Segmentation

SPOKES, RINGS = 32, np.linspace(0.15, 0.8, 4)  # where exposure is sampled, in the pupil and in the iris
MIN_WHITE, RINGING = 235, 4  # grey levels: video's range ends there, and compression roughens a clipped patch


@dataclass(frozen=True)
class Quality:
    eye_confidence: float  # 0 to 1: how well the segmenter's maps fit the two ellipses
    iris_width_px: float
    tilt_deg: float  # between the optical axis and the camera's
    usable_share: float  # of the strip
    pupil_seen: float  # share of its outline
    dilation: float  # the pupil's width over the iris's
    blur: float  # the width of the pupil's edge, in iris radii
    contrast: float  # of the pattern, less the sensor's noise, as a share of the brightness
    information_bits: float  # roughly how many of the code's bits are independent
    burnt_out_share: float = 0.0  # of the iris between the lids
    pupil_brightness: float = 0.0  # over the iris's


def burnt_out_share(levels: Array) -> float:
    return float(np.count_nonzero(levels >= max(MIN_WHITE, levels.max()) - RINGING) / levels.size)


def _exposure(sampler: Sampler, found: Segmentation) -> tuple[float, float]:
    """Returns `burnt_out_share` and `pupil_brightness`."""
    outlines = np.concatenate([found.pupil.spokes(SPOKES), found.iris.points(SPOKES)[None]])
    layers, positions = (sampler, found.layer(found.opening, sampler.image_shape)), np.concatenate([RINGS, 1 + RINGS])
    levels, opening = (layer.between(outlines, positions) for layer in layers)
    (pupil, iris), (in_pupil, in_iris) = levels.reshape(2, -1), opening.reshape(2, -1) > 0.5
    if not (np.count_nonzero(in_pupil) and np.count_nonzero(in_iris)):
        return 0.0, 0.0
    return burnt_out_share(iris[in_iris]), median(pupil, in_pupil) / (median(iris, in_iris) + 1)


def _pattern_contrast(contrast_map: NormalisedContrast) -> float:
    """The contrast that rows two apart have in common, which excludes noise. Ring-shaped shading is removed first."""
    values = contrast_map.contrast * (
        contrast_map.values - blurred_around(contrast_map.values, 10.0, 0.3) * contrast_map.usable
    )
    pairs = float(np.vdot(contrast_map.usable[2:], contrast_map.usable[:-2]))
    return (max(float(np.vdot(values[2:], values[:-2])), 0.0) / max(pairs, 1.0)) ** 0.5


def measure(
    found: Segmentation,
    eye: EyeGeometry,
    gaze: Gaze,
    contrast_map: NormalisedContrast,
    code: Code,
    sampler: Sampler,
) -> Quality:
    burnt_out, pupil_brightness = _exposure(sampler, found)
    return Quality(
        eye_confidence=found.confidence,
        iris_width_px=2 * eye.iris.major,
        tilt_deg=gaze.tilt_deg,
        usable_share=cv2.mean(contrast_map.usable)[0],
        pupil_seen=eye.pupil_seen,
        dilation=eye.pupil.major / eye.iris.major,
        blur=eye.pupil_edge,
        contrast=_pattern_contrast(contrast_map),
        information_bits=code.information,
        burnt_out_share=burnt_out,
        pupil_brightness=pupil_brightness,
    )
