"""What `evaluate` can measure: one of Sidelong's pipelines, a researcher's variant of it, or one of the papers'."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.evaluation.report.provenance import bundle_record
from sidelong.evaluation.scoring import AnyMatcher, ImageResult, digest_of, errors_against
from sidelong.evaluation.variant import Variant
from sidelong.evaluation.workers import map_with
from sidelong.inference.bundle import load_bundle
from sidelong.progress import tracked
from sidelong.recognition.pipeline import Pipeline, Reading
from sidelong.store.datasets.manifest import Row
from sidelong.store.samples import best_sample
from sidelong.visualisation.overlay import iris_mask, overlay, thumbnail

if TYPE_CHECKING:
    from sidelong.evaluation.baseline_system import BaselineReader


class PipelineReader:
    calibrated = True

    def __init__(self, models: Path | None, liveness: bool, pipeline: Callable[..., Pipeline] = Pipeline) -> None:
        bundle = load_bundle(models)
        self._pipeline, self.models = pipeline(bundle, liveness=liveness), bundle_record(bundle)
        self.matcher: AnyMatcher = self._pipeline.matcher

    def notes(self, rows: list[Row]) -> list[str]:
        return []

    def reading(self, row: Row) -> tuple[Array, Reading]:
        """Reads a row's best frame, and of two eyes the row's own. No other label is used."""
        image, sample = best_sample(self._pipeline, row.path, row.eye)
        return image, sample.reading

    def outcome(self, row: Row, image: Array, reading: Reading) -> ImageResult:
        errors = errors_against(row.mask, iris_mask(reading, image.shape) > 0) if row.mask else None
        template = reading.template and replace(reading.template, earlier=())  # earlier codes would only waste memory
        return ImageResult(template, reading.refusal, errors, digest_of(image))

    def read(self, row: Row) -> ImageResult:
        return self.outcome(row, *self.reading(row))

    def thumbnail(self, row: Row) -> Array:
        image, reading = self.reading(row)
        if not reading.geometry:
            return thumbnail(image, np.array(image.shape[::-1]) / 2, max(image.shape) / 2.8)
        return thumbnail(overlay(image, reading), reading.geometry.iris.centre, reading.geometry.iris.major)


def _is_baseline(pipeline: str | Variant) -> bool:
    if isinstance(pipeline, Variant) or pipeline == "default":
        return False
    from sidelong.baselines.ablations import ABLATIONS

    return pipeline not in ABLATIONS


def _open(pipeline: str | Variant, models: Path | None, liveness: bool) -> "PipelineReader | BaselineReader":
    if isinstance(pipeline, Variant):
        from sidelong.evaluation.variant_system import VariantReader

        return VariantReader(pipeline, models, liveness)
    if pipeline == "default":
        return PipelineReader(models, liveness)
    if not _is_baseline(pipeline):
        from sidelong.baselines.ablations import AblatedPipeline

        return PipelineReader(models, liveness, partial(AblatedPipeline, name=pipeline))
    from sidelong.evaluation.baseline_system import open_baseline

    return open_baseline(pipeline, models)


def _read(reader: "PipelineReader | BaselineReader", row: Row) -> ImageResult:
    return reader.read(row)


@dataclass(frozen=True)
class EvaluatedSystem:
    pipeline: str | Variant = "default"
    models: Path | None = None
    liveness: bool = True

    @property
    def name(self) -> str:
        return self.pipeline.name if isinstance(self.pipeline, Variant) else self.pipeline

    @cached_property
    def reader(self) -> "PipelineReader | BaselineReader":
        return _open(self.pipeline, self.models, self.liveness)

    def read(self, rows: list[Row], jobs: int | None) -> list[ImageResult]:
        if isinstance(self.pipeline, Variant):  # its functions may be ones that cannot be sent to another process
            return list(tracked(map(self.reader.read, rows), "Reading", len(rows)))
        return list(map_with(_read, rows, _open, (self.pipeline, self.models, self.liveness), jobs, "Reading"))


def systems_of(pipelines: Sequence[str | Variant], models: Path | None, liveness: bool) -> list[EvaluatedSystem]:
    """Lists the systems. `models` may be a study's folder, and then Sidelong's pipelines use the shipped bundle."""
    papers = [pipeline for pipeline in pipelines if _is_baseline(pipeline)]
    bundle = None if papers and models and not (models / "bundle.json").exists() else models
    systems = [EvaluatedSystem(pipeline, models if pipeline in papers else bundle, liveness) for pipeline in pipelines]
    if not systems:
        raise InputError("Choose at least one pipeline")
    if len({system.name for system in systems}) < len(systems):
        raise InputError("Two pipelines have one name, and could not be told apart in the report")
    return systems
