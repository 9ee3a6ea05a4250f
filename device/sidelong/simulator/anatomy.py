"""The lasting shape of one eye. Lengths in millimetres; the origin is the corneal apex and z points out of the eye."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array


@dataclass(frozen=True)
class Anatomy:
    cornea_radius: float
    asphericity: float  # the conic constant: 0 is a sphere, real corneas flatten outwards
    index: float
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
        """0 on the axis, 1 on the limbus."""
        return np.sqrt(x * x + np.square(y / self.limbus_aspect)) / self.limbus_radius

    def pupil_outline(self, angles: Array) -> Array:
        """The pupil's radius at each angle, relative to its mean."""
        ripples = ((c * np.exp(1j * lobes * angles)).real for lobes, c in enumerate(self.pupil_harmonics, 2))
        return sum(ripples, np.ones_like(angles))
