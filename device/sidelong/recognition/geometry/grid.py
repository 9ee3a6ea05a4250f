"""Lays a polar grid on the iris, and traces it through the cornea into the image. Cython compiles this module."""

import cv2
import cython
import numpy as np
from cython.cimports.libc.math import atan2f, pi, sqrt
from cython.cimports.sidelong.recognition.native.types import Grid, Index, Matrix, Planes, Vector

from sidelong.arrays import Array
from sidelong.recognition.geometry import cornea
from sidelong.recognition.geometry.gaze import Gaze
from sidelong.recognition.segmentation.contours import EyeGeometry
from sidelong.recognition.segmentation.ellipse import unit_circle

TRACED_ROWS, TRACED_COLUMNS = 12, 128  # the optics are smooth, so the samples between these nodes are interpolated
ROOT_RADIUS = 5.68  # mm: the furthest out that the iris can be seen, from the front
LIMBUS_MARGIN = 0.3  # mm: a cell fades out as its light leaves the eye this near the limbus
MIN_SQUEEZE = 0.35  # it also fades out as foreshortening leaves it less than this share of its radial size


_HEADINGS = np.roll(unit_circle(TRACED_COLUMNS), TRACED_COLUMNS // 4, 0)  # from the top
# Each row's share of the way from the pupil to the root. Rows are densest near the pupil, where the pattern is richest,
# and stop short of the limbus's haze.
_DEPTHS = np.polyval([0.335, 0.5, 0.015], np.linspace(0, 1, TRACED_ROWS))


def trace(eye: EyeGeometry, gaze: Gaze) -> Array:
    """Returns the grid's nodes as three planes: their x and y in the image, and their visibility from 0 to 1."""
    rotation = cornea.eye_to_image(gaze.axis)
    # Pinning the model's limbus to the measured one absorbs scale, an oval limbus and most of any error in the gaze.
    stretch = eye.iris.matrix @ cv2.invert(cornea.LIMBUS_RADIUS * rotation[:2, :2])[1]
    pupil = cornea.back_project((eye.pupil_outline - eye.iris.centre) @ cv2.invert(stretch)[1].T, rotation)
    nodes = _polar_grid(pupil)
    apparent, margin = cornea.project(nodes.reshape(-1, 2), rotation)
    return _in_image(nodes, apparent.reshape(nodes.shape), margin, stretch, eye.iris.x, eye.iris.y)


def _polar_grid(pupil: Matrix) -> Array:
    """Returns rows x columns x 2 points on the iris, between the pupil's outline and the iris's root."""
    headings: Matrix = _HEADINGS
    depths: Vector = _DEPTHS
    root: float = ROOT_RADIUS
    nodes: Grid = np.empty((TRACED_ROWS, TRACED_COLUMNS, 2))
    # The outline's points as angle and length, sorted by angle, with one wrapped round at each end.
    polar: Matrix = np.empty((pupil.shape[0] + 2, 2))
    count = pupil.shape[0]
    x: float = 0
    y: float = 0
    at: Index
    with cython.nogil:
        for i in range(count):  # spokes start from the pupil's centre, so the less certain limbus cannot skew them
            x, y = x + pupil[i, 0] / count, y + pupil[i, 1] / count
        for i in range(count):
            across, down, at = pupil[i, 0] - x, pupil[i, 1] - y, i + 1
            angle = pi - atan2f(across, down)
            while at > 1 and polar[at - 1, 0] > angle:
                polar[at, 0], polar[at, 1], at = polar[at - 1, 0], polar[at - 1, 1], at - 1
            polar[at, 0], polar[at, 1] = angle, sqrt(across * across + down * down)
        polar[0, 0], polar[0, 1] = polar[count, 0] - 2 * pi, polar[count, 1]
        polar[count + 1, 0], polar[count + 1, 1], at = polar[1, 0] + 2 * pi, polar[1, 1], 0
        for c in range(nodes.shape[1]):
            angle = 2 * pi * c / nodes.shape[1]
            while at < count and polar[at + 1, 0] <= angle:
                at += 1
            share = (angle - polar[at, 0]) / (polar[at + 1, 0] - polar[at, 0])
            inner = polar[at, 1] + share * (polar[at + 1, 1] - polar[at, 1])
            along = headings[c, 0] * x + headings[c, 1] * y
            width: float = max(sqrt(max(along * along + root * root - x * x - y * y, 0)) - along - inner, 0.1)
            for r in range(nodes.shape[0]):
                radius = inner + depths[r] * width
                nodes[r, c, 0], nodes[r, c, 1] = x + radius * headings[c, 0], y + radius * headings[c, 1]
    return nodes.base


def _in_image(nodes: Grid, apparent: Grid, margin: Vector, stretch: Matrix, x: float, y: float) -> Array:
    """Maps the apparent nodes to pixels, and rates their visibility. The result is that of `trace`."""
    full_margin: float = LIMBUS_MARGIN
    full_squeeze: float = MIN_SQUEEZE
    planes: Planes = np.empty((3, TRACED_ROWS, TRACED_COLUMNS), np.float32)
    with cython.nogil:
        for r in range(nodes.shape[0]):
            a, b = max(r - 1, 0), min(r + 1, nodes.shape[0] - 1)
            for c in range(nodes.shape[1]):
                planes[0, r, c] = x + stretch[0, 0] * apparent[r, c, 0] + stretch[0, 1] * apparent[r, c, 1]
                planes[1, r, c] = y + stretch[1, 0] * apparent[r, c, 0] + stretch[1, 1] * apparent[r, c, 1]
                seen = (apparent[b, c, 0] - apparent[a, c, 0]) ** 2 + (apparent[b, c, 1] - apparent[a, c, 1]) ** 2
                squeeze = sqrt(seen / ((nodes[b, c, 0] - nodes[a, c, 0]) ** 2 + (nodes[b, c, 1] - nodes[a, c, 1]) ** 2))
                shown: float = min(max(margin[r * nodes.shape[1] + c] / full_margin, 0), 1)
                planes[2, r, c] = shown * min(squeeze / full_squeeze, 1)
    return planes.base
