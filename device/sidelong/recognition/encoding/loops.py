"""The loops of encoding that would take NumPy many passes. Cython compiles this module.

A function without bounds checks compares its arrays' shapes first, so that its loops can be vectorised.
"""

import cython
import numpy as np
from cython.cimports.sidelong.recognition.native.types import BitPlanes, Index, IntPlane, Mask, Matrix, Plane, Planes

from sidelong.arrays import Array
from sidelong.recognition.native.constants import CELL_BITS, CODE_COLUMNS, CODE_ROWS
from sidelong.recognition.native.filters import symmetric_filter


@cython.boundscheck(False)
def subtract_fitted(detail: Plane, shape: Plane, mask: Plane, taps: Array, ridge: cython.float) -> None:
    """Subtracts the multiple of `shape` that fits `detail` best in each column, pooling the columns by `taps`."""
    if not detail.base.shape == shape.base.shape == mask.base.shape:
        raise ValueError("The planes differ in shape")
    sums: Plane = np.zeros((2, detail.shape[1]), np.float32)
    with cython.nogil:
        for r in range(detail.shape[0]):
            for c in range(detail.shape[1]):
                sums[0, c] += mask[r, c] * shape[r, c] * detail[r, c]
                sums[1, c] += mask[r, c] * shape[r, c] * shape[r, c]
    sums = symmetric_filter(sums.base, taps, wrap=True)
    with cython.nogil:
        for c in range(detail.shape[1]):
            sums[0, c] /= sums[1, c] + ridge
        for r in range(detail.shape[0]):
            for c in range(detail.shape[1]):
                detail[r, c] -= sums[0, c] * shape[r, c]


@cython.boundscheck(False)
def packed_signs(features: Planes, covered: Mask, floors: list[float]) -> Array:
    """Returns a code's bits and mask. A bit counts if its cell is covered and its feature's size exceeds its floor."""
    if not features.base.shape[1:] == covered.base.shape == (CODE_ROWS, CODE_COLUMNS) or len(features) % CELL_BITS:
        raise ValueError(f"Features of shape {features.base.shape} do not make a code")
    # A word is built as two halves, since 32-bit lanes vectorise beside floats.
    halves: BitPlanes = np.zeros((2, 2 * len(features) // CELL_BITS, CODE_COLUMNS), np.uint32)
    cell_bits: Index = CELL_BITS
    limits: cython.float[:] = np.array(floors, np.float32).reshape(len(features))
    with cython.nogil:
        for f in range(features.shape[0]):
            for r in range(features.shape[1]):
                place, floor = r * cell_bits + f % cell_bits, limits[f]
                half, bit = 2 * (f // cell_bits) + place // 32, cython.cast(cython.uint, 1) << place % 32
                for c in range(features.shape[2]):
                    value = features[f, r, c]
                    halves[0, half, c] |= bit * ((covered[r, c] != 0) & (value > floor))
                    halves[1, half, c] |= bit * ((covered[r, c] != 0) & (abs(value) > floor))
    return halves.base.reshape(2, -1, 2, CODE_COLUMNS).swapaxes(2, 3).copy().view("<u8")[..., 0]


def box_means(sums: IntPlane, shape: tuple[int, int], step: cython.int, margin: cython.int, half: cython.int) -> Array:
    """From an integral image, the mean within `half` pixels of each sample. The first lies `margin` pixels in."""
    means: Plane = np.empty(shape, np.float32)
    side, scale = 2 * half + 1, 1.0 / (2 * half + 1) ** 2
    with cython.nogil:
        for r in range(means.shape[0]):
            for c in range(means.shape[1]):
                y, x = margin - half + r * step, margin - half + c * step
                means[r, c] = (sums[y + side, x + side] - sums[y + side, x] - sums[y, x + side] + sums[y, x]) * scale
    return means.base


def squared_levels(shape: tuple[int, int], step: float, x: float, y: float, form: Matrix) -> Array:
    """Evaluates a quadratic form about (x, y) at each sample."""
    levels: Plane = np.empty(shape, np.float32)
    a, b, d = form[0, 0], 2 * form[0, 1], form[1, 1]
    with cython.nogil:
        for r in range(levels.shape[0]):
            for c in range(levels.shape[1]):
                across, down = c * step - x, r * step - y
                levels[r, c] = (a * across + b * down) * across + d * down * down
    return levels.base
