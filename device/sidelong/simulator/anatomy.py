"""The fixed shape and iris texture of one eye, in millimetres. The origin is the corneal apex; z points outwards."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator.noise import bump, field, log_uniform, ramp

TEXTURE_SHAPE = (80, 512)  # rows run from the pupil to the root, columns anticlockwise from +x


@dataclass(frozen=True)
class Anatomy:
    cornea_radius: float
    asphericity: float  # the conic constant: 0 is a sphere, real corneas flatten outwards
    index: float  # refractive
    limbus_radius: float  # horizontal
    limbus_aspect: float  # height over width
    globe_radius: float
    iris_depth: float  # behind the apex, at the iris's root
    iris_bulge: float  # how far the lens pushes the iris's middle forwards
    pupil_offset: tuple[float, float]
    pupil_harmonics: tuple[complex, ...]  # relative ripples of the pupil's outline, from two lobes up

    @classmethod
    def draw(cls, rng: Generator) -> Anatomy:
        def normal(mean: float, spread: float) -> float:
            return mean + spread * float(np.clip(rng.standard_normal(), -2.5, 2.5))

        limbus_radius = normal(5.85, 0.2)
        return cls(
            cornea_radius=normal(7.8, 0.25) + 0.4 * (limbus_radius - 5.85),
            asphericity=normal(-0.2, 0.1),
            index=normal(1.336, 0.004),
            limbus_radius=limbus_radius,
            limbus_aspect=min(normal(0.972, 0.017), 1.0),
            globe_radius=normal(12.0, 0.4),
            iris_depth=normal(3.5, 0.25),
            iris_bulge=rng.uniform(0.0, 0.5),
            pupil_offset=(normal(0, 0.2), normal(0.08, 0.12)),
            pupil_harmonics=(
                complex(normal(-0.008, 0.012), normal(0, 0.011)),  # most pupils are a little taller than wide
                *(complex(normal(0, s), normal(0, s)) for s in (0.005, 0.003, 0.003, 0.002)),
            ),
        )

    def cornea_z(self, radius_squared: Array) -> Array:
        root = np.sqrt(np.maximum(self.cornea_radius**2 - (1 + self.asphericity) * radius_squared, 0))
        return -radius_squared / (self.cornea_radius + root)

    @property
    def limbus_z(self) -> float:
        return float(self.cornea_z(np.array(self.limbus_radius**2)))

    @property
    def centre_z(self) -> float:
        return self.limbus_z - (self.globe_radius**2 - self.limbus_radius**2) ** 0.5

    def limbus_level(self, x: Array, y: Array) -> Array:
        """Returns the distance from the axis, scaled so that the limbus is at 1."""
        return np.sqrt(x * x + np.square(y / self.limbus_aspect)) / self.limbus_radius

    def pupil_outline(self, angles: Array) -> Array:
        """The pupil's radius at each angle, relative to its mean."""
        ripples = ((c * np.exp(1j * lobes * angles)).real for lobes, c in enumerate(self.pupil_harmonics, 2))
        return sum(ripples, np.ones_like(angles))


def iris_texture(rng: Generator) -> Array:
    """Draws a reflectance map with a mean near 1: stroma, fibres, crypts, collarette, furrows, freckles and ruff."""

    def noise(down: int, across: int) -> Array:
        return field(rng, TEXTURE_SHAPE, down, across)

    rows, columns = np.indices(TEXTURE_SHAPE, dtype=np.float32)
    radius = rows / (TEXTURE_SHAPE[0] - 1)
    collarette = radius - rng.uniform(0.2, 0.45) - 0.03 * noise(1, 32) - 0.02 * noise(1, 8)
    outer = ramp(collarette, 0.12)

    pattern = sum(rng.uniform(0.25, 0.7) * noise(*cells) for cells in ((4, 32), (7, 64), (14, 128), (28, 256)))
    pattern += rng.uniform(0.1, 0.8) * (noise(4, 128) + noise(6, 256)) * (1 - rng.uniform(0, 0.8) * outer)
    crypts = ramp(noise(9, 64) + 0.5 * noise(20, 128) - rng.uniform(1.0, 2.4), rng.uniform(0.3, 1.2))
    pattern -= rng.uniform(1, 3.5) * crypts * (0.3 + bump(collarette - 0.05, 0.25))
    pattern += rng.uniform(0, 1.5) * bump(collarette, 0.05)
    pattern *= 1 - rng.uniform(0, 0.7) * ramp(radius - 0.6, 0.6)
    for _ in range(rng.integers(0, 4)):
        furrow = bump(radius - rng.uniform(0.6, 0.92) - 0.02 * noise(1, 8), 0.015)
        pattern += rng.uniform(-2, 1) * furrow * ramp(noise(1, 8), 1)
    wander = (columns + 1.5 * noise(8, 32)) % TEXTURE_SHAPE[1], np.clip(rows + noise(6, 64), 0, TEXTURE_SHAPE[0] - 1)
    pattern = cv2.remap(pattern, *wander, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    tone = log_uniform(rng, 0.04, 0.16) * pattern + rng.uniform(0, 0.06) * noise(2, 8)
    tone += rng.uniform(-0.15, 0.25) * (outer - 0.6) + rng.uniform(-0.3, 0.15) * (radius - 0.5)
    tone -= rng.uniform(0, 0.5) * ramp(noise(8, 64) - 2.5, 0.5)
    tone -= rng.uniform(0, 0.7) * bump(radius + 0.008 * noise(1, 128), rng.uniform(0.01, 0.04))
    return np.exp(tone).astype(np.float32)
