"""Runs a `Variant` for `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sidelong.arrays import Array
from sidelong.baselines.regions import regions_of, sides
from sidelong.errors import InputError
from sidelong.evaluation.scoring import ImageResult
from sidelong.evaluation.systems import PipelineReader
from sidelong.evaluation.variant import Outlines, Variant
from sidelong.recognition.encoding.encode import covered_cells
from sidelong.recognition.encoding.illumination import normalised_contrast
from sidelong.recognition.encoding.template import CODE_COLUMNS, CODE_ROWS, Code, Template
from sidelong.recognition.geometry.unwrap import Strip
from sidelong.recognition.matching.match import Matcher
from sidelong.recognition.pipeline import Pipeline, Reading
from sidelong.recognition.quality.gates import NO_EYE
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.store.datasets.manifest import Row
from sidelong.store.formats.images import read_image

CODE_SHAPES = [(features, CODE_ROWS, CODE_COLUMNS) for features in (4, 8)]
MIN_POINTS = 5  # to fit an ellipse


@dataclass(frozen=True, eq=False)
class VectorTemplate:
    vectors: Array  # of unit length; two, which differ if the eye may be turned to either side
    yaw_deg: float


@dataclass(frozen=True)
class VariantMatcher:
    """Codes go to Sidelong's matcher. For vectors, the distance is (1 - cosine) / 2."""

    encoder: str
    matcher: Matcher

    def stack(self, templates: Sequence[Any]) -> Any:
        if isinstance(templates[0], Template):
            return self.matcher.stack(templates)
        return np.stack([template.vectors for template in templates])

    def measure(self, stack: Any, first: Array, second: Array) -> tuple[Array, ...]:
        if not isinstance(stack, np.ndarray):
            return self.matcher.measure(stack, first, second)
        return (np.maximum(1 - (stack[first] @ stack[second].swapaxes(1, 2)).max((1, 2)), 0) / 2,)


def outlines_of(mask: Array) -> Outlines | None:
    """Fits ellipses to a mask. The limbus is fitted to its sides only, as the lids cut its top and bottom."""
    regions = regions_of(mask)
    if regions is None or min(len(limbus := sides(regions.iris)), len(regions.pupil)) < MIN_POINTS:
        return None
    pupil, iris = Ellipse.through(regions.pupil), Ellipse.through(limbus)
    return Outlines(pupil, iris, mask) if pupil.major < iris.major < max(mask.shape) and iris.minor > 0 else None


class VariantReader(PipelineReader):
    calibrated = False

    def __init__(self, variant: Variant, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._variant, self._shape = variant, ()
        if variant.encoder:
            self.matcher = VariantMatcher(variant.name, self._pipeline.matcher)

    def notes(self, rows: list[Row]) -> list[str]:
        own = [stage for stage in ("segmenter", "encoder") if getattr(self._variant, stage)]
        return [f"This is the default pipeline with its own {' and '.join(own)}."] if own else []

    def reading(self, row: Row) -> tuple[Array, Reading]:
        if not self._variant.segmenter:
            return super().reading(row)
        image = read_image(row.path)
        return image, self._read_outlined(self._pipeline, image, self._variant.segmenter(image.copy()))

    def _read_outlined(self, pipeline: Pipeline, image: Array, found: Array | Outlines | None) -> Reading:
        if found is None:
            return Reading(NO_EYE.refuse(0.0))
        mask = np.asarray(found.mask if isinstance(found, Outlines) else found)
        if mask.shape != image.shape:
            raise InputError(f"The segmenter of {self._variant.name} gave a mask of {mask.shape}, not {image.shape}")
        mask = mask > mask.max() / 2
        if not (outlines := found if isinstance(found, Outlines) else outlines_of(mask)):
            return Reading(NO_EYE.refuse(0.0))
        return pipeline.read_outlined(image, outlines.pupil, outlines.iris, mask)

    def outcome(self, row: Row, image: Array, reading: Reading) -> ImageResult:
        outcome = super().outcome(row, image, reading)
        if not (self._variant.encoder and reading.template):
            return outcome
        responses = np.array([self._checked(self._variant.encoder(strip)) for strip in reading.strips])
        if responses.ndim == 2:
            lengths = np.linalg.norm(responses, axis=1, keepdims=True).clip(1e-30)
            return replace(outcome, template=VectorTemplate((responses / lengths)[[0, -1]], reading.template.yaw_deg))
        codes = tuple(map(_code, responses, reading.strips))
        return replace(outcome, template=replace(reading.template, codes=codes, earlier=()))

    def _checked(self, given: Array) -> Array:
        responses, name = np.asarray(given), self._variant.name
        if responses.dtype.kind not in "fi" or not np.isfinite(responses).all():
            raise InputError(f"The encoder of {name} must give finite, signed, real numbers")
        self._shape = self._shape or responses.shape
        if responses.shape != self._shape or not (responses.ndim == 1 or responses.shape in CODE_SHAPES):
            wanted = "a vector of one length, or always 4 or 8 x 16 x 256 responses"
            raise InputError(f"The encoder of {name} must give {wanted}, not {responses.shape}")
        return responses.astype(np.float32)


def _code(responses: Array, strip: Strip) -> Code:
    signs = np.sign(responses).astype(np.int8) * covered_cells(normalised_contrast(strip).usable)
    return Code.from_signs(signs.transpose(1, 2, 0))
