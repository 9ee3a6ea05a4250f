"""The 1-D Gabor phase code, and its Hamming distance over rotations (the segmentation paper, section 7)."""

from collections.abc import Sequence

import numpy as np

from sidelong.arrays import Array
from sidelong.baselines.features import Features
from sidelong.baselines.rubber_sheet import COLUMNS
from sidelong.recognition.native import count_at_shifts

BANDS = 16  # of rows; with two bits each, a column fills one 32-bit word
WAVELENGTH, BANDWIDTH = 24.0, 0.35  # columns; the filter's spread as a share of its frequency
MAX_SHIFT = 16  # columns each way: 11 degrees
MIN_BITS = 512  # in common; among fewer, some shift agrees by chance
_FREQUENCIES = np.fft.fftfreq(COLUMNS)
_GABOR = np.exp(-0.5 * np.square((WAVELENGTH * _FREQUENCIES - 1) / BANDWIDTH)) * (_FREQUENCIES > 0)


def _words(real: Array, imaginary: Array) -> Array:
    return np.ascontiguousarray(np.packbits(np.vstack([real, imaginary]).T, axis=1)).view(np.uint32)[:, 0]


def iris_code(sheet: Array, shown: Array) -> Array:
    """2 x COLUMNS words: the quadrant of each cell's phase, and whether it counts."""
    share = shown.reshape(BANDS, -1, COLUMNS).mean(1)
    sums = (sheet * shown).reshape(BANDS, -1, COLUMNS).mean(1)
    # Hidden cells take their band's mean, so that a lid's edge does not ring through the filter.
    level = sums.sum(1, keepdims=True) / np.maximum(share.sum(1, keepdims=True), 1e-9)
    response = np.fft.ifft(np.fft.fft(sums - level * share) * _GABOR)
    return np.stack([_words(response.real > 0, response.imag > 0), _words(share == 1, share == 1)])


class HammingMatcher:
    encoder = "1-D Gabor"

    def stack(self, templates: Sequence[Features]) -> Array:
        """Each column becomes a 64-bit word whose upper half is hidden."""
        words = np.pad([t.values for t in templates], ((0, 0), (0, 0), (MAX_SHIFT, MAX_SHIFT)), mode="wrap")
        return words.astype(np.uint64) ^ np.array([[0], [2**64 - 1]], np.uint64)

    def measure(self, stack: Array, first: Array, second: Array) -> tuple[Array]:
        """The least share of differing bits at any shift; 1 for a pair with too few bits in common."""
        agreement, compared = count_at_shifts(stack, first, second, MAX_SHIFT).astype(float).swapaxes(0, 1)
        shares = (compared - agreement) / (2 * np.maximum(compared, 1))
        return (np.where(compared >= MIN_BITS, shares, 1).min(1),)
