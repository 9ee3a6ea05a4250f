"""Saves and loads everything that a run needs to resume, in one file written atomically."""

import io
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from sidelong.errors import InputError
from sidelong.store.files import write_private
from sidelong.store.migrations.bundles import upgrade_checkpoint

FORMAT = 2


@dataclass(frozen=True)
class RunSettings:
    """The settings that determine a run's result. They go from the checkpoint into the model card."""

    data: str  # a description
    steps: int
    batch: int
    rate: float
    seed: int
    source: str = ""  # of a fine-tuning: a hash of the rows that it learns from and the graph that it starts from


@dataclass(frozen=True)
class CurvePoint:
    step: int
    loss: float | None  # the mean since the point before; None before the first step
    held_out_loss: float | None


@dataclass(frozen=True)
class Checkpoint:
    run: RunSettings
    step: int
    network: dict[str, Any]
    optimiser: dict[str, Any]
    scaler: dict[str, Any] = field(default_factory=dict)
    curve: tuple[CurvePoint, ...] = ()


def save_checkpoint(path: Path, saved: Checkpoint) -> None:
    plain = {"format": FORMAT, "run": vars(saved.run), "curve": [vars(point) for point in saved.curve]}
    buffer = io.BytesIO()
    torch.save(vars(saved) | plain, buffer)
    write_private(path, buffer.getvalue())


def load_checkpoint(path: Path) -> Checkpoint:
    content = io.BytesIO(path.read_bytes())
    try:
        plain = upgrade_checkpoint(torch.load(content, map_location="cpu", weights_only=True))
        if (version := plain.pop("format")) == FORMAT:
            plain.update(run=RunSettings(**plain["run"]), curve=tuple(CurvePoint(**point) for point in plain["curve"]))
            return Checkpoint(**plain)
    except (
        pickle.UnpicklingError,
        EOFError,
        RuntimeError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise InputError(f"{path} is damaged, or is not a checkpoint of sidelong-train") from error
    raise InputError(f"{path} is a checkpoint of format {version}; this Sidelong reads up to format {FORMAT}")
