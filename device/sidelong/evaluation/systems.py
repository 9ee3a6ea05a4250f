"""What `evaluate` can measure: one of Sidelong's pipelines, a researcher's variant of it, or one of the papers'."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from sidelong.errors import InputError
from sidelong.evaluation.own_system import Own
from sidelong.evaluation.scoring import Outcome
from sidelong.evaluation.variant import Variant
from sidelong.evaluation.workers import map_with
from sidelong.progress import tracked
from sidelong.store.datasets.manifest import Row

if TYPE_CHECKING:
    from sidelong.evaluation.baseline_system import Baseline


def _is_a_papers(pipeline: str | Variant) -> bool:
    if isinstance(pipeline, Variant) or pipeline == "default":
        return False
    from sidelong.baselines.ablations import ABLATIONS

    return pipeline not in ABLATIONS


def _open(pipeline: str | Variant, models: Path | None, liveness: bool) -> "Own | Baseline":
    if isinstance(pipeline, Variant):
        from sidelong.evaluation.variant_system import VariantSystem

        return VariantSystem(pipeline, models, liveness)
    if pipeline == "default":
        return Own(models, liveness)
    if not _is_a_papers(pipeline):
        from sidelong.baselines.ablations import AblatedPipeline

        return Own(models, liveness, partial(AblatedPipeline, name=pipeline))
    from sidelong.evaluation.baseline_system import open_baseline

    return open_baseline(pipeline, models)


def _read(reader: "Own | Baseline", row: Row) -> Outcome:
    return reader.read(row)


@dataclass(frozen=True)
class System:
    pipeline: str | Variant = "default"
    models: Path | None = None
    liveness: bool = True

    @property
    def name(self) -> str:
        return self.pipeline.name if isinstance(self.pipeline, Variant) else self.pipeline

    @cached_property
    def reader(self) -> "Own | Baseline":
        return _open(self.pipeline, self.models, self.liveness)

    def read(self, rows: list[Row], jobs: int | None) -> list[Outcome]:
        if isinstance(self.pipeline, Variant):  # its functions may be ones that cannot be sent to another process
            return list(tracked(map(self.reader.read, rows), "Reading", len(rows)))
        return list(map_with(_read, rows, _open, (self.pipeline, self.models, self.liveness), jobs, "Reading"))


def systems_of(pipelines: Sequence[str | Variant], models: Path | None, liveness: bool) -> list[System]:
    """Beside a paper's pipeline, `models` may be a study's folder. Sidelong's own then run on the shipped bundle."""
    papers = [pipeline for pipeline in pipelines if _is_a_papers(pipeline)]
    bundle = None if papers and models and not (models / "bundle.json").exists() else models
    systems = [System(pipeline, models if pipeline in papers else bundle, liveness) for pipeline in pipelines]
    if not systems:
        raise InputError("Choose at least one pipeline")
    if len({system.name for system in systems}) < len(systems):
        raise InputError("Two pipelines have one name, and could not be told apart in the report")
    return systems
