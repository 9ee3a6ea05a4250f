"""Turns light into 8-bit pixels, and degrades images as real cameras do. The degradations work in float grey levels."""

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator.noise import log_uniform

GLINT_LEVEL = 235


def expose(rng: Generator, light: Array, blur_px: float, noise: float) -> Array:
    """Blurs, adds noise and quantises. `light` is in units of full scale; `noise` is the deviation at half scale."""
    blurred = cv2.GaussianBlur(light.astype(np.float32), (0, 0), max(blur_px, 0.2))
    grain = rng.standard_normal(light.shape, dtype=np.float32) * noise * np.sqrt(0.5 + np.clip(blurred, 0, 1))
    return np.rint(np.clip(blurred + grain, 0, 1) * 255).astype(np.uint8)


def jitter(rng: Generator, light: Array) -> Array:
    """Shifts and rolls the image slightly, as a head or hand moves between frames."""
    height, width = light.shape
    sway = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 0.5), 1.0)
    sway[:, 2] += rng.normal(0, 1.5, 2)
    return cv2.warpAffine(light, sway, (width, height), borderMode=cv2.BORDER_REPLICATE)


def to_uint8(light: Array) -> Array:
    return np.rint(light.clip(0, 255)).astype(np.uint8)


def downscale(rng: Generator, image: Array, scale: float, blur_px: float, noise: float) -> Array:
    """Shrinks an 8-bit image, as if taken from further away. Blur and noise are added at the new size."""
    small = cv2.resize(image.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    grain = noise * rng.standard_normal(small.shape, dtype=np.float32)
    return to_uint8(cv2.GaussianBlur(small, (0, 0), blur_px) + grain)


def halos(rng: Generator, glints: Array, iris_px: float) -> Array:
    """The light that a smeared lens or a rough tear film scatters round the glints, given as a mask."""
    spread = cv2.GaussianBlur(glints.astype(np.float32), (0, 0), iris_px * log_uniform(rng, 0.012, 0.045))
    return np.asarray(spread * (log_uniform(rng, 60, 500) / max(float(spread.max()), 0.1)))


def glare(rng: Generator, shape: tuple[int, ...], centre: Array, iris_px: float) -> Array:
    """Returns reflections from spectacles: streaks that fan out from near the iris's `centre`, and blurred spots."""
    layer, hub = np.zeros(shape, np.float32), centre + rng.normal(0, 0.15 * iris_px, 2)
    strength = log_uniform(rng, 20, 260)
    for angle in rng.uniform(0, 2 * np.pi) + rng.uniform(-1, 1, rng.integers(1, 15)) * rng.uniform(0.5, np.pi):
        reaches = rng.uniform(0.05, 0.45) + np.array([0, *np.sort(rng.uniform(0.05, 0.9, 2))])
        tip, middle, end = np.rint(hub + iris_px * reaches[:, None] * [np.cos(angle), np.sin(angle)]).astype(int)
        level = strength * rng.uniform(0.4, 1)
        cv2.line(layer, tuple(tip), tuple(middle), level * rng.uniform(0.4, 1))
        cv2.line(layer, tuple(middle), tuple(end), level, max(round(iris_px * rng.uniform(0, 0.025)), 1))
    for spot in rng.normal(centre, 0.45 * iris_px, (rng.integers(0, 10), 2)).astype(int):
        cv2.circle(layer, tuple(spot), round(iris_px * log_uniform(rng, 0.008, 0.05)), log_uniform(rng, 15, 150), -1)
    return cv2.GaussianBlur(layer, (0, 0), iris_px * rng.uniform(0.005, 0.01))


def with_bright_pupil(light: Array, pupil: Array, level: float) -> Array:
    """Adds the retina's glow under a lamp beside the lens. `pupil` is the pupil's coverage of each pixel."""
    return np.asarray(light + pupil * np.maximum(level - light, 0))


def with_pale_iris(light: Array, iris: Array, lift: float) -> Array:
    """Brightens the iris, which makes the limbus and the pattern faint. `iris` is its coverage of each pixel."""
    return np.asarray(light + iris * lift)
