"""Samples of the fine detail just outside an iris, at fixed pixels: a control for what the camera put inside it."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.kernels import ArrayOf, kernel
from sidelong.recognition.segmentation.contours import EyeGeometry
from sidelong.recognition.segmentation.ellipse import Ellipse

OUTER = 1.6  # iris radii; the samples lie in a ring from 1.1 to there
STEPS_PER_RADIUS = 27  # within a factor of the square root of two, as a step is a power of two
DETAIL = (0.015, 0.075)  # the half widths of two boxes, in iris radii; their difference passes what the encoders read
UNIT = 4  # stored levels for the iris's own spread
MAX_SIDE = 128  # samples

_sample = kernel(
    "sample_surround", ArrayOf(np.int32), *[int] * 6, ArrayOf(np.float32, (8,)), ArrayOf(np.int8), returns=int
)


@dataclass(frozen=True, eq=False)
class Surround:
    """It holds no brightness and nothing of the iris."""

    place: tuple[float, float, float]  # x, y and radius in pixels of the circle where the iris's pattern is richest
    step: int  # pixels between samples, which lie on its multiples
    corner: tuple[int, int]  # of the first sample, in steps from the frame's corner: x, y
    detail: Array = field(repr=False)  # int8, in UNITs; 0 where there is no sample, and never 0 elsewhere


def surround_of(image: Array, eye: EyeGeometry) -> Surround | None:
    """None if too little of the iris is in the frame."""
    iris, pupil, (height, width) = eye.iris, eye.pupil, image.shape
    step = 2 ** max(round(math.log2(iris.major / STEPS_PER_RADIUS)), 0)
    small = max(round(DETAIL[0] * iris.major - 0.5), 0)
    large = max(round(DETAIL[1] * iris.major - 0.5), small + 1)

    def lattice(centre: float, size: int) -> range:
        first = math.ceil(max(centre - OUTER * iris.major, large) / step) * step
        return range(first, math.floor(min(centre + OUTER * iris.major, size - 1 - large)) + 1, step)

    across, down = lattice(iris.x, width), lattice(iris.y, height)
    if not (across and down):
        return None
    left, top = across[0], down[0]
    sums = cv2.integral(image[top - large : down[-1] + large + 1, left - large : across[-1] + large + 1])
    (a, b), (_, c) = Ellipse(0, 0, 1 / iris.major, 1 / iris.minor, iris.angle_deg).matrix.tolist()
    outlines = np.array([iris.x - left, iris.y - top, a, b, c, pupil.x - left, pupil.y - top, pupil.major], np.float32)
    detail = np.empty((len(down), len(across)), np.int8)
    if not _sample(sums, sums.shape[1], *detail.shape, step, small, large, outlines, detail):
        return None
    place = (pupil.x + iris.x) / 2, (pupil.y + iris.y) / 2, 0.6 * pupil.major + 0.4 * iris.major
    return Surround(place, step, (left // step, top // step), detail)
