"""The encoder's training data: irises unwrapped by the real pipeline, grouped by eye and aligned in rotation."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.evaluation.workers import map_with
from sidelong.recognition.encoding.illumination import normalised_contrast
from sidelong.recognition.matching.match import Stack
from sidelong.recognition.pipeline import Pipeline, Reading
from sidelong.simulator.noise import log_uniform
from sidelong.simulator.render import render
from sidelong.simulator.scene import Eye, wild_scene, wild_view
from sidelong.store.datasets.manifest import Row
from sidelong.store.formats.images import read_image
from sidelong_training.reading import training_pipeline

VIEWS = 4  # of each simulated eye


def _contrast_maps(readings: Iterable[Reading]) -> list[Array]:
    """Each usable view as values and mask, shape (2, rows, columns), turned to agree with the first."""
    usable = [
        (reading.template, normalised_contrast(reading.strip))
        for reading in readings
        if reading.template and reading.strip
    ]
    if len(usable) < 2:
        return []
    rotations = Stack([template for template, _ in usable]).scores(np.zeros(len(usable)), np.arange(len(usable)))[:, 1]
    return [
        np.roll([contrast_map.values, contrast_map.usable], -round(rotation), axis=2).astype(np.float16)
        for (_, contrast_map), rotation in zip(usable, rotations, strict=True)
    ]


def simulated_views(seed: int, number: int) -> list[Array]:
    """Pictures of one open eye from any side, in all sorts of conditions."""
    rng, eye = np.random.default_rng([seed, number]), Eye.draw(seed, number, 0, 0)
    resting_pupil = rng.uniform(1.4, 3.0)

    def picture() -> Array:
        iris_px = log_uniform(rng, 100, 240)
        side = round(1.35 * iris_px)
        view = wild_view(rng, side, side, side / 2, side / 2, iris_px)
        scene = replace(
            wild_scene(rng, replace(view, roll_deg=rng.normal(0, 4))),
            pupil_radius_mm=resting_pupil * log_uniform(rng, 0.8, 1.25),
            upper_lid_mm=rng.uniform(2.0, 6.0),
            blur_mm=log_uniform(rng, 0.015, 0.1),
        )
        jpeg = cv2.imencode(".jpg", render(eye, scene).image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 101))])[1]
        return cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)

    return [picture() for _ in range(VIEWS)]


def _simulated_eye(seed: int, pipeline: Pipeline, number: int) -> list[Array]:
    return _contrast_maps(map(pipeline.read, simulated_views(seed, number)))


def _captured_eye(pipeline: Pipeline, paths: list[Path]) -> list[Array]:
    return _contrast_maps(pipeline.read(read_image(path)) for path in paths)


def _packed(eyes: Iterable[list[Array]]) -> dict[str, Array]:
    kept = [views for views in eyes if views]
    if len(kept) < 2:
        raise InputError("The encoder needs at least two eyes with two usable images each")
    return {"contrast": np.concatenate(kept), "eye": np.repeat(np.arange(len(kept)), [len(views) for views in kept])}


def simulated_strips(folder: Path, count: int, seed: int, models: Path | None, jobs: int | None) -> dict[str, Array]:
    """About `count` strips, kept in `folder` for the next run."""
    path = folder / f"contrast-{seed}-{count}.npz"
    if not path.exists():
        eyes = range(count // VIEWS)
        views = map_with(partial(_simulated_eye, seed), eyes, training_pipeline, (models,), jobs, "Rendering")
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(path.with_suffix(".part.npz"), **_packed(views))  # type: ignore[arg-type]
        path.with_suffix(".part.npz").replace(path)
    return dict(np.load(path))


def captured_strips(rows: list[Row], models: Path | None, jobs: int | None) -> dict[str, Array]:
    """Unwraps a user's captures. Strips of real people are held in memory only."""
    paths = defaultdict(list)
    for row in rows:
        paths[row.subject, row.eye].append(row.path)
    views = map_with(_captured_eye, list(paths.values()), training_pipeline, (models,), jobs, "Reading")
    return _packed(views)
