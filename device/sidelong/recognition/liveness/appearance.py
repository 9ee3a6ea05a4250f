"""Measures what gives a print or a patterned lens away in one image. `gates` does the judging.

Every measure is a ratio of grey levels, so exposure and gain cancel.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.kernels import ArrayOf, kernel
from sidelong.recognition.segmentation.contours import EyeGeometry
from sidelong.recognition.segmentation.ellipse import unit_circle
from sidelong.recognition.segmentation.sampling import Layer, Sampler
from sidelong.recognition.segmentation.segment import Segmentation

SPOKES = 384
PUPIL, INNER, OUTER, SCLERA = range(4)  # the zones that appearance.c samples in rings
MASKED_CONTRAST = 0.001  # less than any sensor's noise: ISO/IEC 19794-6 may paint the sclera one grey
TYPICAL_SCLERA = 1.4  # over the iris, where none shows
SATURATED, SATURATED_GAIN = 250, 1.3  # a burnt-out glint is taken to be this much brighter than it reads
# A natural limbus fades over about 0.1 iris radii and has less detail than the inner iris; a printed edge does not.
LIMBUS_WIDTHS, TYPICAL_LIMBUS_WIDTH, MAX_OUTER_RATIO = (0.08, 0.15), 0.09, 1.3
MAX_GLINT_SHARE = 0.2

_CONTROL_RING = 0.7 * unit_circle(67)  # PUPIL_RING in appearance.c
_CIRCLES = np.multiply.outer([0.15, 0.4, 0.85], unit_circle(33))
_ELLIPSE = ArrayOf(np.float64, (2, 3))
_read_rings = kernel(
    "read_rings",
    Layer,
    Layer,
    ArrayOf(np.float64, (SPOKES, 2)),
    _ELLIPSE,
    _ELLIPSE,
    float,
    float,
    ArrayOf(np.float64, (14,)),
)


@dataclass(frozen=True)
class Appearance:
    pupil_brightness: float  # over the iris's
    tonal_range: float  # the brightest glint over the darkest parts: paper has a narrow one
    range_outside_pupil: float  # the sclera over the iris, times the same over the lashes: no cut-out pupil widens it
    grain: float  # the finest contrast that iris and sclera share, less the sensor's noise: a halftone
    outer_pattern: float  # fine contrast that the outer iris alone has, weighted by how printed it looks
    surround_contrast: float  # round the iris, where an eye has lids and shading


def read_rings(sampler: Sampler, found: Segmentation, eye: EyeGeometry) -> tuple[Array, float, float]:
    """Each zone's typical grey, finest contrast and fine contrast; the limbus's width; and the sclera's range.

    A figure is NaN where too little is in view.
    """
    outlines, read = (eye.pupil.affine, eye.iris.affine, eye.pupil.minor, eye.iris.major), np.empty(14)
    _read_rings(sampler.layer, Layer(found.clear, found.to_maps), unit_circle(SPOKES), *outlines, read)
    return read[:12].reshape(3, 4), float(read[12]), float(read[13])


def measure_appearance(image: Array, sampler: Sampler, found: Segmentation, eye: EyeGeometry) -> Appearance:
    zones, limbus_width, sclera_range = read_rings(sampler, found, eye)
    (pupil, iris, outer, sclera), finest, fine = zones.tolist()
    black = min(pupil, _darkest_circle(sampler, eye))
    sclera, (brightest, darkest) = max(_seen(sclera, TYPICAL_SCLERA * outer), outer), _extremes(image, eye)
    pattern, on_sclera = _seen(fine[OUTER], 0), _seen(fine[SCLERA], MASKED_CONTRAST)
    masked = on_sclera < MASKED_CONTRAST and sclera < SATURATED  # then the limbus's sharp edge is the mask's
    narrowest, widest = LIMBUS_WIDTHS
    limbus_width = widest if masked else min(max(_seen(limbus_width, TYPICAL_LIMBUS_WIDTH), narrowest), widest)
    in_pupil = 0.0 if _crosses_glints(sampler, eye, pupil + iris / 2) else fine[PUPIL]
    outer_ratio = min(pattern / (_seen(fine[INNER], pattern) + 1e-6), MAX_OUTER_RATIO)
    return Appearance(
        pupil_brightness=2 * pupil / (iris + outer),
        tonal_range=brightest / (black * min(black, darkest)) ** 0.5,
        range_outside_pupil=sclera / outer * sclera / darkest,
        grain=_excess(min(_seen(finest[OUTER], 0), _seen(finest[SCLERA], 0)), finest[PUPIL]),
        outer_pattern=_excess(pattern, max(in_pupil, on_sclera)) * outer_ratio * TYPICAL_LIMBUS_WIDTH / limbus_width,
        surround_contrast=sclera_range / iris,
    )


def _seen(figure: float, otherwise: float) -> float:
    return otherwise if math.isnan(figure) else figure


def _excess(contrast: float, control: float) -> float:
    return math.sqrt(max(contrast**2 - control**2, 0.0))


def _crosses_glints(sampler: Sampler, eye: EyeGeometry, glint_grey: float) -> bool:
    """Whether a ring of lamps lies on the pupil's control ring, which then shows them and not the camera's noise."""
    return bool(np.mean(sampler(eye.pupil.centre + _CONTROL_RING * eye.pupil.minor) > glint_grey) > MAX_GLINT_SHARE)


def _darkest_circle(sampler: Sampler, eye: EyeGeometry) -> float:
    """The median grey on the darkest of some circles in the pupil. A ring of lamps can light all of any one."""
    return float(np.sort(sampler(eye.pupil.centre + _CIRCLES * eye.pupil.minor))[:, _CIRCLES.shape[1] // 2].min()) + 1


def _extremes(image: Array, eye: EyeGeometry) -> tuple[float, float]:
    """The brightest grey level on the cornea, and about the darkest round the eye but outside the pupil."""
    brightest = float(image[eye.iris.box(0.8, image.shape)].max())
    (rows, columns), step = eye.iris.box(1.6, image.shape), max(int(eye.iris.major / 25), 1)
    around = image[rows, columns][::step, ::step].copy()
    centre = int((eye.pupil.x - columns.start) / step), int((eye.pupil.y - rows.start) / step)
    cv2.circle(around, centre, int(1.25 * eye.pupil.major / step) + 1, 255, -1)
    darkest = float(np.bincount(around.ravel()).cumsum().searchsorted(around.size // 400, "right"))
    return (brightest + 1) * (SATURATED_GAIN if brightest >= SATURATED else 1), darkest + 1
