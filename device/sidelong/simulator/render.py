"""Renders one image of an eye with its exact labels, or a frame with no eye."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator import reflections
from sidelong.simulator.face import Face, draw_brow, draw_fringe, draw_lashes, paint_skin
from sidelong.simulator.globe import paint_globe, pupil_contour
from sidelong.simulator.noise import bump, field, log_uniform, mottle, ramp
from sidelong.simulator.scene import Eye, Scene
from sidelong.simulator.sensor import expose
from sidelong.simulator.tracing import Tracer

CONTOUR_ANGLES = np.arange(64) * (2 * np.pi / 64)


@dataclass(frozen=True)
class Picture:
    image: Array  # uint8
    mask: Array  # bool: iris tissue in plain view
    opening: Array  # bool: the globe between the lids
    clear: Array  # bool: the part of the opening with no hair, glint or frame over it
    pupil: Array  # 64 x 2 pixels: the whole outline, hidden parts too
    limbus: Array
    face: Face
    past_lashes: Array  # the share of each pixel's light that the lashes let through


def render(eye: Eye, scene: Scene) -> Picture:
    """The same eye and scene always give the same picture."""
    view = scene.view
    looks, rng = np.random.default_rng(eye.looks), np.random.default_rng(scene.seed)
    tracer = Tracer(eye.anatomy, view)
    face = Face.draw(looks, tracer, scene)
    surface, (u, v, _), on_globe = face.surface()
    upper, lower = face.lids(u)
    ripple = looks.uniform(0, 0.07) * mottle(looks, u, v, 1.5, 3)
    above, below = v - upper + ripple, lower - v + ripple
    from_middle = np.abs(u - face.middle_u) - face.half_width
    inside = np.minimum(-np.maximum(above, below), -from_middle)

    globe, tissue = paint_globe(looks, eye, scene, tracer, surface)
    globe *= 1 - looks.uniform(0, 0.7) * bump(above, log_uniform(looks, 0.3, 3.0))
    globe *= 1 - looks.uniform(-0.1, 0.25) * bump(below, log_uniform(looks, 0.15, 0.8))
    glints = reflections.glints(rng, tracer, scene.clutter, scene.lamp_swing) * (not scene.switched_lamps)
    skin_tone = looks.triangular(0.45, 1.05, 1.6)
    corner = skin_tone * looks.uniform(0.45, 0.95) * (1 + 0.12 * mottle(looks, u, v, 1, 1))
    skin = skin_tone * paint_skin(looks, u, v, above, below, ramp(-from_middle + 1, 6))
    lid_edge = max(1.5 / float(view.px_per_mm), log_uniform(looks, 0.06, 0.4))
    light = skin + (np.where(on_globe, globe + glints, corner) - skin) * ramp(inside, lid_edge)

    lashes = np.maximum(draw_lashes(looks, face, upper=True), draw_lashes(looks, face, upper=False))
    light *= (past_lashes := 1 - looks.uniform(0.35, 0.95) * lashes)
    light *= 1 - looks.uniform(0.3, 0.9) * draw_brow(looks, face)
    shine, cover = reflections.wet_highlights(rng, face), lashes
    if rng.random() < 0.25 * scene.clutter:
        fringe = draw_fringe(rng, face)
        light *= 1 - 0.8 * fringe
        cover = np.maximum(cover, fringe)
    if scene.spectacles:
        frame, glare = reflections.spectacles(rng, face)
        light += (rng.triangular(0, 0.05, 1) - light) * frame + rng.uniform(0, 0.3)
        shine, cover = shine + glare * (not scene.switched_lamps), np.maximum(cover, frame)
    light = (light * reflections.shadows(rng, view, scene.clutter) + shine) * scene.exposure

    opening = on_globe & (inside > 0)
    clear = opening & (cover < 0.35) & (glints + shine < 0.2)
    return Picture(
        image=expose(rng, light, scene.blur_mm * view.px_per_mm, scene.noise),
        mask=clear & tissue,
        opening=opening,
        clear=clear,
        pupil=pupil_contour(eye, scene, tracer, CONTOUR_ANGLES),
        limbus=tracer.limbus_contour(CONTOUR_ANGLES),
        face=face,
        past_lashes=cv2.GaussianBlur(past_lashes, (0, 0), max(scene.blur_mm * view.px_per_mm, 0.2)),
    )


def eyeless_frame(rng: Generator, width: int, height: int) -> Array:
    """Draws clouds, discs, boxes, strokes and lettering, as negative examples for the networks."""
    light = np.full((height, width), rng.uniform(0.1, 0.9), np.float32)
    for cells in (3, 8, 24, 64):
        light += rng.uniform(0, 0.15) * rng.integers(2) * field(rng, light.shape, cells, cells)
    for _ in range(int(log_uniform(rng, 1, 60)) - 1):
        a, b = (tuple(int(c) for c in rng.integers(0, [width, height])) for _ in range(2))
        tone, size, kind = rng.uniform(0, 1.1), int(log_uniform(rng, 2, width / 3)), rng.integers(4)
        if kind == 0:
            cv2.ellipse(light, a, (size, int(size * rng.uniform(0.4, 1))), rng.uniform(0, 180), 0, 360, tone, -1)
        elif kind == 1:
            cv2.rectangle(light, a, (a[0] + size, a[1] + int(size * rng.uniform(0.2, 3))), tone, -1)
        elif kind == 2:
            cv2.line(light, a, b, tone, 1 + size // 8)
        else:
            letters = np.zeros(light.shape, np.uint8)
            cv2.putText(letters, "".join(rng.choice(list("O0o@8QeAx"), 4)), a, 0, size / 20, 255, 1 + size // 12)
            light[letters > 127] = tone
    return expose(rng, light, log_uniform(rng, 0.3, 3), log_uniform(rng, 0.002, 0.1))
