"""Degrades a simulated close-up in the ways that real images fail, and keeps its labels correct."""

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator import overlays, sensor
from sidelong.simulator.camera_flaws import CameraFlaw
from sidelong.simulator.noise import log_uniform, ramp
from sidelong_training.pictures import CLEAR, CLOSE_IRIS_PX, OPENING

SMALL_IRIS_PX = (42, 100)
HIDING_LASHES = 0.55  # where they let less of the light through, too little of the pattern can be restored
LIDLESS_ROWS = 20  # an opening that reaches these top rows has no lid for lashes to hang from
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


def _with_false_limbus(rng: Generator, image: Array, labels: Array, ellipses: Array) -> Array:
    """With a bold collarette, and now and then a sclera hardly brighter than the iris."""
    limbus, light, opening = ellipses[1], image.astype(np.float32), (labels & OPENING) > 0
    rows, columns = np.indices(image.shape, dtype=np.float32)
    inverse = np.linalg.inv(limbus[:, :2]).tolist()
    level, angle = cv2.cartToPolar(
        *(a * (columns - float(limbus[0, 2])) + b * (rows - float(limbus[1, 2])) for a, b in inverse)
    )
    gain = overlays.collarette(rng, level, angle)
    iris, sclera = (light[opening & (np.abs(level - ring) < 0.08)] for ring in (0.82, 1.18))
    if len(iris) and len(sclera) and rng.random() < 0.6:
        dimming = min((iris.mean() + 1) / (sclera.mean() + 1), 1) ** rng.uniform(0.3, 0.8)
        gain *= 1 - (1 - dimming) * ramp(level - 1, 0.15)
    return sensor.to_uint8(light * (1 + (gain - 1) * cv2.blur(opening.astype(np.float32), (3, 3))))


def _more_lashes(rng: Generator, labels: Array, ellipses: Array) -> Array:
    """Returns the share of each pixel's light that hanging and mirrored lashes let through."""
    opening, left = (labels & OPENING) > 0, np.ones(labels.shape, np.float32)
    if opening.any() and not opening[:LIDLESS_ROWS].any() and rng.random() < 0.5:
        left *= overlays.hanging_lashes(rng, opening, CLOSE_IRIS_PX)
    if rng.random() < 0.15:
        left *= np.where(opening, overlays.mirrored_lashes(rng, left.shape, ellipses[1, :, 2], CLOSE_IRIS_PX), 1)
    return left


def degraded(rng: Generator, image: Array, labels: Array, ellipses: Array, lashes: Array) -> tuple[Array, Array, Array]:
    """Returns the picture, its labels and `lashes`, the grey levels that lashes take from each pixel."""
    if rng.random() < 0.25:
        before, image = image, _with_false_limbus(rng, image, labels, ellipses)
        lashes = lashes * (image + 1.0) / (before + 1.0)
    left = _more_lashes(rng, labels, ellipses)
    lashes, labels = lashes + image * (1 - left), np.where(left < HIDING_LASHES, labels & OPENING, labels)
    image, labels = _relit(rng, sensor.to_uint8(image * left), labels, ellipses)
    if rng.random() < 0.1:
        image = CameraFlaw.draw(rng)(image, rng)
    if rng.random() < 0.25:  # enlarged again, as the pipeline's crop of a small iris is
        scale = round(len(image) * log_uniform(rng, *SMALL_IRIS_PX) / CLOSE_IRIS_PX) / len(image)
        blur_px, size = rng.uniform(0.3, 0.9), image.shape[::-1]
        image = cv2.resize(sensor.downscale(rng, image, scale, blur_px, rng.uniform(0, 4)), size)
        lashes = cv2.resize(sensor.downscale(rng, lashes, scale, blur_px, 0), size)
    return image, labels, lashes.astype(np.float32)
