"""Blurs, interpolation and quantiles for small images. Cython compiles this module once for each instruction set.

Its inner loops have no bounds checks, so that they can be vectorised. Each stays within a length that was allocated,
checked or clamped just before it.
"""

from functools import lru_cache

import cython
import numpy as np
from cython import address
from cython.cimports.libc.limits import INT_MAX, INT_MIN
from cython.cimports.libc.string import memcpy
from cython.cimports.sidelong.recognition.native.types import Float32, Index, Line, Plane, Vector

from sidelong.arrays import Array

IDENTITY = np.ones(1, np.float32)


@lru_cache(maxsize=32)
def gaussian_taps(sigma: float, radius: int = 0) -> Array:
    """A Gaussian's taps from its centre outwards. By default they reach four sigmas, as OpenCV's do."""
    taps = np.exp(-0.5 * np.square(np.arange((radius or round(8 * sigma + 1) // 2) + 1) / sigma))
    return (taps / (2 * taps.sum() - 1)).astype(np.float32)


def box_blur(values: Array, side: int) -> Array:
    taps = np.array([1.0 / side] * (side // 2 + 1), np.float32)
    return symmetric_filter(values, taps, taps)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _filter_line(
    centre: cython.p_float, stride: Index, taps: cython.p_float, radius: Index, out: cython.p_float, width: Index
) -> cython.void:
    """Reads `radius` strides to each side. It works on 64 columns at a time, whose sums stay in registers."""
    sums = cython.declare(cython.float[64])
    for start in range(0, width, 64):
        for i in range(64):
            sums[i] = taps[0] * centre[start + i]
        for k in range(1, radius + 1):
            before, after = centre + start - k * stride, centre + start + k * stride
            for i in range(64):
                sums[i] += taps[k] * (before[i] + after[i])
        for i in range(64):
            out[start + i] = sums[i]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _border_index(index: Index, count: Index, wrap: cython.bint) -> Index:
    """Wraps an index into range, or mirrors it without repeating the edge."""
    while count > 1 and not 0 <= index < count:
        index = (index + count if wrap else -index) if index < 0 else (index - count if wrap else 2 * count - 2 - index)
    return index if count > 1 else 0


def symmetric_filter(image: Array, across: Line, down: Line = IDENTITY, wrap: cython.bint = False) -> Array:
    """Applies a separable filter, whose taps run from the centre outwards. Edges are mirrored, or columns `wrap`."""
    values: Plane = np.ascontiguousarray(image, np.float32)
    rows, columns, left, top = values.shape[0], values.shape[1], across.shape[0] - 1, down.shape[0] - 1
    across_taps, down_taps, width = address(across[0]), address(down[0]), (columns + 63) // 64 * 64
    stride = (width + 2 * left + 15) // 16 * 16
    block: Line = np.zeros((rows + 2 * top) * stride + 16, np.float32)
    result: Plane = np.empty((rows, width), np.float32)
    with cython.nogil:
        # The image, with its borders. Its rows start on cache lines, where they load faster.
        padded = address(block[-cython.cast(cython.size_t, address(block[0])) % 64 // 4]) + top * stride
        for r in range(rows):
            memcpy(padded + r * stride + left, address(values[r, 0]), columns * cython.sizeof(Float32))
        for k in range(2 * left):
            c = k if k < left else columns + k
            source = left + _border_index(c - left, columns, wrap)
            for r in range(rows):
                padded[r * stride + c] = padded[r * stride + source]
        for r in range(rows):  # in place: each result lands on columns that no later one reads
            _filter_line(padded + r * stride + left, 1, across_taps, left, padded + r * stride, width)
        for k in range(2 * top if rows else 0):
            r = k - top if k < top else rows + k - top
            memcpy(padded + r * stride, padded + _border_index(r, rows, False) * stride, width * cython.sizeof(Float32))
        for r in range(rows):
            _filter_line(padded + r * stride, stride, down_taps, top, address(result[r, 0]), width)
    return result.base if width == columns else result.base[:, :columns].copy()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _clamped(value: Float32, low: Float32, high: Float32) -> Float32:
    value = value if value > low else low  # this order turns NaN into `low`
    return value if value < high else high


@cython.cclass
class Layer:
    """Values that lie over an image, and are interpolated at its points. Past their edge, the edge is repeated.

    `from_image` (2 x 3) scales and shifts image points onto the values. A map is instead 0 past its edge, and also
    outside an image of `image_shape`.
    """

    values: Plane
    is_map: cython.bint
    scale: Float32
    shift = cython.declare(cython.float[2])
    low: Float32
    high = cython.declare(cython.float[2])

    def __init__(
        self, values: Array, from_image: Array, is_map: bool = False, image_shape: tuple[int, ...] = ()
    ) -> None:
        if max(values.shape) >= 2**15:  # so that a float holds any row or column exactly, and an int any index
            raise ValueError(f"A layer of shape {values.shape} is too large")
        grid = values if min(values.shape) > 1 else np.pad(values, (0, 1), "edge")
        self.values = np.ascontiguousarray(grid, np.float32)
        (self.scale, _, self.shift[0]), (_, _, self.shift[1]) = from_image.tolist()
        self.is_map, self.low = is_map, 0 if image_shape else -np.inf
        self.high[1], self.high[0] = [size - 1 for size in image_shape or (np.inf, np.inf)]

    def __call__(self, points: Array) -> Array:
        """Interpolates at points of shape (..., 2)."""
        return self.between(points.reshape(1, -1, 2), np.zeros(1)).reshape(points.shape[: points.ndim - 1])

    def between(self, outlines: Array, positions: Vector) -> Array:
        """Samples along one curve for each position: 0 is the first outline, and 0.5 is halfway to the second.

        `outlines` has shape (outlines, points, 2), and the result (positions, points).
        """
        nodes: Plane = np.ascontiguousarray(outlines, np.float32).reshape(len(outlines), -1)
        samples: Plane = np.empty((positions.shape[0], nodes.shape[1] // 2), np.float32)
        with cython.nogil:
            for r in range(samples.shape[0]):
                first = cython.cast(Index, _clamped(positions[r], 0, max(nodes.shape[0] - 2, 0)))
                second = min(first + 1, nodes.shape[0] - 1)
                for start in range(0, samples.shape[1], 128):
                    inner, outer = address(nodes[first, 2 * start]), address(nodes[second, 2 * start])
                    count = min(samples.shape[1] - start, 128)
                    self._interpolate(inner, outer, positions[r] - first, count, address(samples[r, start]))
        return samples.base

    @cython.cfunc
    @cython.nogil
    def _interpolate(
        self, inner: cython.p_float, outer: cython.p_float, share: Float32, count: Index, out: cython.p_float
    ) -> cython.int:
        """Takes up to 128 samples in separate passes, so that only the fetching goes one sample at a time."""
        values, rows, columns = address(self.values[0, 0]), self.values.shape[0], self.values.shape[1]
        corner = cython.declare(cython.int[128])
        x = cython.declare(cython.float[128])
        y = cython.declare(cython.float[128])
        across = cython.declare(cython.float[128])
        down = cython.declare(cython.float[128])
        upper = cython.declare(cython.float[256])
        lower = cython.declare(cython.float[256])
        # Just short of the last column and row, so that each sample has a next one to interpolate with.
        last_u: Float32 = (columns - 1) * (1 - 2e-7)
        last_v: Float32 = (rows - 1) * (1 - 2e-7)
        for i in range(count):
            x[i] = inner[2 * i] + share * (outer[2 * i] - inner[2 * i])
            y[i] = inner[2 * i + 1] + share * (outer[2 * i + 1] - inner[2 * i + 1])
            across[i] = _clamped(self.scale * x[i] + self.shift[0], 0, last_u)
            down[i] = _clamped(self.scale * y[i] + self.shift[1], 0, last_v)
        for i in range(count):
            column, row = cython.cast(cython.int, across[i]), cython.cast(cython.int, down[i])
            corner[i], across[i], down[i] = row * columns + column, across[i] - column, down[i] - row
        for i in range(count):
            memcpy(upper + 2 * i, values + corner[i], 2 * cython.sizeof(Float32))
            memcpy(lower + 2 * i, values + corner[i] + columns, 2 * cython.sizeof(Float32))
        for i in range(count):
            above = upper[2 * i] + across[i] * (upper[2 * i + 1] - upper[2 * i])
            below = lower[2 * i] + across[i] * (lower[2 * i + 1] - lower[2 * i])
            out[i] = above + down[i] * (below - above)
        for i in range(count if self.is_map else 0):  # a map fades to 0 over one cell past its edge
            u, v = self.scale * x[i] + self.shift[0], self.scale * y[i] + self.shift[1]
            inside: cython.bint = (min(x[i], y[i]) >= self.low) & (x[i] <= self.high[0]) & (y[i] <= self.high[1])
            fade = _clamped(min(u, last_u - u) + 1, 0, 1) * _clamped(min(v, last_v - v) + 1, 0, 1)
            out[i] = out[i] * fade if inside else 0
        return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _ordered(bits: cython.int) -> cython.int:
    """Turns a float's bits into an integer that sorts as the float does, and back."""
    return bits ^ (bits >> 31 & INT_MAX)


@cython.boundscheck(False)
def quantile(values: Array, share: float, where: Array | None = None) -> float:
    """As np.quantile, in float32, among the values `where` the mask is true. Returns 0 if there are none.

    It bisects on the value. Each step only counts, which vectorises, so this is several times faster than partitioning.
    """
    given = cython.declare(cython.const[cython.float][::1], np.asarray(values, np.float32).ravel())
    mask = cython.declare(cython.const[cython.uchar][::1], None if where is None else where.ravel())
    if not 0 <= share <= 1 or (where is not None and mask.shape[0] != given.shape[0]):
        raise ValueError("The share must be from 0 to 1, and the mask as large as the values")
    keys = cython.declare(cython.int[::1], np.empty(given.shape[0], np.int32))
    masked: cython.bint = where is not None
    count: cython.int = 0
    below: cython.int = INT_MAX
    above: cython.int = INT_MIN
    pair = cython.declare(cython.int[2])
    with cython.nogil:
        memcpy(address(keys[0]), address(given[0]), given.shape[0] * cython.sizeof(Float32))
        for i in range(keys.shape[0]):
            chosen: cython.int = -(mask[i] != 0) if masked else -1  # a bit mask, as a branch would stop vectorisation
            key = _ordered(keys[i])
            keys[i], count = key & chosen | INT_MAX & ~chosen, count - chosen
            below, above = min(below, key), max(above, key)
        rank = cython.cast(cython.int, share * (count - 1))
        while below < above:  # the key of that rank lies from `below` to `above`
            limit: cython.int = (cython.cast(cython.longlong, below) + above) >> 1
            within: cython.int = 0
            for i in range(keys.shape[0]):
                within += keys[i] > limit
            within = keys.shape[0] - within
            if within > rank:
                above = limit
            else:
                below = limit + 1
            if within == rank + 1:
                break
        limit, below, above, within = above, INT_MIN, INT_MAX, 0
        for i in range(keys.shape[0]):
            lower: cython.int = -(keys[i] <= limit)
            below = max(below, keys[i] & lower | INT_MIN & ~lower)
            above = min(above, keys[i] & ~lower | INT_MAX & lower)
            within -= lower
        pair[0], pair[1] = _ordered(below), _ordered(below if within > rank + 1 or within == count else above)
    found = cython.declare(cython.float[2])
    memcpy(found, pair, cython.sizeof(pair))
    return found[0] + (share * (count - 1) - rank) * (found[1] - found[0]) if count else 0.0


def median(values: Array, where: Array | None = None) -> float:
    return quantile(values, 0.5, where)
