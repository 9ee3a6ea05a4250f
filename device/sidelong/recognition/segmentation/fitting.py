"""The loops that find edges and fit outlines to them. Cython compiles this module, with bounds checks."""

import math

import cython
import numpy as np
from cython.cimports.libc.math import exp
from cython.cimports.sidelong.recognition.native.types import Index, IntPlane, Matrix, Plane, Vector

from sidelong.arrays import Array
from sidelong.recognition.native.filters import median


def onto_zero_crossing(logits: Plane, contour: IntPlane) -> Array:
    """Moves each pixel of a contour onto the logits' zero crossing by one Newton step. Drops those at the border."""
    points: Matrix = np.empty((contour.shape[0], 2))
    count: Index = 0
    with cython.nogil:
        for i in range(contour.shape[0]):
            x, y = contour[i, 0], contour[i, 1]
            if 0 < x < logits.shape[1] - 1 and 0 < y < logits.shape[0] - 1:
                across, down = (logits[y, x + 1] - logits[y, x - 1]) / 2, (logits[y + 1, x] - logits[y - 1, x]) / 2
                step = logits[y, x] / (across * across + down * down + 1e-6)
                points[count, 0] = x - min(max(step * across, -1), 1)
                points[count, 1] = y - min(max(step * down, -1), 1)
                count += 1
    return points.base[:count]


def rising_edges(band: Plane, offsets: Vector, favoured: float, in_view: Array) -> tuple[Array, Array]:
    """Returns the offset of each ray's steepest rise, and its slope as a share of the median one, from 0 to 1.

    `band` has a row for each of the evenly spaced offsets, and a column for each ray. Slopes count for less as their
    offset passes `favoured`.
    """
    steps, rays = band.shape[0], band.shape[1]
    slopes: Plane = np.empty((steps, rays), np.float32)
    edges: Vector = np.empty(rays)
    peaks: Vector = np.empty(rays)
    with cython.nogil:
        for step in range(steps):
            inner, outer = max(step - 1, 0), min(step + 1, steps - 1)
            weight: cython.float = exp(-((offsets[step] / favoured) ** 2)) / (outer - inner)
            for ray in range(rays):
                slopes[step, ray] = weight * (band[outer, ray] - band[inner, ray])
        for ray in range(rays):
            best: Index = 1
            peak: cython.float = slopes[best, ray]
            for step in range(2, steps - 1):
                best, peak = step if slopes[step, ray] > peak else best, max(slopes[step, ray], peak)
            before, after = slopes[best - 1, ray], slopes[best + 1, ray]
            vertex = 0.5 * (after - before) / max(2 * peak - before - after, 1e-6)  # of a parabola
            edges[ray], peaks[ray] = (
                offsets[best] + min(max(vertex, -0.5), 0.5) * (offsets[1] - offsets[0]),
                max(peak, 0),
            )
    return edges.base, np.minimum(peaks.base / (median(peaks.base, in_view) + 1e-6), 1.0)


@cython.cfunc
@cython.nogil
def _solve(equations: Matrix) -> cython.int:
    """Solves positive definite equations by Gaussian elimination, in place: the last column becomes the solution.

    At this size, np.linalg.solve takes several times as long.
    """
    count = equations.shape[0]
    for i in range(count):
        for j in range(i + 1, count):
            factor = equations[i, j] / equations[i, i]
            for k in range(j, count + 1):  # the upper triangle is enough
                equations[j, k] -= factor * equations[i, k]
    for i in range(count - 1, -1, -1):
        for j in range(i + 1, count):
            equations[i, count] -= equations[i, j] * equations[j, count]
        equations[i, count] /= equations[i, i]
    return 0


def robust_fit(
    basis: Array, stiffness: Vector, expected: Vector, edges: Vector, weights: Vector, tolerance: float
) -> Array:
    """Fits the basis (terms x rays) to the edges by reweighted least squares, and returns the fit on each ray.

    Each term is pulled towards its `expected` size, with a weight of `stiffness` rays. Edges much further from the fit
    than `tolerance` are ignored.
    """
    terms: Matrix = np.concatenate([basis, edges.base[None]])
    weighted: Matrix = basis * weights.base
    count = weighted.shape[0]
    fitted: Vector = np.empty(edges.shape[0])
    slack: float
    for slack in (4.0, 2.0, 1.0, 1.0):
        equations: Matrix = np.dot(weighted.base, terms.base.T)
        for i in range(count):
            equations[i, i] += stiffness[i]
            equations[i, count] += stiffness[i] * expected[i]
        with cython.nogil:
            _solve(equations)
            for ray in range(edges.shape[0]):
                fit: float = 0
                for i in range(count):
                    fit += equations[i, count] * terms[i, ray]
                fitted[ray], trust = fit, weights[ray] / (1 + ((edges[ray] - fit) / (slack * tolerance)) ** 2) ** 2
                for i in range(count):
                    weighted[i, ray] = trust * terms[i, ray]
    return fitted.base


def _fit_conic(points: Matrix, x: float, y: float, scale: float, count: cython.int) -> list[float]:
    """The sizes of the first `count` terms whose sum is nearest to 1 at each point, by least squares."""
    equations: Matrix = np.zeros((count, count + 1))
    terms: Vector = np.empty(5)
    with cython.nogil:
        for i in range(points.shape[0]):
            u, v = (points[i, 0] - x) / scale, (points[i, 1] - y) / scale
            terms[0], terms[1], terms[2], terms[3], terms[4] = u * u, v * v, u * v, u, v
            for row in range(count):
                for column in range(row, count):
                    equations[row, column] += terms[row] * terms[column]
                equations[row, count] += terms[row]
        for row in range(count):
            equations[row, row] += 1e-9  # keeps the fit finite for points on a line
        _solve(equations)
    return equations.base[:, count].tolist()


def fit_ellipse(points: Matrix) -> tuple[float, ...]:
    """Returns an `Ellipse`'s fields. One conic gives the centre, and a second about that centre gives the shape.

    This is the method of cv2.fitEllipse, which takes several times as long.
    """
    count = points.shape[0]
    x: float = 0
    y: float = 0
    scale: float = 1e-9
    for i in range(count):
        x, y = x + points[i, 0] / count, y + points[i, 1] / count
    for i in range(count):
        scale += (abs(points[i, 0] - x) + abs(points[i, 1] - y)) / count
    a, b, c, d, e = _fit_conic(points, x, y, scale, 5)
    if abs(determinant := 4 * a * b - c * c) > 1e-12:
        x, y = x + scale * (c * e - 2 * b * d) / determinant, y + scale * (c * d - 2 * a * e) / determinant
    a, b, c = _fit_conic(points, x, y, scale, 3)
    mean, half = abs(a + b) / 2, math.hypot(a - b, c) / 2
    major, minor = scale / math.sqrt(abs(mean - half) + 1e-12), scale / math.sqrt(mean + half + 1e-12)
    return x, y, major, minor, (math.degrees(math.atan2(c, a - b)) / 2 + 90) % 180
