"""Turns light into 8-bit pixels, and degrades images as real cameras do. The degradations work in float grey levels."""

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array


def expose(rng: Generator, light: Array, blur_px: float, noise: float) -> Array:
    """Blurs, adds noise and quantises. `light` is in units of full scale; `noise` is the deviation at half scale."""
    blurred = cv2.GaussianBlur(light.astype(np.float32), (0, 0), max(blur_px, 0.2))
    grain = rng.standard_normal(light.shape, dtype=np.float32) * noise * np.sqrt(0.5 + np.clip(blurred, 0, 1))
    return np.rint(np.clip(blurred + grain, 0, 1) * 255).astype(np.uint8)


def swayed(rng: Generator, light: Array) -> Array:
    """Shifts and rolls the image slightly, as a head or hand moves between frames."""
    height, width = light.shape
    sway = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 0.5), 1.0)
    sway[:, 2] += rng.normal(0, 1.5, 2)
    return cv2.warpAffine(light, sway, (width, height), borderMode=cv2.BORDER_REPLICATE)
