"""Stores a station's recent impostor scores, without identities. docs/camera-patterns.md gives the layout."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, FiniteFloat, ValidationError

from sidelong.errors import InputError
from sidelong.store.files import read_at_most

MAX_BYTES = 1_000_000


class _Scores(BaseModel):
    format: Literal[1]
    scale: str  # the encoder and its calibration
    deviates: list[FiniteFloat]


def scores_to_bytes(deviates: Sequence[float], scale: str) -> bytes:
    return _Scores(format=1, scale=scale, deviates=[round(each, 2) for each in deviates]).model_dump_json().encode()


def read_scores(path: Path, scale: str) -> list[float]:
    """Returns the scores, or none if they were measured with another encoder or calibration."""
    try:
        scores = _Scores.model_validate_json(read_at_most(path, MAX_BYTES))
    except ValidationError as error:
        raise InputError(f"{path} is damaged, or was written by a later Sidelong") from error
    return scores.deviates if scores.scale == scale else []
