"""Paints the eyeball: pupil, iris, sclera and any contact lens."""

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator.noise import bump, log_uniform, mottle, ramp
from sidelong.simulator.scene import Eye, Scene
from sidelong.simulator.tracing import Tracer

RESTING_PUPIL_MM = 2.0
CLEAR_ZONE_MM = 3.0  # the smallest clear radius that makers leave


def paint_globe(looks: Generator, eye: Eye, scene: Scene, tracer: Tracer, surface: Array) -> tuple[Array, Array]:
    """Brightness relative to the sclera's, and where iris tissue shows, for surface points of shape (3, H, W)."""
    anatomy, pixel_mm = eye.anatomy, 1 / float(scene.view.px_per_mm)
    light = np.random.default_rng([scene.seed, 1])
    x, y = surface[:2] if scene.painted else tracer.onto_iris(surface)
    across, past_pupil, angle = _iris_coordinates(eye, scene, x, y)
    rows, columns = eye.texture.shape
    # Blur away the detail that is finer than a pixel, which would otherwise alias.
    texture = cv2.GaussianBlur(eye.texture, (0, 0), max(0.3, 8 * pixel_mm))
    at = (angle * (columns / (2 * np.pi))) % columns, np.clip(across, 0, 1) * (rows - 1)
    iris = cv2.remap(texture, *(c.astype(np.float32) for c in at), cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    tone = looks.triangular(0.18, 0.65, 0.98)
    iris *= tone * np.clip(1 + light.normal(0, 0.014) * x + light.normal(0, 0.014) * y, 0.5, 1.5)
    pupil = tone * looks.triangular(0.02, 0.1, 0.72) * (1 + looks.uniform(0, 0.08) * mottle(light, x, y, 2, 2))
    inside = pupil + (iris - pupil) * ramp(past_pupil, max(1.5 * pixel_mm, 0.06))

    level = anatomy.limbus_level(surface[0], surface[1])
    level[surface[2] < anatomy.centre_z] = 2
    past_limbus = (level - 1) * anatomy.limbus_radius
    inside *= 1 - looks.uniform(-0.08, 0.25) * bump(past_limbus + 0.3, looks.uniform(0.3, 1.0))
    sclera = 1 - looks.uniform(0, 0.45) * ramp(past_limbus - 4, 7)
    sclera += looks.uniform(0, 0.04) * mottle(looks, surface[0], surface[1], 2, 2)
    veins = bump(mottle(looks, surface[0], surface[1], 3.5, 1.8), 0.12)
    sclera *= 1 - looks.uniform(0, 0.1) * veins * ramp(past_limbus - 1, 2)
    softness = max(1.5 * pixel_mm, looks.triangular(0.15, 0.9, 2.0))
    opaque = ramp(past_limbus, softness * log_uniform(light, 0.85, 1.15))
    globe = inside + (sclera - inside) * opaque
    if scene.contact_lens:
        globe = paint_lens(np.random.default_rng([eye.looks, 3]), globe, surface, tone, scene)
    return globe, (level < 1) & (past_pupil > 0)


def pupil_contour(eye: Eye, scene: Scene, tracer: Tracer, angles: Array) -> Array:
    radius = scene.pupil_radius_mm * eye.anatomy.pupil_outline(angles)
    offset = np.array(eye.anatomy.pupil_offset)[:, None]
    outline = offset + radius * np.stack([np.cos(angles), np.sin(angles)])
    return tracer.project(tracer.on_cornea(outline)) if scene.painted else tracer.project_iris(outline)


def _iris_coordinates(eye: Eye, scene: Scene, x: Array, y: Array) -> tuple[Array, Array, Array]:
    """The share of the way from pupil to root, the distance past the pupil in mm, and the angle on the texture."""
    anatomy = eye.anatomy
    offset_x, offset_y = anatomy.pupil_offset
    x, y = x - offset_x, y - offset_y
    radius, angle = np.sqrt(x * x + y * y) + 1e-6, np.arctan2(y, x)
    outline = anatomy.pupil_outline(np.linspace(-np.pi, np.pi, 1024)).astype(np.float32)
    pupil = scene.pupil_radius_mm * outline[np.rint((angle + np.pi) * (1023 / (2 * np.pi))).astype(np.intp)]
    root = anatomy.limbus_radius - (x * offset_x + y * offset_y) / radius
    across = np.clip((radius - pupil) / (root - pupil), 0, 1)
    # Tissue does not stretch evenly as the pupil changes: it bunches, and shears a little.
    tissue = np.random.default_rng([eye.looks, 2])
    strain = (scene.pupil_radius_mm - RESTING_PUPIL_MM) * across * (1 - across)
    bunching = tissue.normal(0.08, 0.06) + 0.05 * np.sin(2 * angle + tissue.uniform(0, 6.3))
    shear = 0.04 * np.sin(3 * angle + tissue.uniform(0, 6.3))
    return across + strain * bunching, radius - pupil, angle + strain * shear


def paint_lens(rng: Generator, globe: Array, surface: Array, iris_tone: float, scene: Scene) -> Array:
    """Adds a contact lens. It lies on the cornea, so its pattern is neither refracted nor stretched by the pupil."""
    x, y = surface[0] - rng.normal(0, 0.2), surface[1] - rng.normal(-0.1, 0.2)
    radius = np.sqrt(x * x + y * y)
    pixel_mm = 1 / float(scene.view.px_per_mm)
    rim = bump(radius - rng.uniform(6.8, 7.2), max(0.08, pixel_mm))
    globe = globe * (1 - rng.uniform(0.03, 0.2) * rim)
    if scene.contact_lens == "clear":
        return globe

    # Pigment is printed in dots, which gather into spokes and close up into a ring at the edge.
    inner, outer = CLEAR_ZONE_MM + rng.uniform(0, 0.7), rng.uniform(5.9, 6.5)
    dot_mm, spoke_mm = rng.uniform(0.12, 0.25), rng.uniform(0.25, 0.6)
    spokes = mottle(rng, radius, 4.5 * np.arctan2(y, x), rng.uniform(1.0, 3.0), spoke_mm)
    density = rng.uniform(-0.3, 0.4) + rng.uniform(0.3, 0.9) * spokes + rng.uniform(0, 2) * bump(radius - outer, 0.5)
    dots = ramp(density + mottle(rng, x, y, dot_mm, dot_mm), 0.6)
    cover = rng.uniform(0.7, 1) * dots * ramp(radius - inner + 0.15 * spokes, 0.3) * ramp(outer - radius, 0.15)
    pigment = iris_tone * (rng.uniform(0.15, 0.55) if rng.random() < 0.7 else rng.uniform(1.5, 2.0))
    return globe + (pigment - globe) * cover * scene.lens_strength
