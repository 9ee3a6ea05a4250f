"""Glints on the cornea, highlights on wet lids, spectacles and shadows."""

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.recognition.segmentation.ellipse import unit_circle
from sidelong.simulator.face import Face, strokes
from sidelong.simulator.noise import bump, log_uniform, ramp
from sidelong.simulator.tracing import Tracer, Viewpoint, rotate


def _spots(view: Viewpoint, centres: Array, radii_mm: Array, strengths: Array) -> Array:
    layer = np.zeros((view.height, view.width), np.float32)
    for (x, y), (wide, tall), strength in zip(centres, radii_mm * view.px_per_mm, strengths, strict=True):
        reach = 4 * max(wide, tall) + 2
        left, right = np.clip([x - reach, x + reach], 0, view.width).astype(int)
        top, bottom = np.clip([y - reach, y + reach], 0, view.height).astype(int)
        across = (np.arange(left, right) - x) / max(wide, 0.5)
        down = (np.arange(top, bottom)[:, None] - y) / max(tall, 0.5)
        distance = np.hypot(across, down)
        faintness = min(1.0, wide * tall / 0.25)
        layer[top:bottom, left:right] += strength * faintness * (bump(distance, 0.85) + 0.04 * bump(distance, 2.0))
    return layer


def glints(rng: Generator, tracer: Tracer, clutter: float, lamp_swing: float) -> Array:
    """Renders the lamps' reflections. Each lies where the cornea's normal bisects the directions to camera and lamp."""
    middle = rng.normal(0, 0.08 + 0.2 * clutter * rng.random(), 2)
    kind = rng.random()
    if kind < 0.35:
        count = int(rng.integers(6, 15))
        offsets = middle + unit_circle(count) * (rng.uniform(0.09, 0.24) if kind < 0.25 else rng.uniform(0.25, 0.6))
    else:
        count = int(rng.integers(1, 5) if kind < 0.95 else 0)
        offsets = middle + rng.normal(0, 0.05 + 0.15 * clutter, (count, 2))
    radii = np.full((count, 2), log_uniform(rng, 0.09, 0.3 + 0.25 * clutter * (count < 5))) * rng.uniform(0.8, 1.2, 2)
    strengths = np.full(count, log_uniform(rng, 1.2, 6))
    if rng.random() < 0.3:  # fainter copies, from the camera's window and the eye's own lens
        offsets = np.concatenate([offsets, middle + (offsets - middle) * rng.uniform(0.4, 2.0)])
        radii, strengths = np.concatenate([radii, 0.6 * radii]), np.concatenate([strengths, 0.08 * strengths])
    normals = rotate(tracer.to_camera.T, np.concatenate([offsets.T, np.ones((1, len(offsets)))]))
    normals += lamp_swing * (np.array([0, 0, 1]) - tracer.to_camera[2])[:, None]
    xy = tracer.anatomy.cornea_radius * normals[:2] / np.linalg.norm(normals, axis=0)
    xy *= np.minimum(1, 6.8 / np.maximum(np.hypot(*xy), 1e-6))
    return _spots(tracer.view, tracer.project(tracer.on_cornea(xy)), radii, strengths)


def wet_highlights(rng: Generator, face: Face) -> Array:
    count = int(rng.integers(0, 10))
    u = np.concatenate([rng.normal(rng.normal(0, 2), 1.6, count), face.middle_u + rng.normal(0, 8, count // 2)])
    centres = face.project(face.on_skin(u, face.lids(u)[1] + rng.normal(0, 0.12, len(u))))
    radii = rng.uniform([0.08, 0.06], [0.4, 0.14], (len(u), 2))
    return _spots(face.tracer.view, centres, radii, rng.uniform(0.2, 1.5, len(u)))


def spectacles(rng: Generator, face: Face) -> tuple[Array, Array]:
    """Returns the frame's coverage of each pixel, and the light that the lens reflects."""
    view = face.tracer.view
    ring = unit_circle(48)[np.r_[:48, 0]]
    outline = np.sign(ring) * np.abs(ring) ** rng.uniform(0.45, 1) * rng.uniform([20, 10], [28, 19])
    outline += rng.normal(0, 3, 2)
    frame = strokes(view, face.project(np.vstack([outline.T, np.full(49, 20.0)]))[None], rng.uniform(0.6, 3.5))

    middle = np.array([view.x, view.y])
    count = int(rng.integers(0, 4))
    centres = middle + rng.normal(0, 8, (count, 2)) * view.px_per_mm
    radii = rng.uniform(0.3, 1.8, (count, 1)) * rng.uniform(0.7, 1.3, (count, 2))
    glare = _spots(view, centres, radii, rng.uniform(0.2, 4, count))
    if rng.random() < 0.5:
        angles = rng.uniform(0, 6.3) + rng.uniform(-1, 1, rng.integers(1, 14)) * rng.uniform(1, 3.1)
        reach = rng.uniform([2, 9], [8, 22], (len(angles), 2)) * view.px_per_mm
        streaks = middle + reach[..., None] * np.stack([np.cos(angles), np.sin(angles)], axis=1)[:, None]
        glare += log_uniform(rng, 0.08, 2) * cv2.GaussianBlur(
            strokes(view, streaks, rng.uniform(0.12, 0.45)), (0, 0), 0.8
        )
    return frame, glare


def shadows(rng: Generator, view: Viewpoint, clutter: float) -> Array:
    """Uneven light as a factor for each pixel: a slope, a vignette, and dark shapes away from the eye."""
    x = (np.arange(view.width, dtype=np.float32) - float(view.x)) / float(view.px_per_mm)
    y = (np.arange(view.height, dtype=np.float32)[:, None] - float(view.y)) / float(view.px_per_mm)
    slope = 0.005 + 0.022 * clutter
    light = np.exp(0.9 * np.tanh(rng.normal(0, slope) * x + rng.normal(0, slope) * y))
    light /= 1 + clutter * rng.random() * (np.square(x - rng.normal(0, 5)) + np.square(y - rng.normal(0, 5))) / 400
    for _ in range(rng.poisson(3 * clutter)):
        radius, angle = log_uniform(rng, 0.7, 25), rng.uniform(0, 6.3)
        away = radius + rng.uniform(9, 35)
        distance = np.sqrt(np.square(x - float(away * np.cos(angle))) + np.square(y - float(away * np.sin(angle))))
        light *= 1 - rng.uniform(0.3, 0.95) * ramp(radius - distance, log_uniform(rng, 0.3, 7))
    return light
