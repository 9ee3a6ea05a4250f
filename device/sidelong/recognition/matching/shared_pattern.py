"""Takes out of a score what two images owe to dirt, scratches or anything else that is fixed in their camera.

Such a pattern makes two irises agree only where the alignment pairs cells that lie on the same pixels, and it makes
their surrounds agree too. docs/camera-patterns.md says how the figures here were chosen.
"""

from collections.abc import Sequence

import numpy as np

from sidelong.arrays import Array
from sidelong.kernels import ArrayOf, kernel
from sidelong.recognition.encoding.surround import MAX_SIDE, UNIT, Surround
from sidelong.recognition.encoding.template import Code, Template
from sidelong.recognition.matching.alignment import SECTORS, WORDS

# Distances are in radii of a surround's `place`.
FURTHEST = 0.4  # no alignment pairs the same pixels of irises that lie further apart
# A pattern agrees with itself when moved about so far: further if little of its agreement is in the finest detail.
FINE_SHARE, GRAIN = (0.2, 0.8), (0.14, 0.085)
MIN_SAMPLES = 40
# One face in one place also agrees with itself, but most in its busiest quarter, along the lids and lashes, where a
# camera's pattern shows least. The discount fades out as the correlation there, or its ratio to the whole, rises.
BUSY_CORRELATION, BUSY_RATIO = (0.6, 0.85), (0.9, 1.3)
# Only sharp marks, such as lettering, come near those ratios. Blurred agreement is taken for a face this much sooner.
BLURRED, BLURRED_ALLOWANCE = (0.4, 0.7), (0.2, 0.0)
# From the surrounds' agreement to the bits', as Fisher's z. Thin marks sway more bits than their share of samples.
AGREEMENT, DISCOUNT = (0.015, 0.08, 1.0), (0.0, 0.16, 1.05)
NOWHERE = (np.nan,) * 3

_surround_agreement = kernel(
    "surround_agreement", int, int, ArrayOf(np.float32), ArrayOf(np.float64, (5,)), returns=int
)
_paired_pixels = kernel(
    "paired_pixels", WORDS, WORDS, int, ArrayOf(np.float64, (2, 3)), ArrayOf(np.float64, (2, SECTORS))
)


def _common_samples(first: Surround, second: Surround) -> Array:
    """2 x rows x columns, in the irises' spreads."""
    step, grids = max(first.step, second.step), []
    for surround in (first, second):
        every, (x, y) = step // surround.step, surround.corner
        grids.append((-(-x // every), -(-y // every), surround.detail[-y % every :: every, -x % every :: every]))
    left, top = max(x for x, _, _ in grids), max(y for _, y, _ in grids)
    a, b = (detail[top - y :, left - x :] for x, y, detail in grids)
    rows, columns = min(a.shape[0], b.shape[0], MAX_SIDE), min(a.shape[1], b.shape[1], MAX_SIDE)
    return np.array([a[:rows, :columns], b[:rows, :columns]], np.float32) / UNIT


def surround_agreement(first: Surround, second: Surround) -> list[float] | None:
    """As `agreement_t` in shared_pattern.c. None if they have too few pixels in common."""
    grids, found = _common_samples(first, second), np.empty(5)
    return found.tolist() if _surround_agreement(*grids.shape[1:], grids, found) >= MIN_SAMPLES else None


def _share(covariance: float, correlation: float) -> float:
    """A pattern's share of the irises' variance.

    Clipping makes the covariance understate strong, sparse marks, which the correlation does not; but on smooth skin
    the correlation overstates a faint pattern.
    """
    return max(covariance, min(correlation, 1.7 * covariance))


def shared_pattern(first: Surround, second: Surround) -> tuple[float, float]:
    """How far the camera alone makes bits on the same pixels agree, as Fisher's z; and its pattern's grain."""
    if not (measured := surround_agreement(first, second)):
        return 0.0, GRAIN[0]
    covariance, correlation, fine_covariance, fine_correlation, busy = measured
    share, fine_share = _share(covariance, correlation), _share(fine_covariance, fine_correlation)
    fineness = fine_correlation / max(correlation, 0.02)
    ratio = busy / max(share, 0.2) + np.interp(fineness, BLURRED, BLURRED_ALLOWANCE)
    camera = min(np.interp(busy, BUSY_CORRELATION, (1, 0)), np.interp(ratio, BUSY_RATIO, (1, 0)))
    discount = camera * np.interp(max(share, fine_share), AGREEMENT, DISCOUNT)
    return float(discount), float(np.interp(fineness, FINE_SHARE, GRAIN))


def _on_same_pixels(first: Code, second: Code, places: Array, grain: float) -> float:
    """The share of the aligned bits that a pattern of this grain would reach in both codes."""
    if first.redundancy > second.redundancy:  # as the matcher orders them
        first, second, places = second, first, places[::-1].copy()
    _paired_pixels(first.words, second.words, len(first.bits), places, sectors := np.empty((2, SECTORS)))
    apart, bits = sectors
    return float(np.exp(-np.square(apart / (grain * places[:, 2].mean()))) @ bits / (bits.sum() + 1))


class SharedPatterns:
    """For a stack of templates. One without a surround, as 0.2.0 stored them, is never discounted."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self._templates = templates
        self._places = np.array([each.surround.place if each.surround else NOWHERE for each in templates])

    def discounted(self, score: Array, bits: Array, first: Array, second: Array, floor: float) -> Array:
        """The scores of these pairs, less what the camera explains. Up to `floor` a score is no evidence, and stays."""
        score, high = score.copy(), np.flatnonzero(score > floor)
        one, other = self._places[first[high]], self._places[second[high]]
        for pair in high[np.square(one - other).sum(1) < FURTHEST**2 * one[:, 2] * other[:, 2]]:
            explained = _explained(self._templates[first[pair]], self._templates[second[pair]], bits[pair])
            score[pair] = max(score[pair] - explained, floor)
        return score


def _explained(first: Template, second: Template, bits: float) -> float:
    assert first.surround and second.surround
    discount, grain = shared_pattern(first.surround, second.surround)
    if not discount:
        return 0.0
    places = np.array([first.surround.place, second.surround.place])
    return discount * max(
        _on_same_pixels(a, b, places, grain) * (bits / (a.redundancy * b.redundancy) ** 0.5) ** 0.5
        for a in first.codes
        for b in second.codes
    )
