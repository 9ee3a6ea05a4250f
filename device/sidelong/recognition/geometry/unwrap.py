"""Unrolls the iris into a strip that looks the same from every side, sampling the image once."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.kernels import ArrayOf, kernel
from sidelong.recognition.geometry import cornea
from sidelong.recognition.geometry.gaze import Gaze
from sidelong.recognition.segmentation.contours import RAYS, EyeGeometry
from sidelong.recognition.segmentation.sampling import Layer, Sampler
from sidelong.recognition.segmentation.segment import Segmentation

ROWS, COLUMNS = 32, 256  # from the pupil outwards; clockwise in the picture, from the top

_GRID, _STRIP = ArrayOf(np.float32, (3, 12, 128)), ArrayOf(np.float32, (ROWS, COLUMNS))
_trace = kernel("trace", ArrayOf(np.float64, (RAYS, 2)), cornea.ROTATION, ArrayOf(np.float64, (2, 3)), _GRID)
_sample_strip = kernel("sample_strip", _GRID, Layer, Layer, _STRIP, _STRIP)


@dataclass(frozen=True)
class Strip:
    pixels: Array = field(repr=False)  # ROWS x COLUMNS grey levels
    clear: Array = field(repr=False)  # probability that a cell shows iris, and well enough to read


def unwrap(sampler: Sampler, found: Segmentation, eye: EyeGeometry, gaze: Gaze) -> Strip:
    pixels, clear = np.empty((2, ROWS, COLUMNS), np.float32)
    _sample_strip(trace(eye, gaze), sampler.layer, Layer(found.clear, found.to_maps), pixels, clear)
    return Strip(pixels, clear)


def trace(eye: EyeGeometry, gaze: Gaze) -> Array:
    """A grid on the iris itself, seen through the cornea: each node's x and y in the image, and how well it shows."""
    rotation, grid = cornea.to_image(gaze.axis), np.empty(_GRID.shape, np.float32)
    # Pinning the model's limbus to the measured one absorbs scale, an oval limbus and most of any error in the gaze.
    stretch = eye.iris.matrix @ cv2.invert(cornea.LIMBUS_RADIUS * rotation[:2, :2])[1]
    to_pixels = np.column_stack([stretch, eye.iris.centre])
    _trace((eye.pupil_outline - eye.iris.centre) @ cv2.invert(stretch)[1].T, rotation, to_pixels, grid)
    return grid
