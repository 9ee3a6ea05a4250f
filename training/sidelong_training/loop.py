"""The training loop.

Each example follows from the seed, the step and its place in the batch. So a resumed run ends on the same weights,
and several processes learn from the very batches that one would.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong_training import distributed
from sidelong_training.checkpoint import Checkpoint, CurvePoint, RunSettings, load_checkpoint, save_checkpoint
from sidelong_training.optimiser import Optimiser
from sidelong_training.precision import Autocast

Example = Callable[[Generator], tuple[Array, ...]]
HELD_OUT_BATCHES = 8
TRAINING, VALIDATION = 1, 2  # keep the two streams of random numbers apart


@dataclass(frozen=True)
class Task:
    network: nn.Module
    loss: Callable[..., Tensor]  # of the network and a batch's columns
    example: Example
    held_out: Example | None = None


def _batch(example: Example, run: RunSettings, stream: int, number: int) -> list[Tensor]:
    drawn = [
        example(np.random.default_rng([run.seed, stream, number, place])) for place in distributed.share_of(run.batch)
    ]
    return [torch.from_numpy(np.stack(c, dtype=np.float32)).to(distributed.device()) for c in zip(*drawn, strict=True)]


@torch.no_grad()
def _held_out_loss(task: Task, run: RunSettings) -> float | None:
    """Measures the loss on the same held-out batches every time, in FP32."""
    if not task.held_out:
        return None
    task.network.eval()
    losses = [task.loss(task.network, *_batch(task.held_out, run, VALIDATION, i)) for i in range(HELD_OUT_BATCHES)]
    task.network.train()
    return distributed.mean(torch.stack(losses).mean()).item()


def _rate(run: RunSettings, step: int) -> float:
    return run.rate * min(step / 40, 1.0, 0.01 + (1 - step / run.steps) / 0.7)


def train(
    task: Task,
    run: RunSettings,
    path: Path,
    report: Callable[[list[CurvePoint]], None],
    precision: str,
    save_every: int,
) -> None:
    """Trains until `run.steps`, carrying on from the checkpoint at `path` if there is one.

    The first process saves, and gives `report` the curve so far: at the start, and after each save.
    """
    network = task.network.to(distributed.device(), memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = Optimiser(network)
    scaler = torch.amp.GradScaler(
        distributed.device().type, enabled=precision == "fp16"
    )  # small gradients underflow there
    if saved := distributed.from_rank_0(lambda: load_checkpoint(path) if path.exists() else None):
        if saved.run != run:
            changed = ", ".join(f"{k} was {v!r}" for k, v in vars(saved.run).items() if v != getattr(run, k))
            raise InputError(f"{path} holds a run with other settings ({changed}): choose another --out")
        network.load_state_dict(saved.network)
        optimiser.load_state_dict(saved.optimiser)
        if saved.scaler:
            scaler.load_state_dict(saved.scaler)
    done, curve = (saved.step, list(saved.curve)) if saved else (0, [])
    curve = curve or [CurvePoint(done, None, _held_out_loss(task, run))]
    if distributed.rank() == 0:
        report(curve)

    lowered, losses = distributed.data_parallel(Autocast(network, precision)), []
    for step in range(done + 1, run.steps + 1):
        value = task.loss(lowered, *_batch(task.example, run, TRAINING, step))
        network.zero_grad()
        scaler.scale(value).backward()
        scaler.step(optimiser, _rate(run, step))  # type: ignore[arg-type]
        scaler.update()
        losses.append(value.detach())  # reading it here would make the CPU wait for the GPU
        if step % save_every and step < run.steps:
            continue
        loss = distributed.mean(torch.stack(losses).mean()).item()
        if not math.isfinite(loss):
            raise InputError(f"The loss became {loss} by step {step}: start again with a lower rate, or in fp32")
        curve.append(CurvePoint(step, loss, _held_out_loss(task, run)))
        losses.clear()
        if distributed.rank() == 0:
            states = network.state_dict(), optimiser.state_dict(), scaler.state_dict()
            save_checkpoint(path, Checkpoint(run, step, *states, tuple(curve)))
            report(curve)
