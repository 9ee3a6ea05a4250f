"""Attacks with a perfect print of an eye, moved by hand to imitate life."""

from collections.abc import Callable
from typing import Literal, get_args

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.simulator.noise import field, log_uniform, ramp
from sidelong.simulator.sensor import expose

Trick = Literal["tilted", "bent", "flickering", "covered"]
TRICKS: tuple[Trick, ...] = get_args(Trick)
MAX_TILT_DEG, DISTANCE_RADII = 40.0, 40.0  # lengths are in iris radii
COARSE = 8  # the warp is smooth, so it is computed on a grid of this many pixels

Wave = Callable[[float], float]


def _wave(rng: Generator, amplitude: float, fastest_hz: float = 1.0) -> Wave:
    size, hz, phase = amplitude * rng.uniform(0.3, 1), rng.uniform(0.25, fastest_hz), rng.uniform(0, 2 * np.pi)
    return lambda time_s: size * float(np.sin(2 * np.pi * hz * time_s + phase))


class HandheldPrint:
    """A print that always drifts and rolls slightly. Each trick adds another movement."""

    def __init__(self, rng: Generator, image: Array, iris: Ellipse, tricks: set[Trick]) -> None:
        self._rng, self._image, self._iris, self._tricks = rng, image.astype(np.float32) / 255, iris, tricks
        tilt, bend = np.radians(MAX_TILT_DEG) * ("tilted" in tricks), float("bent" in tricks)
        self._drift = [_wave(rng, amplitude) for amplitude in (0.3, 0.3, 0.12, 0.1)]  # x, y, roll and size
        self._tilts = _wave(rng, tilt), _wave(rng, tilt / 2)
        self._curvature, self._bend_angle = _wave(rng, 0.25 * bend), rng.uniform(0, np.pi)
        self._ripples = [(_wave(rng, 0.05 * bend), rng.uniform(0.8, 2), rng.uniform(0, 2 * np.pi)) for _ in "xy"]
        self._gain, self._gamma = _wave(rng, 0.6, 4), _wave(rng, 0.3, 4)
        self._cover = _Occluder(rng, image.shape, iris)

    def frame(self, time_s: float) -> Array:
        light = cv2.remap(self._image, self._source(time_s), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        if "covered" in self._tricks:
            light = self._cover.over(light, time_s)
        if "flickering" in self._tricks:
            light = cv2.pow(light, float(np.exp(self._gamma(time_s)))) * np.float32(np.exp(self._gain(time_s)))
        return expose(self._rng, light, blur_px=0.0, noise=0.006)

    def _source(self, time_s: float) -> Array:
        """Returns the point of the print that each pixel shows."""
        height, width = self._image.shape
        columns, rows = (np.linspace(0, size, size // COARSE + 1) for size in (width, height))
        pixels = np.dstack(np.meshgrid(columns[1:] + columns[:-1], rows[1:] + rows[:-1])) / 2 - 0.5
        x, y, roll, size = (wave(time_s) for wave in self._drift)
        turned = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]]) * np.exp(size)
        seen = ((pixels - self._iris.centre) / self._iris.major - [x, y]) @ turned
        tilts = np.array([wave(time_s) for wave in self._tilts])
        across, on_sheet = [np.cos(self._bend_angle), np.sin(self._bend_angle)], seen
        for _ in range(6):
            sag = self._curvature(time_s) / 2 * np.clip(on_sheet @ across, -3, 3)[..., None] ** 2
            further = 1 + (on_sheet @ np.sin(tilts))[..., None] / DISTANCE_RADII
            on_sheet = (seen * further - sag * np.sin(tilts)) / np.cos(tilts)
        for axis, (wave, frequency, phase) in enumerate(self._ripples):
            on_sheet[..., axis] += wave(time_s) * np.sin(frequency * on_sheet[..., axis] + phase)
        return cv2.resize((self._iris.centre + self._iris.major * on_sheet).astype(np.float32), (width, height))


class _Occluder:
    """A card or a hand that comes over the iris as quickly as a lid, mostly from above, and goes away again."""

    def __init__(self, rng: Generator, shape: tuple[int, ...], iris: Ellipse) -> None:
        y, x = (np.indices(shape, np.float32) - np.array([iris.y, iris.x], np.float32)[:, None, None]) / np.float32(
            iris.major
        )
        angle = rng.normal(0, 0.1) if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
        along, sideways = (x * float(np.sin(a)) + y * float(np.cos(a)) for a in (angle, angle + np.pi / 2))
        self._reach = along + rng.uniform(-0.15, 0.3) * sideways**2  # how far the edge must travel to cover each pixel
        cells = int(log_uniform(rng, 6, 80))
        self._tone = rng.uniform(0.02, 0.9) * np.exp(rng.uniform(0, 0.15) * field(rng, shape, cells, cells))
        self._shadow, self._softness = rng.uniform(0, 0.7), log_uniform(rng, 0.02, 0.3)
        self._every_s, self._lasts_s, self._furthest = rng.uniform(1, 1.6), rng.uniform(0.3, 0.9), rng.uniform(0, 3)

    def over(self, light: Array, time_s: float) -> Array:
        progress = np.clip((time_s % self._every_s - self._every_s) / self._lasts_s + 1, 0, 1)
        behind_edge = float(-3 + (3 + self._furthest) * abs(np.sin(np.pi * progress)) ** 0.5) - self._reach
        light = light * (1 - self._shadow * ramp(behind_edge + 0.1, 0.1))
        return (light + (self._tone - light) * ramp(behind_edge, self._softness)).astype(np.float32)
