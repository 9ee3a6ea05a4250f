"""Tells iris from pupil in a mask, by convex hulls (the segmentation paper, section 4)."""

from dataclasses import dataclass

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.baselines.morphology import bounds, depth, opened

LASH_SHARE = 1 / 40  # of the frame's shorter side: pieces that a gap this wide parts are one iris
MIN_PUPIL_PX = 2.5  # radius


@dataclass(frozen=True)
class Regions:
    iris: Array  # N x 2: every pixel on the outline of the convex hull, in order
    pupil: Array


def _pieces(mask: Array) -> list[Array]:
    return list(cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])


def filled(outline: Array, shape: tuple[int, ...]) -> Array:
    """The convex hull of some pixels, as a mask."""
    return cv2.fillConvexPoly(np.zeros(shape, np.uint8), cv2.convexHull(outline.astype(np.int32)), 1) > 0


def regions_of(mask: Array) -> Regions | None:
    """None unless the mask has a piece with a hole, or a bay, that could be a pupil."""
    if not mask.any():
        return None
    rows, columns = bounds(mask)
    reach = 2 * round(LASH_SHARE * min(mask.shape) / 2) + 1
    tissue = np.pad(mask[rows, columns], reach)
    closed = cv2.morphologyEx(tissue.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
    iris = filled(max(_pieces(closed), key=cv2.contourArea), tissue.shape)
    gaps = iris & ~tissue
    _, radius, _, deepest = cv2.minMaxLoc(depth(gaps))
    if radius < MIN_PUPIL_PX:
        return None
    # Opening cuts the pupil loose from lashes and glints that touch it.
    hole = max(_pieces(opened(gaps, radius / 2)), key=lambda piece: cv2.pointPolygonTest(piece, deepest, False))
    corner = np.array([columns.start, rows.start]) - reach
    return Regions(*(_pieces(region)[0][:, 0] + corner for region in (iris, filled(hole, tissue.shape))))


def sides(outline: Array) -> Array:
    """The points where an outline runs more up than across. Lids leave the others."""
    step = max(len(outline) // 64, 2)
    across, up = np.abs(np.roll(outline, step, axis=0) - np.roll(outline, -step, axis=0)).T
    return outline[up >= across]


def centroid(outline: Array) -> Array:
    moments = cv2.moments(outline.astype(np.int32))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]
