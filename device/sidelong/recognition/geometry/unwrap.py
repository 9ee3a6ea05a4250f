"""Unwraps the iris into a strip that looks the same from every side.

A polar grid is laid on the iris itself and traced through the cornea into the image, which is sampled only once.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.geometry.gaze import Gaze
from sidelong.recognition.geometry.grid import TRACED_COLUMNS, TRACED_ROWS, trace
from sidelong.recognition.segmentation.contours import EyeGeometry
from sidelong.recognition.segmentation.sampling import Sampler
from sidelong.recognition.segmentation.segment import Segmentation

ROWS, COLUMNS = 32, 256  # from the pupil outwards; clockwise in the picture, from the top
LASH_GAIN = 1.3  # the segmenter underestimates real lashes, which are sharper than its crop can show

# Linear interpolation from the nodes to 2 x 2 samples in each of the strip's cells.
_SAMPLE_ROWS = np.linspace(0, TRACED_ROWS - 1, 2 * ROWS)
_ROW_WEIGHTS = np.maximum(1 - np.abs(_SAMPLE_ROWS[:, None] - np.arange(TRACED_ROWS)), 0).astype(np.float32)
_SHARES = np.arange(0, 1, TRACED_COLUMNS / (2 * COLUMNS), dtype=np.float32)
_COLUMN_WEIGHTS = np.array([1 - _SHARES, _SHARES])


@dataclass(frozen=True)
class Strip:
    pixels: Array = field(repr=False)  # ROWS x COLUMNS grey levels
    clear: Array = field(repr=False)  # probability that a cell shows iris, and well enough to read


def unwrap(sampler: Sampler, found: Segmentation, eye: EyeGeometry, gaze: Gaze) -> Strip:
    neighbours = (grid := trace(eye, gaze)), np.concatenate([grid[..., 1:], grid[..., :1]], 2)
    x, y, visible = (np.array(neighbours).reshape(2, -1).T @ _COLUMN_WEIGHTS).reshape(3, TRACED_ROWS, -1)
    rings = cv2.merge([x, y])
    pixels = sampler.between(rings, _SAMPLE_ROWS)
    clear = found.layer(found.clear, sampler.image_shape).between(rings, _SAMPLE_ROWS)
    if found.lashes is not None:  # masking fine lashes would lose the iris between them too
        pixels += LASH_GAIN * found.layer(found.lashes).between(rings, _SAMPLE_ROWS)
    clear *= _ROW_WEIGHTS @ visible
    return Strip(*(cv2.resize(fine, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA) for fine in (pixels, clear)))
