"""Random fields and smooth steps that the simulator paints with."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array

TILE = 256


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def ramp(value: Array, width: float) -> Array:
    """A smooth step from 0 to 1, centred on value 0 and `width` long."""
    t = np.clip(value / width + 0.5, 0, 1)
    return t * t * (3 - 2 * t)


def bump(value: Array, width: float) -> Array:
    # The cap keeps the result clear of denormal floats, which are very slow.
    return np.exp(-np.minimum(np.square(value / width), 20))


def field(rng: Generator, shape: tuple[int, ...], cells_down: int, cells_across: int) -> Array:
    """Smooth noise of about unit variance that wraps from the right edge to the left."""
    coarse = rng.standard_normal((cells_down + 1, cells_across), dtype=np.float32)
    margin = round(2 * shape[1] / cells_across)
    wrapped = np.concatenate([coarse[:, -2:], coarse, coarse[:, :2]], axis=1)
    fine = cv2.resize(wrapped, (shape[1] + 2 * margin, shape[0]), interpolation=cv2.INTER_CUBIC)
    return fine[:, margin:-margin]


@cache
def _tile() -> Array:
    frequency = np.hypot(np.fft.fftfreq(TILE)[:, None], np.fft.rfftfreq(TILE))
    white = np.random.default_rng(0).standard_normal((TILE, TILE))
    smooth = np.fft.irfft2(np.fft.rfft2(white) * np.exp(-np.square(frequency * 7)))
    return (smooth / smooth.std()).astype(np.float32)


def mottle(rng: Generator, u: Array, v: Array, grain_u: float, grain_v: float) -> Array:
    """Unit-variance noise fixed to the surface coordinates (u, v), with blobs about a grain wide."""
    x = np.clip(u * float(4 / grain_u), -2e4, 2e4) + rng.uniform(0, TILE)
    y = np.clip(v * float(4 / grain_v), -2e4, 2e4) + rng.uniform(0, TILE)
    x, y = ((c - TILE * np.floor(c / TILE)).astype(np.float32) for c in (x, y))
    return cv2.remap(_tile(), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
