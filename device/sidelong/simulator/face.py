"""Lids, skin and hair. The head's frame has its origin at the globe's centre, u across, v up and w forwards, in mm."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.recognition.geometry.direction import direction, rotation_onto
from sidelong.simulator.noise import bump, log_uniform, mottle, ramp
from sidelong.simulator.scene import Scene
from sidelong.simulator.tracing import Tracer, Viewpoint, rotate

STRAND_STEPS = np.linspace(0, 1, 7)


@dataclass(frozen=True)
class Face:
    """The lids lie on the globe, which stands out of a flat face."""

    tracer: Tracer
    from_eye: Array  # rotation from the eye's frame
    plane_w: float
    middle_u: float
    half_width: float
    corner_v: float
    slope: float
    rise: float  # of the upper lid, from the corners
    drop: float  # of the lower lid
    skews: tuple[float, float]
    roundness: float

    @classmethod
    def draw(cls, rng: Generator, tracer: Tracer, scene: Scene) -> Face:
        from_eye = rotation_onto(direction(*scene.eye_in_head_deg))
        iris_u, iris_v, _ = from_eye[:, 2] * (tracer.anatomy.limbus_z - tracer.anatomy.centre_z)
        below = scene.lower_lid_mm * rng.uniform(0.15, 0.75)
        return cls(
            tracer,
            from_eye,
            plane_w=rng.uniform(3.0, 7.5),
            middle_u=0.3 * float(iris_u) + rng.uniform(-1.5, 1.5),
            half_width=rng.uniform(10.5, 15.5),
            corner_v=float(iris_v) - below,
            slope=rng.normal(0, 0.07),
            rise=scene.upper_lid_mm + below,
            drop=scene.lower_lid_mm - below,
            skews=(rng.uniform(-0.35, 0.35), rng.uniform(-0.35, 0.35)),
            roundness=rng.uniform(0, 0.5),
        )

    def lids(self, u: Array) -> tuple[Array, Array]:
        """The upper and the lower margin's v. They cross at the corners."""
        t = np.clip((u - self.middle_u) / self.half_width, -1.3, 1.3)
        arch = (1 - t * t) * (1 + self.roundness * t * t)
        base = self.corner_v + self.slope * u
        return base + self.rise * arch * (1 + self.skews[0] * t), base - self.drop * arch * (1 + self.skews[1] * t)

    def surface(self) -> tuple[Array, Array, Array]:
        """Returns the point that each pixel sees, in the eye's frame and the head's, and whether it is on the globe."""
        start, heading = self.tracer.rays
        centre = np.array([0, 0, self.tracer.anatomy.centre_z], np.float32)[:, None, None]
        head_start, head_heading = rotate(self.from_eye, start - centre), rotate(self.from_eye, heading)
        to_plane = (head_start[2] - self.plane_w) / np.maximum(-head_heading[2], 0.1)
        length = np.minimum(self.tracer.length_to_eye, to_plane)
        return start + length * heading, head_start + length * head_heading, length < to_plane

    def project(self, points: Array) -> Array:
        """Pixel positions of points in the head's frame."""
        in_eye = rotate(self.from_eye.T, points)
        in_eye[2] += self.tracer.anatomy.centre_z
        return self.tracer.project(in_eye)

    def on_skin(self, u: Array, v: Array) -> Array:
        """Points of the face, in the head's frame."""
        globe = np.sqrt(np.maximum((self.tracer.anatomy.globe_radius + 0.5) ** 2 - u * u - v * v, 0))
        return np.stack([u, v, np.maximum(globe, self.plane_w)])


def paint_skin(rng: Generator, u: Array, v: Array, above: Array, below: Array, along: Array) -> Array:
    """Relative brightness. `above` and `below` are distances past each lid's margin; `along` fades at the corners."""
    skin = 1 + rng.uniform(0, 0.1) * mottle(rng, u, v, 14, 11) + rng.uniform(0, 0.04) * mottle(rng, u, v, 2.5, 2)
    skin += rng.uniform(0, 0.05) * mottle(rng, u, v, 0.35, 0.3)
    outside = np.maximum(above, below)
    wobble = mottle(rng, u, v, 6, 6)
    skin += rng.uniform(0, 0.06) * mottle(rng, u, outside, rng.uniform(1, 6), rng.uniform(0.25, 0.8)) * bump(outside, 8)
    skin *= 1 - rng.uniform(-0.1, 0.35) * bump(outside, rng.uniform(2, 10))
    for distance, depth in ((above, 0.65), (above, 0.25), (below, 0.2)):
        crease = distance - rng.uniform(1.0, 6.0) + 0.2 * wobble
        width = log_uniform(rng, 0.12, 0.9)
        fold = bump(crease, width) + rng.uniform(0, 0.5) * bump(crease, 2) * ramp(-crease, width)
        skin *= 1 - depth * rng.random() ** 1.5 * along * np.minimum(fold, 1.2)
    lash_line = bump(above - rng.triangular(0, 0, 1.2), log_uniform(rng, 0.12, 1.0))
    skin *= 1 - rng.uniform(0, 0.85) * along * lash_line * np.clip(1 + 0.25 * mottle(rng, u, v, 0.4, 0.8), 0, 1.1)
    rim = rng.uniform(0.4, 1.6)
    skin *= 1 + rng.uniform(-0.3, 0.25) * along * bump(below - rim / 2, rim / 2)
    skin *= 1 - rng.triangular(0, 0, 0.6) * along * bump(below - rim, rng.uniform(0.25, 0.8))
    return skin * (1 - rng.uniform(0, 0.3) * along * bump(below, rng.uniform(0.08, 0.3)))


def strokes(view: Viewpoint, curves: Array, width_mm: float) -> Array:
    """Draws curves of shape (count, points, 2), and returns their coverage of each pixel."""
    layer = np.zeros((view.height, view.width), np.uint8)
    width_px = width_mm * view.px_per_mm
    # OpenCV's smoothed lines come out about a pixel wider than asked.
    thickness = max(1, round(width_px - 0.7))
    fixed_point = np.rint(np.clip(curves, -2e4, 2e4) * 16).astype(np.int32)
    cv2.polylines(layer, list(fixed_point), False, 255, thickness, cv2.LINE_AA, 4)
    return layer * np.float32(min(1.0, width_px / 1.2) / 255)


def _strands(face: Face, roots: Array, heading: Array, curl: Array, width_mm: float) -> Array:
    curves = face.project(roots[..., None] + heading[..., None] * STRAND_STEPS + curl[..., None] * STRAND_STEPS**2)
    view = face.tracer.view
    return np.maximum(strokes(view, curves[:, :5], width_mm), strokes(view, curves[:, 4:], 0.6 * width_mm))


def draw_lashes(rng: Generator, face: Face, upper: bool) -> Array:
    count = int(rng.integers(15, 210) if upper else rng.integers(3, 75))
    t = rng.uniform(-0.92, 0.92, count)
    u = face.middle_u + face.half_width * t
    if upper:
        v = face.lids(u)[0] + max(0, rng.uniform(-1.5, 1.0)) + rng.uniform(0, rng.uniform(0.2, 1.0), count)
        lift, curl, length = rng.uniform(-0.85, 0.5), rng.uniform(-0.1, 0.6), rng.uniform(3, 9)
    else:
        v = face.lids(u)[1] - rng.uniform(0.6, 1.6) - rng.uniform(0, 0.5, count)
        lift, curl, length = rng.uniform(-0.6, 0.3), rng.uniform(-0.5, 0), rng.uniform(2, 6)
    lengths = length * rng.uniform(0.45, 1.1, count) * (1 - 0.4 * t * t)
    clumps = rng.uniform(0, 0.16) * np.sin(u * rng.uniform(2, 6) + rng.uniform(0, 6.3))
    sideways = rng.uniform(0.1, 0.8) * t + rng.normal(0, 0.3) + clumps + rng.normal(0, rng.uniform(0.03, 0.2), count)
    heading = np.stack([sideways, lift + rng.normal(0, rng.uniform(0.05, 0.25), count), np.full(count, 0.7)])
    bend = np.stack([rng.normal(0, 0.08, count) + 0.15 * t, curl + rng.normal(0, 0.08, count), np.full(count, -0.1)])
    width = log_uniform(rng, 0.06, 0.25 if upper else 0.14)
    cover = _strands(face, face.on_skin(u, v), heading * lengths, bend * lengths, width)
    defocus_mm = log_uniform(rng, 0.01, 0.09)  # lashes stand in front of the plane of focus
    return cv2.GaussianBlur(cover, (0, 0), max(0.2, defocus_mm * face.tracer.view.px_per_mm))


def draw_brow(rng: Generator, face: Face) -> Array:
    count = int(rng.integers(60, 450))
    u = rng.uniform(-24, 24, count)
    v = rng.uniform(11, 22) - rng.uniform(0, 0.012) * u * u + rng.normal(0, rng.uniform(1, 2.6), count)
    angle = rng.choice([0.3, np.pi - 0.3]) + rng.normal(0, 0.3) + rng.normal(0, 0.25, count)
    heading = np.stack([np.cos(angle), np.sin(angle), np.full(count, 0.2)]) * rng.uniform(3, 8, count)
    return _strands(face, face.on_skin(u, v), heading, rng.normal(0, 0.7, (3, count)), rng.uniform(0.06, 0.2))


def draw_fringe(rng: Generator, face: Face) -> Array:
    count = int(log_uniform(rng, 2, 90))
    roots = np.stack([rng.normal(rng.uniform(-25, 25), 5, count), np.full(count, 32.0), np.full(count, 16.0)])
    heading = np.stack([rng.normal(rng.normal(0, 8), 3, count), -rng.uniform(10, 36, count), np.zeros(count)])
    return _strands(face, roots, heading, rng.normal(0, 2.5, (3, count)), rng.uniform(0.06, 0.16))
