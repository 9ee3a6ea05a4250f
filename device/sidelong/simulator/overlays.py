"""Features that training paints anew over each finished picture. Each function returns a gain for every pixel."""

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator.noise import bump, log_uniform, ramp

ALONG = np.linspace(0, 1, 7)  # from a lash's root to its tip


def _tapered(rng: Generator, shape: tuple[int, ...], curves: Array) -> Array:
    """The optical depth of pixel curves of shape (count, 7, 2): 1 at a root, and fading towards the tip."""
    depth, fixed_point = np.zeros(shape, np.float32), np.rint(curves * 16).astype(np.int32)
    for group in np.array_split(fixed_point, 2):  # lashes of different groups add up where they cross
        layer, strength = np.zeros(shape, np.uint8), rng.uniform(0.5, 1)
        for points, level in ((7, 70), (6, 130), (5, 190), (4, 255)):
            cv2.polylines(layer, list(group[:, :points]), False, level, 1, cv2.LINE_AA, 4)
        depth += layer * np.float32(strength / 255)
    return depth


def hanging_lashes(rng: Generator, opening: Array, iris_px: float) -> Array:
    """Straight lashes that hang from the upper lid over the eye, and their shadows."""
    columns = np.flatnonzero(opening.any(0))
    count = int(log_uniform(rng, 12, 170))
    x = rng.choice(columns, count)
    roots = np.stack([x + rng.random(count), opening.argmax(0)[x] - rng.uniform(0, 0.06 * iris_px, count)], 1)
    across = (x - columns.mean()) / iris_px
    clumps = rng.uniform(0, 0.2) * np.sin(across * rng.uniform(15, 50) + rng.uniform(0, 6.3))
    angle = rng.normal(0, 0.3) + rng.uniform(0, 1) * across + clumps + rng.normal(0, rng.uniform(0.03, 0.16), count)
    length = iris_px * rng.uniform(0.25, 0.8) * rng.triangular(0.25, 0.6, 1.15, count)
    bent = angle[:, None] + rng.normal(rng.normal(0, 0.1), 0.07, (count, 1)) * ALONG
    curves = roots[:, None] + (length[:, None] * ALONG)[..., None] * np.stack([np.sin(bent), np.cos(bent)], 2)
    lashes = _tapered(rng, opening.shape, curves)
    depth = log_uniform(rng, 0.15, 1.1) * cv2.GaussianBlur(lashes, (0, 0), iris_px * log_uniform(rng, 0.002, 0.01))
    if rng.random() < 0.6:  # a lamp above the eye throws their shadows further down
        shift = np.array([[1, 0, rng.normal(0, 0.08 * iris_px)], [0, 1, rng.uniform(0, 0.25 * iris_px)]])
        shadows = cv2.warpAffine(lashes, shift, opening.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        depth += rng.uniform(0.05, 0.5) * opening * cv2.GaussianBlur(shadows, (0, 0), iris_px * rng.uniform(0.01, 0.03))
    return np.exp(-depth)


def mirrored_lashes(rng: Generator, shape: tuple[int, ...], centre: Array, iris_px: float) -> Array:
    """Lashes mirrored in the cornea: faint, nearly upright streaks over the lower iris."""
    count = int(rng.integers(6, 40))
    across = rng.normal(rng.normal(0, 0.1), 0.2, count)
    roots = centre + iris_px * np.stack([across, rng.normal(rng.uniform(0, 0.2), 0.04, count)], 1)
    angle = rng.normal(0, 0.15) + rng.uniform(0, 1.2) * across + rng.normal(0, 0.07, count)
    steps = iris_px * rng.uniform(0.12, 0.4, (count, 1)) * np.stack([np.sin(angle), np.cos(angle)], 1)
    streaks = _tapered(rng, shape, roots[:, None] + ALONG[:, None] * steps[:, None])
    return np.exp(rng.uniform(-0.15, 0.15) * cv2.GaussianBlur(streaks, (0, 0), iris_px * rng.uniform(0.005, 0.012)))


def collarette(rng: Generator, level: Array, angle: Array) -> Array:
    """A bold, ragged collarette, easily taken for the limbus. `level` is 0 at the centre and 1 at the limbus."""
    ragged = sum(rng.normal(0, 0.012) * np.sin(lobes * angle + rng.uniform(0, 6.3)) for lobes in (2, 3, 5, 11, 17))
    past = level - rng.uniform(0.4, 0.75) + ragged
    step = rng.uniform(-0.3, 0.35) * ramp(-past, log_uniform(rng, 0.03, 0.25))
    return np.exp(step + rng.uniform(-0.25, 0.1) * bump(past, rng.uniform(0.015, 0.06)))
