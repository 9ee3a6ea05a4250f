"""Finds and removes a wave so long that only a few cross the eye, such as a lamp's flicker under a rolling shutter.

In a spectrum it looks like lids and shading. It is found from slopes, as the smooth parts of an eye are nearly level.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.patterns.loops import slopes_and_bends
from sidelong.recognition.segmentation.ellipse import Ellipse

SIDE = 48
DARK = 4  # grey levels added before taking logarithms
CYCLES = np.arange(0, 12.01, 0.5)  # across the picture
MIN_CYCLES = 2.5
MIN_ROUGHNESS, STEEP = 0.01, 0.2  # in the logarithm of brightness, between samples
SATURATED = 250
_ACROSS, _DOWN = CYCLES, np.concatenate([-CYCLES[:0:-1], CYCLES])
_PHASES = np.arange(SIDE) * (-2j * np.pi / SIDE)
_WAVES_ACROSS = np.exp(np.outer(_PHASES, _ACROSS)).astype(np.complex64)
_WAVES_DOWN = np.exp(np.outer(_DOWN, _PHASES)).astype(np.complex64)
_LENGTH = np.hypot(_DOWN[:, None], _ACROSS)
_HEADINGS = (np.array(np.meshgrid(_ACROSS, _DOWN)) * (_LENGTH >= MIN_CYCLES) / (_LENGTH + 1e-9)).astype(np.float32)


@dataclass(frozen=True)
class SlowWave:
    share: float  # of the slopes' power that it explains
    cycles: tuple[float, float]  # across the picture and down it

    @property
    def present(self) -> bool:
        return self.share > 0.22


def slopes_of(pixels: Array) -> tuple[Array, Array]:
    """Returns the slopes of the log brightness across and down, and a weight that is high where it is smooth."""
    small = cv2.resize(cv2.resize(pixels, (2 * SIDE, 2 * SIDE)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    measured = slopes_and_bends(cv2.log(small + np.float32(DARK)))
    slopes, roughness = (
        measured[:2],
        cv2.blur(measured[2], (3, 3)),
    )  # a straight wave bends one way only, so it scores 0
    steepness = np.add(*np.square(slopes)) / STEEP**2
    return slopes, (small < SATURATED) / ((roughness + MIN_ROUGHNESS**2) * (1 + np.square(steepness)))


def find_slow_wave(pixels: Array) -> SlowWave:
    slopes, weight = slopes_of(pixels)
    total = cv2.sumElems(weight)[0] + 1e-9
    slopes -= (slopes.reshape(2, -1) @ weight.ravel() / total)[:, None, None]
    weighted = slopes * weight
    across = (weighted @ _WAVES_ACROSS.view(np.float32)).view(np.complex64)  # as real numbers, at a quarter of the cost
    along = np.abs(np.add(*(_WAVES_DOWN @ across * _HEADINGS)))
    row, column = divmod(int(along.argmax()), len(_ACROSS))
    share = 2 * float(along[row, column]) ** 2 / (total * float(np.vdot(weighted, slopes)) + 1e-9)
    return SlowWave(share, (float(_ACROSS[column]), float(_DOWN[row])))


def without_slow_wave(pixels: Array, wave: SlowWave, iris: Ellipse) -> Array:
    """Removes the wave. Its height is fitted mostly on the iris, so that a false alarm adds nothing there."""
    rows, columns = pixels.shape
    slopes, weight = slopes_of(cv2.GaussianBlur(pixels, (0, 0), 0.4 * columns / SIDE, sigmaY=0.4 * rows / SIDE))
    y, x = (np.indices((SIDE, SIDE)) + 0.5) / SIDE
    nearness = np.exp(-np.square(iris.level(np.dstack([x * columns, y * rows]))))
    root = np.sqrt(weight * (nearness + 0.05)).ravel()
    wanted, level = slopes.reshape(2, -1) * root, np.eye(2)[..., None] * root

    def fitted(across: float, down: float) -> tuple[float, float, float, complex]:
        turns = np.exp(2j * np.pi * (across * x + down * y)).ravel()
        steps = 2 * np.pi * np.array([[across], [down]]) / SIDE
        slope = 1j * np.sin(steps) * np.exp(-0.125 * (steps**2).sum()) * turns * root  # less what the blurs take
        terms = np.array([slope.real, -slope.imag, *level]).reshape(4, -1)
        fit = np.linalg.solve(terms @ terms.T + 1e-6 * np.eye(4), explained := terms @ wanted.ravel())
        return float(fit @ explained), across, down, complex(*fit[:2])

    near = [(wave.cycles[0] + a, wave.cycles[1] + b) for a in (-0.2, 0, 0.2) for b in (-0.2, 0, 0.2)]
    _, across, down, height = max((fitted(*cycles) for cycles in near), key=lambda fit: fit[0])
    turns = (np.exp(2j * np.pi * cycles * (np.arange(n) + 0.5) / n) for cycles, n in ((down, rows), (across, columns)))
    gains = np.exp(-(height * np.outer(*turns)).real, dtype=np.float32)
    return np.where(pixels < 254.5, (pixels + DARK) * gains - DARK, pixels)
