"""Discounts from a score the agreement that is due to dirt, scratches or anything else fixed in the camera.

Such a pattern makes two irises agree only where the alignment pairs cells that lie on the same pixels, and it makes
their surrounds agree too. docs/camera-patterns.md says how the figures here were chosen.
"""

from collections.abc import Sequence

import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.encoding.surround import UNIT, Surround
from sidelong.recognition.encoding.template import Code, Template
from sidelong.recognition.matching.alignment import laid_out, shifted_columns
from sidelong.recognition.native import align
from sidelong.recognition.native.constants import CODE_COLUMNS, SECTORS
from sidelong.recognition.native.filters import box_blur, quantile

# Distances are in radii of a surround's `place`.
MAX_OFFSET = 0.4  # no alignment pairs the same pixels of irises that lie further apart
# How far a pattern can move and still agree with itself: further if little of its agreement is in the finest detail.
FINE_SHARE, PATTERN_SCALE = (0.2, 0.8), (0.14, 0.085)
MIN_SAMPLES = 40
# One face in one place also agrees with itself, but most in its busiest quarter, along the lids and lashes, where a
# camera's pattern shows least. The discount fades out as the correlation there, or its ratio to the whole, rises.
BUSY_CORRELATION, BUSY_RATIO = (0.6, 0.85), (0.9, 1.3)
# Only sharp marks, such as lettering, come near those ratios. Blurred agreement is taken for a face this much sooner.
BLURRED, BLURRED_ALLOWANCE = (0.4, 0.7), (0.2, 0.0)
# From the surrounds' agreement to the bits', as Fisher's z. Thin marks sway more bits than their share of samples.
AGREEMENT, DISCOUNT = (0.015, 0.08, 1.0), (0.0, 0.16, 1.05)
NO_PLACE = (np.nan,) * 3
CLIP = 1.5  # in the iris's spreads. A bit is a sign, so a lash should count for no more than a crypt
FINE_GAIN = 1.5  # subtracting the neighbours' mean leaves about two thirds of that spread
ROW_HEIGHT = 0.045  # of a code's row
_BITS_IN_BYTE = np.array([byte.bit_count() for byte in range(256)])


def common_samples(first: Surround, second: Surround) -> Array:
    """Both surrounds on the same pixels, as 2 x rows x columns, in the irises' spreads. 0 unless both have a sample."""
    step, grids = max(first.step, second.step), []
    for surround in (first, second):
        every, (x, y) = step // surround.step, surround.corner
        grids.append((-(-x // every), -(-y // every), surround.detail[-y % every :: every, -x % every :: every]))
    left, top = max(x for x, _, _ in grids), max(y for _, y, _ in grids)
    a, b = (detail[top - y :, left - x :] for x, y, detail in grids)
    rows, columns = min(a.shape[0], b.shape[0]), min(a.shape[1], b.shape[1])
    a, b = a[:rows, :columns], b[:rows, :columns]
    common = np.zeros((2, rows + 4, columns + 4), np.float32)  # with a margin, so that blurs mirror in no samples
    common[:, 2:-2, 2:-2] = a * (b != 0), b * (a != 0)
    return common * (1 / UNIT)


def moments(samples: Array, count: int) -> tuple[float, float]:
    """The covariance and correlation of two grids of `count` common samples, after clipping."""
    a, b = samples.clip(-CLIP, CLIP).reshape(2, -1)
    products = float(a @ b)
    return products / count, products / ((float(a @ a) * float(b @ b)) ** 0.5 + 1e-9)


def finest_detail(samples: Array, present: Array) -> Array:
    shares = box_blur(present, 3) + 1e-9
    return FINE_GAIN * np.array([present * (grid - box_blur(grid, 3) / shares) for grid in samples])


def busy_correlation(samples: Array, present: Array) -> float:
    """The correlation, unclipped, in the quarter of the samples that have the most detail round them."""
    a, b = samples
    nearby = box_blur(energy := a * a + b * b, 5) / (box_blur(present, 5) + 1e-9)
    busy = (nearby >= quantile(nearby, 0.75, present)).astype(np.float32)
    return 2 * float(np.vdot(a * b, busy)) / float(np.vdot(energy, busy))


def _share(covariance: float, correlation: float) -> float:
    """Estimates a pattern's share of the irises' variance.

    Clipping makes the covariance understate strong, sparse marks, which the correlation does not; but on smooth skin
    the correlation overstates a faint pattern.
    """
    return max(covariance, min(correlation, 1.7 * covariance))


def shared_pattern(first: Surround, second: Surround) -> tuple[float, float]:
    """Returns how far the camera alone makes bits on the same pixels agree, as Fisher's z, and its pattern's scale."""
    samples = common_samples(first, second)
    count = int(np.count_nonzero(present := samples[0] != 0))
    if count < MIN_SAMPLES or (busy := busy_correlation(samples, present)) >= BUSY_CORRELATION[1]:
        return 0.0, PATTERN_SCALE[0]
    covariance, correlation = moments(samples, count)
    fine_covariance, fine_correlation = moments(finest_detail(samples, present), count)
    share, fine_share = _share(covariance, correlation), _share(fine_covariance, fine_correlation)
    fineness = fine_correlation / max(correlation, 0.02)
    ratio = busy / max(share, 0.2) + np.interp(fineness, BLURRED, BLURRED_ALLOWANCE)
    camera = min(np.interp(busy, BUSY_CORRELATION, (1, 0)), np.interp(ratio, BUSY_RATIO, (1, 0)))
    discount = camera * np.interp(max(share, fine_share), AGREEMENT, DISCOUNT)
    return float(discount), float(np.interp(fineness, FINE_SHARE, PATTERN_SCALE))


def _on_same_pixels(first: Code, second: Code, places: Array, scale: float) -> float:
    """The share of the aligned bits that a pattern of this scale would reach in both codes."""
    if first.redundancy > second.redundancy:  # as the matcher orders them
        first, second, places = second, first, places[::-1].copy()
    rows, columns = align(laid_out([first, second]), np.array([0]), np.array([1])).shifts[0]
    # Where each sector, and the one paired with it, lie in their images, as x + iy.
    (x, y, radius), (other_x, other_y, other_radius) = places.tolist()
    headings = -1j * np.exp(2j * np.pi * (np.arange(SECTORS) + 0.5) / SECTORS)
    paired = other_radius * (1 + ROW_HEIGHT * rows) * np.exp(2j * np.pi / CODE_COLUMNS * columns)
    apart = np.abs(complex(x - other_x, y - other_y) + (radius - paired) * headings)
    common = (first.mask & shifted_columns(second.mask, columns)).reshape(-1, SECTORS, CODE_COLUMNS // SECTORS)
    bits = _BITS_IN_BYTE.take(common.view(np.uint8)).sum((0, 2))
    return float(np.exp(-np.square(apart / (scale * places[:, 2].mean()))) @ bits / (bits.sum() + 1))


class SharedPatterns:
    """Discounts the scores of a stack of templates, except those stored without a surround."""

    def __init__(self, templates: Sequence[Template]) -> None:
        self._templates = templates
        self._places = np.array([each.surround.place if each.surround else NO_PLACE for each in templates])

    def discounted(self, score: Array, bits: Array, first: Array, second: Array, floor: float) -> Array:
        """The scores of these pairs, less what the camera explains. Up to `floor` a score is no evidence, and stays."""
        score, high = score.copy(), np.flatnonzero(score > floor)
        one, other = self._places[first[high]], self._places[second[high]]
        for pair in high[np.square(one - other).sum(1) < MAX_OFFSET**2 * one[:, 2] * other[:, 2]]:
            explained = _score_from_camera(self._templates[first[pair]], self._templates[second[pair]], bits[pair])
            score[pair] = max(score[pair] - explained, floor)
        return score


def _score_from_camera(first: Template, second: Template, bits: float) -> float:
    assert first.surround and second.surround
    discount, scale = shared_pattern(first.surround, second.surround)
    if not discount:
        return 0.0
    places = np.array([first.surround.place, second.surround.place])
    return discount * max(
        _on_same_pixels(a, b, places, scale) * (bits / (a.redundancy * b.redundancy) ** 0.5) ** 0.5
        for a in first.codes
        for b in second.codes
    )
