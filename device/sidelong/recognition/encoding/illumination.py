"""Takes the lighting out of a strip, leaving the pattern that the encoders read."""

from dataclasses import dataclass, field

import numpy as np

from sidelong.arrays import Array
from sidelong.kernels import ArrayOf, kernel
from sidelong.recognition.geometry.unwrap import COLUMNS, ROWS, Strip

CLEAR_PROBABILITY = 0.65

_STRIP, _ROWS = ArrayOf(np.float32, (ROWS, COLUMNS)), ArrayOf(np.float32, (COLUMNS,))
_blur_around = kernel("blur_around", _ROWS, int, float, float, _ROWS)
_normalise_contrast = kernel("normalise_contrast", _STRIP, int, _STRIP, _STRIP, returns=float)


@dataclass(frozen=True)
class NormalisedContrast:
    values: Array = field(repr=False)  # local contrast in robust standard deviations; 0 where not usable
    usable: Array = field(repr=False)  # 1 or 0
    contrast: float  # that standard deviation, as a share of the brightness


def blurred_around(values: Array, across: float, down: float) -> Array:
    """Gaussian blur that wraps from the strip's last column to its first."""
    if values.ndim != 2 or len(values) > ROWS:
        raise ValueError(f"A strip has at most {ROWS} rows, not shape {values.shape}")
    blurred = np.empty(values.shape, np.float32)
    _blur_around(np.ascontiguousarray(values, np.float32), len(values), across, down, blurred)
    return blurred


def normalised_contrast(strip: Strip, without_shadows: bool = True) -> NormalisedContrast:
    """Outliers, and patches with no pattern, are masked.

    The lids' shadows lie alike on everyone's iris, so impostors agree on them unless they are taken out.
    """
    usable, values = (strip.clear > CLEAR_PROBABILITY).astype(np.float32), np.empty_like(strip.pixels)
    contrast = _normalise_contrast(strip.pixels, without_shadows, usable, values)
    return NormalisedContrast(values, usable, contrast)
