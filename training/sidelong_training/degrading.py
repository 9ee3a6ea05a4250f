"""Degrades a simulated close-up in the ways that real images fail, and keeps its labels correct."""

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator import sensor
from sidelong.simulator.camera_flaws import CameraFlaw
from sidelong.simulator.noise import log_uniform
from sidelong_training.pictures import CLEAR, CLOSE_IRIS_PX, OPENING

SMALL_IRIS_PX = (42, 100)
HIDING_SHARE = 0.12  # of the iris's brightness: stray light past this outweighs the pattern


def _cover(ellipse: Array, shape: tuple[int, ...], softness_px: float) -> Array:
    """Each pixel's share inside the image of the unit circle under a 2 x 3 map."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    outline = (ellipse @ [np.cos(angles), np.sin(angles), np.ones(len(angles))]).T
    disc = cv2.fillConvexPoly(np.zeros(shape, np.uint8), np.rint(16 * outline).astype(np.int32), 1, shift=4)
    return cv2.GaussianBlur(disc.astype(np.float32), (0, 0), softness_px)


def _relit(rng: Generator, image: Array, labels: Array, ellipses: Array) -> tuple[Array, Array]:
    """With a pale iris, a bright pupil, halos or glare, each now and then."""
    light, opening, clear = image.astype(np.float32), (labels & OPENING) > 0, (labels & CLEAR) > 0
    pupil, disc = (_cover(ellipse, image.shape, rng.uniform(0.7, 1.5)) * opening for ellipse in ellipses)
    tissue, sclera = clear & (disc - pupil > 0.9), clear & (disc < 0.1)
    if not (tissue.any() and sclera.any()):
        return image, labels
    level, stray = float(light[tissue].mean()), np.zeros_like(light)
    if rng.random() < 0.2:
        lift = rng.uniform(0.3, 0.85) * max(float(light[sclera].mean()) - level, 0)
        light, level = sensor.with_pale_iris(light, (disc - pupil) * clear, lift), level + lift
    if rng.random() < 0.06:
        light = sensor.with_bright_pupil(light, pupil * clear, level * log_uniform(rng, 1.15, 4))
    if rng.random() < 0.25:
        stray += sensor.halos(rng, opening & ~clear & (image > sensor.GLINT_LEVEL), CLOSE_IRIS_PX)
    if rng.random() < 0.2:
        stray += sensor.glare(rng, image.shape, ellipses[1, :, 2], CLOSE_IRIS_PX)
    hidden = stray > HIDING_SHARE * level + 3
    return sensor.to_uint8(light + stray), np.where(hidden, labels & OPENING, labels)


def degraded(rng: Generator, image: Array, labels: Array, ellipses: Array) -> tuple[Array, Array]:
    image, labels = _relit(rng, image, labels, ellipses)
    if rng.random() < 0.1:
        image = CameraFlaw.draw(rng)(image, rng)
    if rng.random() < 0.3:  # enlarged again, as the pipeline's crop of a small iris is
        scale = round(len(image) * log_uniform(rng, *SMALL_IRIS_PX) / CLOSE_IRIS_PX) / len(image)
        small = sensor.downscale(rng, image, scale, rng.uniform(0.3, 0.9), rng.uniform(0, 4))
        image = cv2.resize(small, image.shape[::-1], interpolation=cv2.INTER_LINEAR)
    return image, labels
