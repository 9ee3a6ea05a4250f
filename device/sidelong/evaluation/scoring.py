"""Reads every image of a data set, and compares every pair."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from sidelong.arrays import Array
from sidelong.evaluation.masks import MaskErrors, errors_against
from sidelong.progress import tracked
from sidelong.recognition.gates import Refusal
from sidelong.recognition.overlay import iris_mask
from sidelong.recognition.pipeline import Pipeline
from sidelong.recognition.template import Template
from sidelong.store.images import read_image
from sidelong.store.manifest import Row

Kept = TypeVar("Kept")  # a Template, or a paper's Features


class AnyMatcher(Protocol):
    """Sidelong's own, or a paper's."""

    @property
    def encoder(self) -> str: ...

    def stack(self, templates: Sequence[Any]) -> Any: ...

    def measure(self, stack: Any, first: Array, second: Array) -> tuple[Array, ...]:
        """The distances come first."""


@dataclass(frozen=True)
class Outcome(Generic[Kept]):
    template: Kept | None
    refusal: Refusal | None
    mask: MaskErrors | None  # against the row's reference mask


def read_row(pipeline: Pipeline, row: Row) -> Outcome[Template]:
    """The pipeline gets the pixels, and nothing else of the row."""
    image = read_image(row.path)
    reading = pipeline.read(image)
    errors = errors_against(row.mask, iris_mask(reading, image.shape) > 0) if row.mask else None
    return Outcome(reading.template, reading.refusal, errors)


def all_distances(matcher: AnyMatcher, outcomes: list[Outcome], threads: int) -> Array:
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
