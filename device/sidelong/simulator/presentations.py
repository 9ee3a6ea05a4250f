"""What can be presented to a simulated camera: a live eye, or an attack with a print, screen, lens or false eye."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Literal, get_args

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.recognition.geometry.direction import direction
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.simulator import reflections
from sidelong.simulator.animation import Animation, Behaviour, Moment
from sidelong.simulator.lighting import FORWARDS, Lamp, Surface, cornea_normals
from sidelong.simulator.noise import log_uniform, ramp
from sidelong.simulator.printing import OVERSAMPLING, Medium, Sheet
from sidelong.simulator.render import render
from sidelong.simulator.scene import Eye, Scene
from sidelong.simulator.tracing import Tracer, Viewpoint

ACRYLIC_INDEX, AQUEOUS_INDEX = 1.49, 1.336
BonaFide = Literal["live", "clear_lens", "spectacles"]
Print = Literal["print", "bent_print", "cut_out_print", "domed_print"]
Screen = Literal["screen_still", "screen_video"]
# Data sets are seeded by a presentation's place in this list, so new ones go at its end.
Presentation = Literal[
    BonaFide,
    Print,
    Screen,
    "false_eye",
    "patterned_lens",
    "domed_video",
    "turning_false_eye",
    "faint_lens",
    "cut_out_video",
]
VIDEOS = ("screen_video", "domed_video", "cut_out_video")
LENS_STRENGTHS = 0.2, 1.0  # of `patterned_lens`. In infrared, real ones look like 0.2 to 0.3
FAINT_LENS_STRENGTH = 0.3
LENS_HEIGHT_MM = 1.0  # over the outer iris
SHADOW_DEPTH = 0.5  # of the pigment's own contrast, as light spreads in the iris
TURN_STEP_DEG = 5  # each is traced when first needed
# Amplitude, Hz and phase of the pupil in a video that an attacker would choose.
LIVELY_PUPIL = np.array([[0.08, 0.7, 0.0]])
PRESENTATIONS: tuple[Presentation, ...] = get_args(Presentation)
ATTACKS = tuple(each for each in PRESENTATIONS if each not in get_args(BonaFide))

Light = Callable[[Moment], Array]  # what reaches the sensor, in units of full scale


class HeldSheet:
    """One camera's view of a sheet that shows the frontal `original`, life size."""

    def __init__(self, sheet: Sheet, original: Animation, view: Viewpoint, switched_lamps: bool) -> None:
        self._sheet, self._px_per_mm = sheet, original.scene.view.px_per_mm
        rng = np.random.default_rng([sheet.seed, 1])
        anatomy = original.eye.anatomy
        tracer = Tracer(replace(anatomy, index=ACRYLIC_INDEX, iris_depth=-anatomy.limbus_z, iris_bulge=0.0), view)
        start, heading = tracer.rays
        bend_angle = rng.uniform(0, np.pi)
        across = np.array([np.cos(bend_angle), np.sin(bend_angle), 0], np.float32)
        xy = self._hits(across[:2], start, heading, anatomy.limbus_z)
        normals = FORWARDS + across[:, None, None] * np.tensordot(across[:2], xy, 1) / sheet.bend_radius_mm
        surface = start + tracer.length_to_eye * heading
        on_dome = (tracer.length_to_eye < anatomy.globe_radius) & (surface[2] > anatomy.limbus_z)
        gloss = on_dome * (sheet.dome or sheet.glossy)  # a flat sheet would mirror less than this
        glints = reflections.glints(rng, tracer, clutter=0.0, lamp_swing=original.scene.lamp_swing) * (
            not switched_lamps
        )
        self._shine = glints if sheet.dome or sheet.glossy else np.zeros_like(glints)
        if sheet.dome:
            xy = np.where(on_dome, tracer.onto_iris(surface), xy)
        source = original.scene.view
        at = np.dstack([source.x + xy[0] * self._px_per_mm, source.y - xy[1] * self._px_per_mm])
        self._at = (OVERSAMPLING * (at + 0.5) - 0.5).astype(np.float32)
        self._lit = rng.uniform(0.8, 1.0) * reflections.shadows(rng, view, clutter=0.0)
        if sheet.cut_out:
            hole = ramp(1 - Ellipse.through(original.picture.pupil).level(at), 0.05).astype(np.float32)
            self._lit, self._shine, gloss = self._lit * (1 - hole), hole * (0.04 + glints), hole * on_dome
        normals /= np.linalg.norm(normals, axis=0)
        self._lit_by = cache(Surface(tracer, normals, cornea_normals(tracer, surface), gloss).lit_by)

    def _hits(self, across: Array, start: Array, heading: Array, plane_z: float) -> Array:
        """Returns where each ray meets the sheet, which curves along one direction as paper does."""
        offset, slope = np.tensordot(across, start[:2], 1), np.tensordot(across, heading[:2], 1)
        curvature = 1 / self._sheet.bend_radius_mm
        a, b = curvature * slope**2 / 2, heading[2] + curvature * offset * slope
        c = start[2] - plane_z + curvature * offset**2 / 2
        length = 2 * c / np.maximum(np.sqrt(np.maximum(b * b - 4 * a * c, 0)) - b, 0.1)
        return start[:2] + length * heading[:2]

    def light(self, picture: Array) -> Array:
        shown = self._sheet.reflectance(picture, self._px_per_mm)
        return self._lit * cv2.remap(shown, self._at, None, cv2.INTER_LINEAR, borderValue=0.8) + self._shine

    def under(self, lamp: Lamp | None, light: Array) -> Array:
        shading, shine = self._lit_by(lamp) if lamp else (1, 0)
        return light * shading + shine


def manifest_label(presentation: Presentation) -> str:
    """Returns the value for a manifest's `presentation` column."""
    if presentation in get_args(BonaFide):
        return "live"
    return "print" if presentation in get_args(Print) else "lens" if presentation.endswith("_lens") else "artificial"


def present(presentation: Presentation, eye: Eye, scene: Scene) -> Light:
    """Returns a function that renders the presentation. Scenes that differ only in viewpoint show the same object."""
    if presentation in (*get_args(Print), *get_args(Screen), *VIDEOS):
        # A picture holds the glints of the camera that took it, but whoever adds real ones has painted those out.
        frontal, retouched = replace(scene.view, yaw_deg=0.0, pitch_deg=0.0), presentation in VIDEOS[1:]
        original = Animation(eye, replace(scene, view=frontal, switched_lamps=retouched))
        held = HeldSheet(_sheet(presentation, scene.seed), original, scene.view, scene.switched_lamps)
        if presentation in VIDEOS:
            return lambda moment: held.under(moment.lamp, held.light(original.light(replace(moment, lamp=None))))
        still = held.light(original.light(Moment()))
        return lambda moment: held.under(moment.lamp, still)
    if presentation in ("false_eye", "turning_false_eye"):
        painted = _turning(eye, replace(scene, painted=True))
        return lambda moment: painted(Moment(turn_deg=moment.turn_deg, lamp=moment.lamp))
    if presentation == "faint_lens":  # everyone wears the same make, and the iris moves behind it
        bare, pigment = _turning(eye, scene), FAINT_LENS_STRENGTH * _pigment(Eye.draw(0, 0, 0), scene)
        return _with_shadow(
            lambda moment: bare(moment) * (1 if moment.closure else 1 + pigment), lambda: pigment, scene
        )
    if presentation == "clear_lens":
        return _turning(eye, replace(scene, contact_lens="clear"))
    if presentation == "patterned_lens":
        strength = log_uniform(np.random.default_rng([eye.looks, 5]), *LENS_STRENGTHS)
        worn = replace(scene, contact_lens="patterned", lens_strength=strength)
        return _with_shadow(_turning(eye, worn), lambda: _pigment(eye, worn), scene)
    return _turning(eye, replace(scene, spectacles=presentation == "spectacles"))


def behaviour_of(presentation: Presentation, rng: Generator) -> Behaviour:
    """Draws the movements that go with a presentation."""
    behaviour = replace(Behaviour.draw(rng), turns=presentation == "turning_false_eye")
    return replace(behaviour, unrest=LIVELY_PUPIL, responds=False) if presentation in VIDEOS else behaviour


def _turning(eye: Eye, scene: Scene) -> Light:
    @cache
    def turned_by(turn_deg: float) -> Animation:
        view, (yaw, pitch) = replace(scene.view, yaw_deg=scene.view.yaw_deg + turn_deg), scene.eye_in_head_deg
        return Animation(eye, replace(scene, view=view, eye_in_head_deg=(yaw + turn_deg, pitch)))

    def light(moment: Moment) -> Array:
        turn_deg = TURN_STEP_DEG * round(moment.turn_deg / TURN_STEP_DEG)
        return turned_by(turn_deg).light(moment)

    return light


def _pigment(eye: Eye, scene: Scene) -> Array:
    """Returns what a patterned lens adds to each pixel, as a share of the iris's brightness."""
    scene = replace(scene, noise=0.0, switched_lamps=True)
    bare, worn = (render(eye, replace(scene, contact_lens=lens)) for lens in (None, "patterned"))
    return bare.clear * (worn.image.astype(np.float32) - bare.image) / np.float32(np.median(bare.image[bare.mask]))


def _with_shadow(light: Light, pigment: Callable[[], Array], scene: Scene) -> Light:
    """Adds the shadow that a lens's pigment casts on the iris, away from the lamp that shines."""

    @cache
    def shadow(lamp: Lamp) -> Array:
        away = direction(lamp.yaw_deg, lamp.pitch_deg)[:2] * [-1, 1] / AQUEOUS_INDEX
        moved = np.column_stack([np.eye(2), away * LENS_HEIGHT_MM * scene.view.px_per_mm])
        opacity = np.minimum(np.abs(pigment()), 1)
        return 1 - SHADOW_DEPTH * cv2.warpAffine(opacity, moved, opacity.shape[::-1])

    return lambda moment: light(moment) * (shadow(moment.lamp) if moment.lamp and not moment.closure else 1)


def _sheet(presentation: Presentation, seed: int) -> Sheet:
    if presentation == "cut_out_video":
        return Sheet("electronic_paper", seed, bend_radius_mm=40, cut_out=True)
    if presentation in (*get_args(Screen), "domed_video"):
        return Sheet("electronic_paper", seed, dome=presentation == "domed_video")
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
