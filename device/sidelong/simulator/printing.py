"""A picture as paper or electronic paper shows it in infrared."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator.noise import field, log_uniform, ramp

Medium = Literal["toner", "ink", "electronic_paper"]
# The darkest tone, as a share of the white. Toner's carbon absorbs infrared; most of an inkjet's dyes do not.
BLACKS = {"toner": (0.04, 0.3), "ink": (0.35, 0.7), "electronic_paper": (0.06, 0.15)}
DOT_CONTRASTS = 0.1, 1.0  # the share that survives spreading toner and the camera's lens. Real prints often show none
ELECTRONIC_GREYS = 16
OVERSAMPLING = 2


@dataclass(frozen=True)
class Sheet:
    medium: Medium
    seed: int
    bend_radius_mm: float = np.inf  # negative if hollow
    cut_out: bool = False  # the pupil, with a real cornea behind the hole
    dome: bool = False  # of clear plastic, over the iris
    glossy: bool = False  # a real glint beside the printed ones

    def reflectance(self, picture: Array, px_per_mm: float) -> Array:
        """The picture as the medium shows it, from 0 to 1 and `OVERSAMPLING` times as large."""
        rng = np.random.default_rng([self.seed, 0])
        black = rng.uniform(*BLACKS[self.medium])
        tone = np.clip(picture, 0, 1)
        if self.medium == "electronic_paper":
            tone = np.rint(tone * (ELECTRONIC_GREYS - 1)) / (ELECTRONIC_GREYS - 1)
        tone = cv2.resize(tone, None, fx=OVERSAMPLING, fy=OVERSAMPLING)
        if self.medium == "toner":
            dots = _halftone(rng, tone, OVERSAMPLING * px_per_mm)
            tone = tone + log_uniform(rng, *DOT_CONTRASTS) * (dots - tone)
        elif self.medium == "ink":
            tone = tone + 0.2 * np.sqrt(np.abs(tone * (1 - tone))) * field(rng, tone.shape, *np.array(tone.shape) // 2)
        return cv2.GaussianBlur(black + (1 - black) * tone.astype(np.float32), (0, 0), 0.5 * OVERSAMPLING)


def _halftone(rng: Generator, tone: Array, px_per_mm: float) -> Array:
    """Round dots on a square screen, of 85 to 150 lines an inch."""
    per_px, angle = rng.uniform(85, 150) / 25.4 / px_per_mm, np.radians(rng.choice([15, 45, 75]))
    y, x = np.indices(tone.shape, dtype=np.float32) * np.float32(2 * np.pi * per_px)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    screen = 0.5 + 0.25 * (np.cos(cos * x + sin * y) + np.cos(cos * y - sin * x))
    return ramp(1.3 * tone - 0.15 - screen, 0.3)
