"""Reads every image of a data set, and compares every pair."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.progress import tracked
from sidelong.recognition.gates import Refusal
from sidelong.recognition.match import Matcher
from sidelong.recognition.overlay import iris_mask
from sidelong.recognition.pipeline import Pipeline
from sidelong.recognition.template import Template
from sidelong.store.images import read_image
from sidelong.store.manifest import Row


@dataclass(frozen=True)
class Outcome:
    template: Template | None
    refusal: Refusal | None
    mask_f1: float | None  # against the row's reference mask


def read_row(pipeline: Pipeline, row: Row) -> Outcome:
    """The pipeline gets the pixels, and nothing else of the row."""
    image = read_image(row.path)
    reading, f1 = pipeline.read(image), None
    if row.mask:
        ours, reference = iris_mask(reading, image.shape) > 0, read_image(row.mask)
        if reference.shape != image.shape:
            raise InputError(f"The mask {row.mask} is not the size of its image")
        reference = reference > reference.max() / 2
        f1 = float(2 * (ours & reference).sum() / total) if (total := ours.sum() + reference.sum()) else 1.0
    return Outcome(reading.template, reading.refusal, f1)


def all_distances(matcher: Matcher, outcomes: list[Outcome], threads: int) -> Array:
    """N x N, symmetric, NaN wherever an image was refused."""
    distances = np.full((len(outcomes), len(outcomes)), np.nan, np.float32)
    usable = np.flatnonzero([outcome.template is not None for outcome in outcomes])
    if not len(usable):
        return distances
    stack = matcher.stack([outcome.template for outcome in outcomes if outcome.template])

    def fill(first: int) -> None:
        rest = np.arange(first, len(usable))
        row = matcher.measure(stack, np.full(len(rest), first), rest)[0]
        distances[usable[first], usable[rest]] = distances[usable[rest], usable[first]] = row

    with ThreadPoolExecutor(threads) as pool:
        for _ in tracked(pool.map(fill, range(len(usable))), "Comparing", len(usable)):
            pass
    return distances
