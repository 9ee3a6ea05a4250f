"""Reads a manifest under every pipeline of a bundle, and pairs different people's images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sidelong.arrays import Array
from sidelong.baselines.ablations import ABLATIONS, AblatedPipeline
from sidelong.errors import InputError
from sidelong.evaluation.pairs import numbered
from sidelong.evaluation.workers import map_with
from sidelong.inference.bundle import Bundle, load_bundle
from sidelong.inference.graphs import NETWORKS, digest
from sidelong.inference.network import Network
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.matching.match import Matcher
from sidelong.recognition.pipeline import Pipeline
from sidelong.store.datasets.manifest import NAME, Row, read_manifest
from sidelong.store.formats.images import read_image

RESEARCH_IMAGES = 400  # of each manifest, for the ablations
MIN_SUBJECTS, MIN_PAIRS = 10, 200  # in a manifest, and in each half of it


class TemplateKind(NamedTuple):
    """A kind of template, which needs its own calibration."""

    encoder: str
    local: bool


@dataclass(frozen=True)
class Impostors:
    """Templates of several people, and the index pairs that are between different people."""

    subjects: list[str]
    templates: list[Template]
    first: Array
    second: Array

    @classmethod
    def among(cls, read: Sequence[tuple[str, Template]]) -> "Impostors":
        numbers = numbered(subjects := [subject for subject, _ in read])
        return cls(subjects, [template for _, template in read], *np.nonzero(numbers[:, None] < numbers))

    def where(self, chosen: Array) -> "Impostors":
        return replace(self, first=self.first[chosen], second=self.second[chosen])

    def at_most(self, pairs: int) -> "Impostors":
        return self.where(np.sort(np.random.default_rng(0).permutation(len(self.first))[:pairs]))


def kinds_of(matcher: Matcher) -> list[TemplateKind]:
    return [TemplateKind(encoder, matcher.local) for encoder in matcher.encoders]


def exact_bundle(folder: Path) -> Bundle:
    return load_bundle(folder, "onnxruntime", "fp32")


def _cache_last_result(network: Network) -> Network:
    """Caches the last output, as the pipelines give a network the same input one after another."""

    @lru_cache(32)
    def run(content: bytes, shape: tuple[int, ...]) -> Array:
        return network(np.frombuffer(content, np.float32).reshape(shape))

    return lambda image: run(image.tobytes(), image.shape)


def _pipelines(folder: Path) -> list[Pipeline]:
    """Returns the default pipeline, then each ablation that makes another kind of template."""
    bundle = exact_bundle(folder)
    bundle = replace(bundle, **{name: _cache_last_result(getattr(bundle, name)) for name in NETWORKS})  # type: ignore[arg-type]
    default, others = Pipeline(bundle, liveness=False), [AblatedPipeline(bundle, name, False) for name in ABLATIONS]
    return [default, *(other for other in others if kinds_of(other.matcher)[0] not in kinds_of(default.matcher))]


def _read(pipelines: list[Pipeline], job: tuple[int, Row]) -> dict[TemplateKind, Template]:
    number, row = job
    image, templates = read_image(row.path), {}
    for pipeline in pipelines if number < RESEARCH_IMAGES else pipelines[:1]:
        if template := pipeline.read(image).template:
            for kind in kinds_of(pipeline.matcher):
                templates[kind] = replace(template.encoded_by(kind.encoder) or template, earlier=())
    return templates


def set_name(manifest: Path) -> str:
    path = manifest.resolve()
    return path.parent.name if path.name == NAME else path.name


def split_rows(manifest: Path, images: int) -> tuple[list[Row], list[str]]:
    """Returns a sample of the live images, and their subjects. The even ones are to fit on, and the odd to test on."""
    rows = [row for row in read_manifest(manifest) if row.presentation == "live"]
    rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))[:images]]
    return rows, sorted({row.subject for row in rows}, key=lambda subject: digest(subject.encode()))


def read_halves(
    folder: Path, manifest: Path, images: int, jobs: int | None
) -> dict[TemplateKind, tuple[Impostors, Impostors]]:
    """Splits the subjects in two, and returns each kind's impostor pairs to fit on and to test on."""
    rows, subjects = split_rows(manifest, images)
    too_few = InputError(
        f"{manifest} must give usable images of {MIN_SUBJECTS} or more people, and {MIN_PAIRS} pairs of them "
        "in each half: name a larger set, or check that the networks find its eyes"
    )
    if len(subjects) < MIN_SUBJECTS:
        raise too_few
    read = list(map_with(_read, list(enumerate(rows)), _pipelines, (folder,), jobs, f"Reading {set_name(manifest)}"))

    def half(kind: TemplateKind, people: set[str]) -> Impostors:
        usable = [
            (row.subject, t[kind]) for row, t in zip(rows, read, strict=True) if row.subject in people and kind in t
        ]
        if len((impostors := Impostors.among(usable)).first) < MIN_PAIRS:
            raise too_few
        return impostors

    kinds = [kind for pipeline in _pipelines(folder) for kind in kinds_of(pipeline.matcher)]
    return {kind: (half(kind, set(subjects[::2])), half(kind, set(subjects[1::2]))) for kind in kinds}
