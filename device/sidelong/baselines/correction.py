"""Two ways to warp an off-angle picture to a frontal one. Each gives a 3 x 3 map of pixels."""

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.baselines.regions import Regions, sides

FOCAL_WIDTHS = 4.0  # the focal length in widths of the frame; the paper gives none
MAX_STRETCH = 2.0  # 60 degrees


def upright_ellipse(points: Array) -> tuple[Array, Array] | None:
    """The centre, and the semi-axes across and up, by least squares. None if the best conic is no ellipse."""
    middle = points.mean(0)
    moved = points - middle
    conic = np.linalg.lstsq(np.hstack([moved**2, moved]), np.ones(len(moved)), rcond=None)[0]
    squares, slopes = conic[:2], conic[2:]
    if (squares <= 1e-12).any():
        return None
    centre = -slopes / (2 * squares)
    return middle + centre, np.sqrt((1 + squares @ centre**2) / squares)


def by_ellipse(regions: Regions) -> Array:
    """Section 5: widens the ellipse through the iris's vertical edges into a circle."""
    if (ellipse := upright_ellipse(sides(regions.iris))) is None:
        return np.eye(3)
    (x, _), (across, up) = ellipse
    stretch = np.clip(up / across, 1, MAX_STRETCH)
    return np.array([[stretch, 0, x * (1 - stretch)], [0, 1, 0], [0, 0, 1]])


def by_rotation(yaw_deg: float, shape: tuple[int, ...]) -> Array:
    """Equations 7 and 8: turns the picture back about its vertical axis, then crops and scales it to its old size."""
    height, width = shape
    cos, sin = np.cos(np.radians(yaw_deg)), np.sin(np.radians(yaw_deg))
    # A plane that faces the picture's right has its right side further away.
    turned_back = np.linalg.inv([[cos, 0, 0], [0, 1, 0], [sin / (FOCAL_WIDTHS * width), 0, 1]])
    growth = 1 / min((turned_back @ [side * width / 2, 0, 1])[2] for side in (-1, 1))  # of the height
    centred = np.array([[1, 0, (1 - width) / 2], [0, 1, (1 - height) / 2], [0, 0, 1]])
    return np.linalg.inv(centred) @ np.diag([1, 1, growth]) @ turned_back @ centred


def warped(picture: Array, matrix: Array) -> Array:
    """An image, interpolated; or a mask."""
    if picture.dtype == bool:
        return cv2.warpPerspective(picture.astype(np.uint8) * 255, matrix, picture.shape[::-1]) > 127
    return cv2.warpPerspective(picture, matrix, picture.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
