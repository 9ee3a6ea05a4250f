"""Renders the simulated training pictures once, in shards, so that an interrupted run carries on."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.evaluation.workers import map_on_cores
from sidelong.recognition.geometry.direction import direction
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.recognition.segmentation.framing import LOCATOR_IRIS_PX, LOCATOR_SIDE
from sidelong.simulator.noise import log_uniform
from sidelong.simulator.render import Picture, eyeless_frame, render
from sidelong.simulator.scene import Eye, wild_scene, wild_view
from sidelong.simulator.sensor import to_uint8
from sidelong.simulator.tracing import Viewpoint
from sidelong.simulator.turning import turn

SHARD = 250
CLOSE_SIDE = 192
CLOSE_IRIS_PX = 112
SLANTED_SIDE = 112
LIDLESS_SHARE, SMALL_PUPIL_SHARE = 0.025, 0.14  # of the segmenter's pictures
REVISION = 2  # names the folder of rendered pictures: raise it when their labels change
OPENING, CLEAR = 1, 2  # bits of the "labels" image


def labelled(
    image: Array, opening: Array, clear: Array, iris_pixels: float, pupil: Ellipse, limbus: Ellipse, axis: Array
) -> dict[str, Array]:
    """A picture as the networks' `example` functions take it. `iris_pixels` counts those in view."""
    return {
        "image": image,
        "labels": (OPENING * opening + CLEAR * clear).astype(np.uint8),
        "ellipses": np.array([np.column_stack([e.matrix, e.centre]) for e in (pupil, limbus)]),
        "axis": axis,
        "shown": np.array(iris_pixels / (np.pi * limbus.major * limbus.minor)),
    }


def with_lashes(picture: dict[str, Array], share: Array) -> dict[str, Array]:
    """Adds the segmenter's fifth label: the share of each pixel's light that lashes took."""
    return picture | {"lashes": to_uint8(255 * share)}


def stacked(pictures: list[dict[str, Array]]) -> dict[str, Array]:
    return {key: np.stack([picture[key] for picture in pictures]) for key in pictures[0]}


def _example(image: Array, picture: Picture, view: Viewpoint, has_eye: bool = True) -> dict[str, Array]:
    maps = has_eye * picture.opening, has_eye * picture.clear
    outlines = Ellipse.through(picture.pupil), Ellipse.through(picture.limbus)
    return labelled(image, *maps, has_eye * picture.mask.sum(), *outlines, direction(view.yaw_deg, view.pitch_deg))


def _eye_or_none(rng: Generator, picture: Picture, view: Viewpoint, eyeless_share: float) -> dict[str, Array]:
    if rng.random() < eyeless_share:
        return _example(eyeless_frame(rng, view.width, view.height), picture, view, has_eye=False)
    return _example(picture.image, picture, view)


def _centred(rng: Generator, side: int, iris_px: float) -> Viewpoint:
    return wild_view(rng, side, side, (side - 1) / 2, (side - 1) / 2, iris_px)


def _close(rng: Generator, eye: Eye) -> dict[str, Array]:
    view = _centred(rng, CLOSE_SIDE, CLOSE_IRIS_PX)
    scene = wild_scene(rng, view)
    if rng.random() < LIDLESS_SHARE:
        scene = replace(scene, upper_lid_mm=rng.uniform(8, 18), lower_lid_mm=rng.uniform(8, 18))
    if rng.random() < SMALL_PUPIL_SHARE:
        scene = replace(scene, pupil_radius_mm=rng.uniform(0.7, 1.3))
    picture = render(eye, scene)
    example = _eye_or_none(rng, picture, view, eyeless_share=0.025)
    return with_lashes(example, (example["image"] is picture.image) * (1 - picture.past_lashes))


def _wide(rng: Generator, eye: Eye) -> dict[str, Array]:
    iris_px = log_uniform(rng, *LOCATOR_IRIS_PX)
    x, y = rng.uniform(0.25 * iris_px, LOCATOR_SIDE - 0.25 * iris_px, 2)
    view = wild_view(rng, LOCATOR_SIDE, LOCATOR_SIDE, x, y, iris_px)
    return _eye_or_none(rng, render(eye, wild_scene(rng, view)), view, eyeless_share=0.1)


def _slanted(rng: Generator, eye: Eye) -> dict[str, Array]:
    """Randomises glints, lashes and shading, which predict gaze on one rig but mislead on the next."""
    view = _centred(rng, SLANTED_SIDE, SLANTED_SIDE / 2)
    scene = replace(wild_scene(rng, view), lamp_swing=max(0.0, rng.uniform(-0.6, 0.9)))
    picture = render(eye, scene)
    if np.hypot(view.yaw_deg, view.pitch_deg) < 15 or rng.random() > 0.35:
        return _example(picture.image, picture, view)
    # A frontal picture, turned: everything in it then moves as if painted on the eye.
    front = render(eye, replace(scene, view=replace(view, yaw_deg=0.0, pitch_deg=0.0)))
    rim = int(rng.integers(1, SLANTED_SIDE // 5))
    framed = np.pad(front.image[rim:-rim, rim:-rim], rim, mode="edge")
    image = turn(framed, Ellipse.through(front.limbus), front.opening, eye.anatomy, view.yaw_deg, view.pitch_deg)
    return _example(image, picture, view)


FRAMINGS = {"close": _close, "wide": _wide, "slanted": _slanted}


def _picture(framing: str, seed: int, number: int) -> dict[str, Array]:
    key = seed, number, len(framing)  # the names differ in length, so no two framings share an eye
    return FRAMINGS[framing](np.random.default_rng(key), Eye.draw(*key))


def _write_shard(framing: str, seed: int, path: Path) -> None:
    pictures = [_picture(framing, seed, number) for number in range(*map(int, path.stem.split("-")))]
    partial_path = path.with_suffix(".part.npz")
    np.savez(partial_path, **stacked(pictures))  # type: ignore[arg-type]
    partial_path.replace(path)


def load_pictures(folder: Path, framing: str, count: int, seed: int, jobs: int | None) -> dict[str, Array]:
    """`count` pictures, rendering those not yet there.

    `framing` is "close" for the segmenter, "wide" for the locator or "slanted" for the gaze network.
    """
    folder = folder / f"{framing}-{seed}-{REVISION}"
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{first}-{min(first + SHARD, count)}.npz" for first in range(0, count, SHARD)]
    if missing := [path for path in paths if not path.exists()]:
        list(map_on_cores(partial(_write_shard, framing, seed), missing, jobs, "Rendering"))
    shards = [np.load(path) for path in paths]
    return {key: np.concatenate([shard[key] for shard in shards]) for key in shards[0].files}
