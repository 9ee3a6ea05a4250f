"""Measures stripes round an eye, quickly enough for every frame."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.kernels import ArrayOf, kernel
from sidelong.recognition.patterns.spectrum import PEAK, RIDGE_CLIP, TILE_PEAK, fast_bins, rays, taper, tile_bins

SIDE, TILE = 128, 32
WINDOW_TAPER, TILE_TAPER = 0.15, 0.25  # shares of a side
MIN_PEAK_SHARE = 0.02
SURE_PEAK_SHARE, SURE_RIDGE, SURE_TILE_SHARE = 0.1, 4.0, 0.03  # more than lids give
EDGE_LEVELS = 12
MIN_DETAIL = 0.3, 0.15  # in grey levels, and of the picture's mean

_measure = kernel("measure_stripes", ArrayOf(np.float32, (SIDE, SIDE)), ArrayOf(np.int32), ArrayOf(np.float32, (3,)))


@dataclass(frozen=True)
class Stripes:
    peak_share: float  # of the detail's power, in narrow peaks: banding, interference, a mesh
    ridge: float  # the highest mean prominence along one direction: row or column noise, a chirp
    tile_share: float  # the same share in the median tile: stripes that curve

    @property
    def present(self) -> bool:
        return self.peak_share > MIN_PEAK_SHARE or self.ridge > 3.2 or self.tile_share > 0.09

    @property
    def strong(self) -> bool:
        """Enough to hide an eye from the networks."""
        return self.peak_share > 0.2 or self.tile_share > 0.2


@cache
def _tables() -> Array:
    """As `tables_t` in stripes.c."""
    turns, limits = np.arange(SIDE // 2) * (2 * np.pi / SIDE), (PEAK, RIDGE_CLIP, TILE_PEAK, *MIN_DETAIL)
    tapers = taper(SIDE, SIDE, WINDOW_TAPER), np.tile(taper(TILE, TILE, TILE_TAPER), (SIDE // TILE,) * 2)
    numbers = np.concatenate([*tapers, fast_bins(SIDE, SIDE), np.cos(turns), np.sin(turns), limits], None)
    indices = np.concatenate([rays(SIDE, SIDE)[1], *tile_bins(TILE)], None)
    return np.concatenate([numbers.astype(np.float32).view(np.int32), indices], dtype=np.int32)


def measure_stripes(pixels: Array) -> Stripes:
    # No smoothing first: stripes too fine for this size alias, and still make a peak.
    small, found = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_LINEAR), np.empty(3, np.float32)
    _measure(small.astype(np.float32), _tables(), found)
    return Stripes(*found.tolist())


def has_stripes(pixels: Array) -> bool:
    """The straight lids of a half-shut eye make faint peaks too, so faint ones must also show away from all edges."""
    found = measure_stripes(pixels)
    sure = found.peak_share > SURE_PEAK_SHARE or found.ridge > SURE_RIDGE or found.tile_share > SURE_TILE_SHARE
    if sure or not found.present:
        return found.present
    small = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_LINEAR).astype(np.float32)
    detail = small - cv2.blur(small, (7, 7))
    edges = cv2.dilate((cv2.blur(np.abs(detail), (3, 3)) > EDGE_LEVELS).view(np.uint8), np.ones((7, 7), np.uint8))
    away = measure_stripes(detail * (1 - edges))
    return away.present or away.peak_share > MIN_PEAK_SHARE / 2
