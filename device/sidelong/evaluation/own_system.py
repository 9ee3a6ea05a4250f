"""One of Sidelong's pipelines, as `evaluate` measures it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from sidelong.arrays import Array
from sidelong.evaluation.masks import errors_against
from sidelong.evaluation.report.provenance import bundle_record
from sidelong.evaluation.scoring import AnyMatcher, Outcome, digest_of
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.pipeline import Pipeline, Reading
from sidelong.store.datasets.manifest import Row
from sidelong.store.samples import best_sample
from sidelong.visualisation.overlay import iris_mask, overlay, thumbnail


class Own:
    calibrated = True

    def __init__(self, models: Path | None, liveness: bool, pipeline: Callable[..., Pipeline] = Pipeline) -> None:
        bundle = load_bundle(models)
        self._pipeline, self.models = pipeline(bundle, liveness=liveness), bundle_record(bundle)
        self.matcher: AnyMatcher = self._pipeline.matcher

    def notes(self, rows: list[Row]) -> list[str]:
        return []

    def reading(self, row: Row) -> tuple[Array, Reading]:
        """Of a video or a stack, the best frame; of a frame with two eyes, the row's own. No other label is seen."""
        image, sample = best_sample(self._pipeline, row.path, row.eye)
        return image, sample.reading

    def outcome(self, row: Row, image: Array, reading: Reading) -> Outcome:
        errors = errors_against(row.mask, iris_mask(reading, image.shape) > 0) if row.mask else None
        template = reading.template and replace(reading.template, earlier=())  # older encoders' would only fill memory
        return Outcome(template, reading.refusal, errors, digest_of(image))

    def read(self, row: Row) -> Outcome:
        return self.outcome(row, *self.reading(row))

    def thumbnail(self, row: Row) -> Array:
        image, reading = self.reading(row)
        if not reading.geometry:
            return thumbnail(image, np.array(image.shape[::-1]) / 2, max(image.shape) / 2.8)
        return thumbnail(overlay(image, reading), reading.geometry.iris.centre, reading.geometry.iris.major)
