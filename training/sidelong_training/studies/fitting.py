"""Trains one of a study's networks with Adam, as both papers do, and leaves it as ONNX."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from sidelong.arrays import Array
from sidelong.progress import tracked
from sidelong.store.files import write_private
from sidelong_training.studies.budgets import Schedule

SAVE_EVERY = 200
EVALUATION_BATCHES = 4  # batches on which the error is taken before and after training
OPSET = 17


@dataclass(frozen=True)
class StudyTask:
    build: Callable[[], nn.Module]
    batch: Callable[[Generator], tuple[Array, ...]]  # the inputs, then what the loss needs beside the outputs
    loss: Callable[..., Tensor]
    plan: Schedule
    steps: int
    shape: tuple[int, ...]  # of an input once trained
    error: Callable[..., Tensor] | None = None  # to judge it by, where the loss would not show progress


def fit(task: StudyTask, target: Path, seed: int) -> dict[str, float]:
    """Trains, writes `target`, and returns the error before and after. A stopped run resumes to the same weights."""
    device, checkpoint = "cuda" if torch.cuda.is_available() else "cpu", target.with_suffix(".pt")
    torch.manual_seed(seed)
    network = task.build().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    adam = torch.optim.Adam(network.parameters(), fused=True)

    def at(step: int, measure: Callable[..., Tensor]) -> Tensor:
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(rng.integers(2**62))  # for dropout
        inputs, *rest = (torch.from_numpy(part).to(device) for part in task.batch(rng))
        return measure(network(inputs), *rest)

    @torch.no_grad()
    def probed() -> float:
        network.eval()
        error = task.error or task.loss
        return float(np.mean([at(task.steps + probe, error).item() for probe in range(EVALUATION_BATCHES)]))

    before, done = probed(), 0
    if checkpoint.exists():
        done, weights, moments = torch.load(checkpoint, map_location=device, weights_only=True)
        network.load_state_dict(weights)
        adam.load_state_dict(moments)
    network.train()
    for step in tracked(range(done, task.steps), f"{target.parent.name}: {target.stem}", task.steps - done):
        fall = min(2 * (1 - step / task.steps), 1) if task.plan.decays else 1
        adam.param_groups[0]["lr"] = task.plan.rate * fall
        adam.zero_grad()
        at(step, task.loss).backward()
        adam.step()
        if (step + 1) % SAVE_EVERY == 0:
            buffer = io.BytesIO()
            torch.save((step + 1, network.state_dict(), adam.state_dict()), buffer)
            write_private(checkpoint, buffer.getvalue())
    after = probed()
    write_private(target, as_onnx(network.cpu(), task.shape))
    checkpoint.unlink(missing_ok=True)
    return {"before": before, "after": after}


def as_onnx(network: nn.Module, shape: tuple[int, ...]) -> bytes:
    """Exports by tracing, as PyTorch's newer exporter takes longer than a small budget takes to train."""
    buffer, example = io.BytesIO(), (torch.zeros(1, 1, *shape),)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(network.eval(), example, buffer, input_names=["image"], opset_version=OPSET, dynamo=False)  # type: ignore[arg-type]
    return buffer.getvalue()
