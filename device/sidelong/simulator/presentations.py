"""What can be presented to a simulated camera: a live eye, or an attack with a print, screen, lens or false eye."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, get_args

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.simulator import reflections
from sidelong.simulator.animation import Animation, Moment
from sidelong.simulator.noise import field, ramp
from sidelong.simulator.scene import Eye, Scene
from sidelong.simulator.tracing import Tracer, Viewpoint

Medium = Literal["toner", "ink", "electronic_paper"]
# The darkest tone, as a share of the white. Toner's carbon absorbs infrared; most of an inkjet's dyes do not.
BLACKS = {"toner": (0.04, 0.3), "ink": (0.35, 0.7), "electronic_paper": (0.06, 0.15)}
ELECTRONIC_GREYS = 16
OVERSAMPLING = 2
ACRYLIC_INDEX = 1.49
BonaFide = Literal["live", "clear_lens", "spectacles"]
Print = Literal["print", "bent_print", "cut_out_print", "domed_print"]
Screen = Literal["screen_still", "screen_video"]
Presentation = Literal[BonaFide, Print, Screen, "false_eye", "patterned_lens"]
PRESENTATIONS: tuple[Presentation, ...] = get_args(Presentation)
ATTACKS = tuple(each for each in PRESENTATIONS if each not in get_args(BonaFide))

Light = Callable[[Moment], Array]  # what reaches the sensor, in units of full scale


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
            tone = _halftone(rng, tone, OVERSAMPLING * px_per_mm)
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


class HeldSheet:
    """One camera's view of a sheet that shows the frontal `original`, life size."""

    def __init__(self, sheet: Sheet, original: Animation, view: Viewpoint) -> None:
        self._sheet, self._px_per_mm = sheet, original.scene.view.px_per_mm
        rng = np.random.default_rng([sheet.seed, 1])
        anatomy = original.eye.anatomy
        tracer = Tracer(replace(anatomy, index=ACRYLIC_INDEX, iris_depth=-anatomy.limbus_z, iris_bulge=0.0), view)
        start, heading = tracer.rays
        xy = self._hits(rng.uniform(0, np.pi), start, heading, anatomy.limbus_z)
        glints = reflections.glints(rng, tracer, clutter=0.0, lamp_swing=original.scene.lamp_swing)
        self._shine = glints if sheet.dome or sheet.glossy else np.zeros_like(glints)
        if sheet.dome:
            surface = start + tracer.length_to_eye * heading
            on_dome = (tracer.length_to_eye < anatomy.globe_radius) & (surface[2] > anatomy.limbus_z)
            xy = np.where(on_dome, tracer.onto_iris(surface), xy)
        source = original.scene.view
        at = np.dstack([source.x + xy[0] * self._px_per_mm, source.y - xy[1] * self._px_per_mm])
        self._at = (OVERSAMPLING * (at + 0.5) - 0.5).astype(np.float32)
        self._lit = rng.uniform(0.8, 1.0) * reflections.shadows(rng, view, clutter=0.0)
        if sheet.cut_out:
            hole = ramp(1 - Ellipse.through(original.picture.pupil).level(at), 0.05).astype(np.float32)
            self._lit, self._shine = self._lit * (1 - hole), hole * (0.04 + glints)

    def _hits(self, bend_angle: float, start: Array, heading: Array, plane_z: float) -> Array:
        """Returns where each ray meets the sheet, which curves along one direction as paper does."""
        across = np.array([np.cos(bend_angle), np.sin(bend_angle)], np.float32)
        offset, slope = np.tensordot(across, start[:2], 1), np.tensordot(across, heading[:2], 1)
        curvature = 1 / self._sheet.bend_radius_mm
        a, b = curvature * slope**2 / 2, heading[2] + curvature * offset * slope
        c = start[2] - plane_z + curvature * offset**2 / 2
        length = 2 * c / np.maximum(np.sqrt(np.maximum(b * b - 4 * a * c, 0)) - b, 0.1)
        return start[:2] + length * heading[:2]

    def light(self, picture: Array) -> Array:
        shown = self._sheet.reflectance(picture, self._px_per_mm)
        return self._lit * cv2.remap(shown, self._at, None, cv2.INTER_LINEAR, borderValue=0.8) + self._shine


def manifest_label(presentation: Presentation) -> str:
    """Returns the value for a manifest's `presentation` column."""
    if presentation in get_args(BonaFide):
        return "live"
    return "print" if presentation in get_args(Print) else "lens" if presentation == "patterned_lens" else "artificial"


def present(presentation: Presentation, eye: Eye, scene: Scene) -> Light:
    """Returns a function that renders the presentation. Scenes that differ only in viewpoint show the same object."""
    if presentation in get_args(Print) + get_args(Screen):
        frontal = replace(scene.view, yaw_deg=0.0, pitch_deg=0.0)
        original = Animation(eye, replace(scene, view=frontal))
        held = HeldSheet(_sheet(presentation, scene.seed), original, scene.view)
        if presentation == "screen_video":
            return lambda moment: held.light(original.light(moment))
        still = held.light(original.light(Moment()))
    elif presentation == "false_eye":
        still = Animation(eye, replace(scene, painted=True)).light(Moment())
    elif presentation == "clear_lens":
        return Animation(eye, replace(scene, contact_lens="clear")).light
    elif presentation == "patterned_lens":
        return Animation(eye, replace(scene, contact_lens="patterned")).light
    else:
        return Animation(eye, replace(scene, spectacles=presentation == "spectacles")).light
    return lambda _: still


def _sheet(presentation: Presentation, seed: int) -> Sheet:
    if presentation in get_args(Screen):
        return Sheet("electronic_paper", seed)
    rng = np.random.default_rng([seed, 4])
    medium: Medium = "toner" if rng.random() < 0.7 else "ink"
    return Sheet(
        medium,
        seed,
        bend_radius_mm=float(rng.choice([-1, 1])) * rng.uniform(25, 80) if presentation == "bent_print" else np.inf,
        cut_out=presentation == "cut_out_print",
        dome=presentation == "domed_print",
        glossy=rng.random() < 0.3,
    )
