"""Segmentation errors against a reference mask."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.store.formats.images import read_image


@dataclass(frozen=True)
class MaskErrors:
    nice1: float  # the share of all pixels that differ
    nice2: float  # the mean of the false-positive and false-negative rates
    f1: float


def read_mask(path: Path, shape: tuple[int, ...]) -> Array:
    mask = read_image(path)
    if mask.shape != shape:
        raise InputError(f"The mask {path} is not the size of its image")
    return mask > mask.max() / 2


def mask_errors(mask: Array, reference: Array) -> MaskErrors:
    iris, hits = int(np.count_nonzero(reference)), int(np.count_nonzero(mask & reference))
    extra, missed = int(np.count_nonzero(mask)) - hits, iris - hits
    return MaskErrors(
        nice1=(extra + missed) / mask.size,
        nice2=(extra / max(mask.size - iris, 1) + missed / max(iris, 1)) / 2,
        f1=2 * hits / (2 * hits + extra + missed) if hits + extra + missed else 1.0,
    )


def errors_against(reference: Path, mask: Array) -> MaskErrors:
    return mask_errors(mask, read_mask(reference, mask.shape))


def mean_errors(errors: Sequence[MaskErrors | None]) -> dict[str, float | None]:
    known = [vars(one) for one in errors if one]
    return {f.name: float(np.mean([one[f.name] for one in known])) if known else None for f in fields(MaskErrors)}
