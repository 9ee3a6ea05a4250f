"""Lashes, brows and stray hair, as curves in space. Each function returns how much of each pixel they cover."""

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator.face import Face
from sidelong.simulator.noise import log_uniform
from sidelong.simulator.tracing import Viewpoint

ALONG = np.linspace(0, 1, 7)


def strokes(view: Viewpoint, curves: Array, width_mm: float) -> Array:
    """Coverage of pixel curves of shape (count, points, 2)."""
    layer = np.zeros((view.height, view.width), np.uint8)
    width_px = width_mm * view.px_per_mm
    # OpenCV's smoothed lines come out about a pixel wider than asked.
    thickness = max(1, round(width_px - 0.7))
    fixed_point = np.rint(np.clip(curves, -2e4, 2e4) * 16).astype(np.int32)
    cv2.polylines(layer, list(fixed_point), False, 255, thickness, cv2.LINE_AA, 4)
    return layer * np.float32(min(1.0, width_px / 1.2) / 255)


def _strands(face: Face, roots: Array, heading: Array, curl: Array, width_mm: float) -> Array:
    curves = face.project(roots[..., None] + heading[..., None] * ALONG + curl[..., None] * ALONG**2)
    view = face.tracer.view
    return np.maximum(strokes(view, curves[:, :5], width_mm), strokes(view, curves[:, 4:], 0.6 * width_mm))


def lashes(rng: Generator, face: Face, upper: bool) -> Array:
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


def brow(rng: Generator, face: Face) -> Array:
    count = int(rng.integers(60, 450))
    u = rng.uniform(-24, 24, count)
    v = rng.uniform(11, 22) - rng.uniform(0, 0.012) * u * u + rng.normal(0, rng.uniform(1, 2.6), count)
    angle = rng.choice([0.3, np.pi - 0.3]) + rng.normal(0, 0.3) + rng.normal(0, 0.25, count)
    heading = np.stack([np.cos(angle), np.sin(angle), np.full(count, 0.2)]) * rng.uniform(3, 8, count)
    return _strands(face, face.on_skin(u, v), heading, rng.normal(0, 0.7, (3, count)), rng.uniform(0.06, 0.2))


def fringe(rng: Generator, face: Face) -> Array:
    count = int(log_uniform(rng, 2, 90))
    roots = np.stack([rng.normal(rng.uniform(-25, 25), 5, count), np.full(count, 32.0), np.full(count, 16.0)])
    heading = np.stack([rng.normal(rng.normal(0, 8), 3, count), -rng.uniform(10, 36, count), np.zeros(count)])
    return _strands(face, roots, heading, rng.normal(0, 2.5, (3, count)), rng.uniform(0.06, 0.16))
