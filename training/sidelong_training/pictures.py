"""Renders the simulated training pictures once, in shards, so that an interrupted run carries on."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from rich.progress import track

from sidelong.arrays import Array
from sidelong.recognition.direction import direction
from sidelong.recognition.ellipse import Ellipse
from sidelong.recognition.framing import LOCATOR_IRIS_PX, LOCATOR_SIDE
from sidelong.simulator.eyeless import eyeless_frame
from sidelong.simulator.noise import log_uniform
from sidelong.simulator.render import render
from sidelong.simulator.scene import Eye, wild_scene, wild_view

SHARD = 250
CLOSE_SIDE = 192
CLOSE_IRIS_PX = 112
EYELESS_SHARE = {"close": 0.025, "wide": 0.1}
OPENING, CLEAR = 1, 2  # bits of the "labels" image


def _picture(framing: str, seed: int, number: int) -> dict[str, Array]:
    rng = np.random.default_rng([seed, number, len(framing)])
    if framing == "close":
        side, iris_px, (x, y) = CLOSE_SIDE, float(CLOSE_IRIS_PX), np.full(2, (CLOSE_SIDE - 1) / 2)
    else:
        side, iris_px = LOCATOR_SIDE, log_uniform(rng, *LOCATOR_IRIS_PX)
        x, y = rng.uniform(0.25 * iris_px, side - 0.25 * iris_px, 2)
    view = wild_view(rng, side, side, x, y, iris_px)
    picture = render(Eye.draw(seed, number, len(framing)), wild_scene(rng, view))
    eye = rng.random() >= EYELESS_SHARE[framing]
    pupil, limbus = Ellipse.through(picture.pupil), Ellipse.through(picture.limbus)
    return {
        "image": picture.image if eye else eyeless_frame(rng, side, side),
        "labels": (eye * (OPENING * picture.opening + CLEAR * picture.clear)).astype(np.uint8),
        "ellipses": np.array([np.column_stack([e.matrix, e.centre]) for e in (pupil, limbus)]),
        "axis": direction(view.yaw_deg, view.pitch_deg),
        "shown": np.array(eye * picture.mask.sum() / (np.pi * limbus.major * limbus.minor)),
    }


def _write_shard(framing: str, seed: int, path: Path) -> None:
    cv2.setNumThreads(1)
    first = int(path.stem) * SHARD
    pictures = [_picture(framing, seed, first + i) for i in range(SHARD)]
    partial_path = path.with_suffix(".part.npz")
    np.savez(partial_path, allow_pickle=False, **{key: np.stack([p[key] for p in pictures]) for key in pictures[0]})
    partial_path.replace(path)


def load_pictures(folder: Path, framing: str, count: int, seed: int, jobs: int) -> dict[str, Array]:
    """At least `count` pictures, "close" on the iris or "wide" with it anywhere, rendering those not yet there."""
    folder = folder / f"{framing}-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{shard:04}.npz" for shard in range(-(-count // SHARD))]
    if missing := [path for path in paths if not path.exists()]:
        with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
            for _ in track(pool.map(partial(_write_shard, framing, seed), missing), "Rendering", len(missing)):
                pass
    shards = [np.load(path) for path in paths]
    return {key: np.concatenate([shard[key] for shard in shards]) for key in shards[0].files}
