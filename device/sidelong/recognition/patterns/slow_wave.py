"""Finds and removes a wave so long that only a few cross the eye, such as a lamp's flicker under a rolling shutter.

The spectrum cannot tell it from lids and shading. Slopes can: where an eye is smooth it is nearly level; a wave is not.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.kernels import ArrayOf, kernel
from sidelong.recognition.segmentation.ellipse import Ellipse

SIDE = 48
DARK = 4  # grey levels added before taking logarithms
CYCLES = np.arange(0, 12.01, 0.5)  # across the picture
MIN_CYCLES = 2.5
_ACROSS, _DOWN = CYCLES, np.concatenate([-CYCLES[:0:-1], CYCLES])
_WAVES_ACROSS, _WAVES_DOWN = (
    np.exp(np.outer(cycles, np.arange(SIDE)) * (-2j * np.pi / SIDE)).astype(np.complex64) for cycles in (_ACROSS, _DOWN)
)
_LENGTH = np.hypot(_DOWN[:, None], _ACROSS)
_HEADINGS = (np.array(np.meshgrid(_ACROSS, _DOWN)) * (_LENGTH >= MIN_CYCLES) / (_LENGTH + 1e-9)).astype(np.float32)

_SQUARE = ArrayOf(np.float32, (SIDE, SIDE))
_weighted_slopes = kernel("weighted_slopes", _SQUARE, float, _SQUARE, _SQUARE)


@dataclass(frozen=True)
class SlowWave:
    share: float  # of the slopes' power that it explains
    cycles: tuple[float, float]  # across the picture and down it

    @property
    def present(self) -> bool:
        return self.share > 0.22


def slopes_of(pixels: Array) -> tuple[Array, Array]:
    """Across and down, and how far to trust each place."""
    small = cv2.resize(cv2.resize(pixels, (2 * SIDE, 2 * SIDE)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    slopes, weight = np.empty((2, SIDE, SIDE), np.float32), np.empty((SIDE, SIDE), np.float32)
    _weighted_slopes(small.astype(np.float32), DARK, slopes, weight)
    return slopes, weight


def find_slow_wave(pixels: Array) -> SlowWave:
    slopes, weight = slopes_of(pixels)
    total = float(weight.sum()) + 1e-9
    slopes -= (slopes * weight).sum((1, 2), keepdims=True) / total
    weighted = slopes * weight
    along = np.abs((_WAVES_DOWN @ (weighted @ _WAVES_ACROSS.T) * _HEADINGS).sum(0))
    row, column = np.unravel_index(along.argmax(), along.shape)
    share = 2 * float(along[row, column]) ** 2 / (total * float(np.vdot(weighted, slopes)) + 1e-9)
    return SlowWave(share, (float(_ACROSS[column]), float(_DOWN[row])))


def without_slow_wave(pixels: Array, wave: SlowWave, iris: Ellipse) -> Array:
    """Its height is fitted mostly on the iris, given in these pixels, so a false alarm adds nothing there."""
    rows, columns = pixels.shape
    slopes, weight = slopes_of(cv2.GaussianBlur(pixels, (0, 0), 0.4 * columns / SIDE, sigmaY=0.4 * rows / SIDE))
    y, x = (np.indices((SIDE, SIDE)) + 0.5) / SIDE
    nearness = np.exp(-np.square(iris.level(np.dstack([x * columns, y * rows]))))
    root = np.sqrt(weight * (nearness + 0.05)).ravel()
    wanted, level = slopes.reshape(2, -1) * root, np.eye(2)[..., None] * root

    def fitted(across: float, down: float) -> tuple[float, float, float, complex]:
        turns, steps = (
            np.exp(2j * np.pi * (across * x + down * y)).ravel(),
            2 * np.pi * np.array([[across], [down]]) / SIDE,
        )
        slope = 1j * np.sin(steps) * np.exp(-0.125 * (steps**2).sum()) * turns * root  # less what the blurs take
        terms = np.array([slope.real, -slope.imag, *level]).reshape(4, -1)
        fit = np.linalg.solve(terms @ terms.T + 1e-6 * np.eye(4), explained := terms @ wanted.ravel())
        return float(fit @ explained), across, down, complex(*fit[:2])

    near = [(wave.cycles[0] + a, wave.cycles[1] + b) for a in (-0.2, 0, 0.2) for b in (-0.2, 0, 0.2)]
    _, across, down, height = max((fitted(*cycles) for cycles in near), key=lambda fit: fit[0])
    turns = (np.exp(2j * np.pi * cycles * (np.arange(n) + 0.5) / n) for cycles, n in ((down, rows), (across, columns)))
    gains = np.exp(-(height * np.outer(*turns)).real, dtype=np.float32)
    return np.where(pixels < 254.5, (pixels + DARK) * gains - DARK, pixels)
