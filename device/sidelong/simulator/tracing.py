"""Rays from a pinhole camera to the eye's surface, and on through the cornea to the iris.

Vectors are arrays of shape (3, ...) in the eye's frame (see `anatomy`).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.geometry.direction import direction, rotation_onto
from sidelong.simulator.anatomy import Anatomy

MISS = 1e4  # the length given to a ray that hits nothing


def dot(a: Array, b: Array) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def rotate(rotation: Array, vectors: Array) -> Array:
    return np.einsum("ij,j...->i...", rotation.astype(vectors.dtype), vectors)


@dataclass(frozen=True)
class Viewpoint:
    """A camera, and the direction of the eye's optical axis relative to it."""

    width: int
    height: int
    x: float  # where the middle of the limbus appears
    y: float
    px_per_mm: float
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    roll_deg: float = 0.0  # anticlockwise in the picture
    distance_mm: float = 300.0


@dataclass(frozen=True)
class Tracer:
    anatomy: Anatomy
    view: Viewpoint

    @cached_property
    def to_camera(self) -> Array:
        return rotation_onto(direction(self.view.yaw_deg, self.view.pitch_deg), self.view.roll_deg)

    def _towards(self, points: Array) -> Array:
        """Returns the vector from the pinhole to each point."""
        pinhole = self.to_camera[2] * self.view.distance_mm + [0, 0, self.anatomy.limbus_z]
        return np.stack([points[i] - float(pinhole[i]) for i in range(3)])

    def project(self, points: Array) -> Array:
        """Pixel positions, shape (..., 2)."""
        x, y, z = rotate(self.to_camera, self._towards(points))
        scale = self.view.px_per_mm * self.view.distance_mm / np.maximum(-z, 1)
        return np.stack([self.view.x + x * scale, self.view.y - y * scale], axis=-1)

    @cached_property
    def rays(self) -> tuple[Array, Array]:
        """Each pixel's ray: a point on it near the eye, which keeps float32 exact enough, and its unit heading."""
        view = self.view
        columns, rows = np.meshgrid(np.arange(view.width, dtype=np.float32), np.arange(view.height, dtype=np.float32))
        across, up = (columns - float(view.x)) / float(view.px_per_mm), (float(view.y) - rows) / float(view.px_per_mm)
        start = rotate(self.to_camera.T, np.stack([across, up, np.zeros_like(up)]))
        start[2] += self.anatomy.limbus_z
        heading = self._towards(start)
        return start, heading / np.sqrt(dot(heading, heading))

    @cached_property
    def length_to_eye(self) -> Array:
        """How far along each ray the cornea or the sclera lies, or MISS."""
        eye, (start, heading) = self.anatomy, self.rays
        q, radius = eye.asphericity, eye.cornea_radius
        cornea = _first_root(
            1 + q * heading[2] ** 2,
            dot(start, heading) + (q * start[2] + radius) * heading[2],
            dot(start, start) + (q * start[2] + 2 * radius) * start[2],
        )
        cornea[start[2] + cornea * heading[2] < eye.limbus_z - 0.5] = MISS
        centred = np.stack([start[0], start[1], start[2] - eye.centre_z])
        return np.minimum(cornea, _first_root(1.0, dot(centred, heading), dot(centred, centred) - eye.globe_radius**2))

    def onto_iris(self, surface: Array) -> Array:
        """Where the rays that enter the cornea at `surface` land on the iris: x and y, shape (2, ...)."""
        eye = self.anatomy
        heading = self._towards(surface)
        heading /= np.sqrt(dot(heading, heading))
        normal = np.stack([surface[0], surface[1], (1 + eye.asphericity) * surface[2] + eye.cornea_radius])
        normal /= np.sqrt(dot(normal, normal))
        cos_in = np.clip(-dot(heading, normal), 0, 1)
        cos_out = np.sqrt(1 - (1 - cos_in**2) / eye.index**2)
        bent = heading / eye.index + (cos_in / eye.index - cos_out) * normal
        slope = bent[:2] / np.maximum(-bent[2], 0.05)
        flat = surface[:2] + slope * np.maximum(surface[2] + eye.iris_depth, 0)
        lift = eye.iris_bulge * np.maximum(1 - (flat[0] ** 2 + flat[1] ** 2) / eye.limbus_radius**2, 0)
        return flat - slope * lift

    def on_cornea(self, xy: Array) -> Array:
        return np.stack([xy[0], xy[1], self.anatomy.cornea_z(xy[0] ** 2 + xy[1] ** 2)])

    def project_iris(self, xy: Array) -> Array:
        """The pixels at which points of the iris are seen."""
        entry = xy.copy()
        for _ in range(20):
            entry += 0.7 * (xy - self.onto_iris(self.on_cornea(entry)))
            entry *= np.minimum(1, 1.1 * self.anatomy.limbus_radius / np.maximum(np.hypot(*entry), 1e-6))
        return self.project(self.on_cornea(entry))

    def limbus_contour(self, angles: Array) -> Array:
        ring = self.anatomy.limbus_radius * np.stack([np.cos(angles), self.anatomy.limbus_aspect * np.sin(angles)])
        return self.project(self.on_cornea(ring))


def _first_root(a: Array | float, half_b: Array, c: Array) -> Array:
    discriminant = half_b * half_b - a * c
    return np.where(discriminant > 0, (-half_b - np.sqrt(np.abs(discriminant))) / a, np.float32(MISS))
