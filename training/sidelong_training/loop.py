"""The training loop. Each batch follows from the seed and the step, so a resumed run ends on the same weights."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong_training.optimiser import Optimiser

SAVE_EVERY = 100


@dataclass(frozen=True)
class Run:
    """What decides a run's result. It is kept in the checkpoint, and from there goes to the model card."""

    data: str  # in words
    steps: int
    batch: int
    rate: float
    seed: int


def train(
    network: nn.Module,
    example: Callable[[Generator], tuple[Array, ...]],
    loss: Callable[..., Tensor],
    run: Run,
    checkpoint: Path,
    report: Callable[[int, float], None],
) -> None:
    """Trains until `run.steps`, carrying on from `checkpoint` if it exists. `report` gets each step's loss."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser, done = Optimiser(network), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        if saved["run"] != asdict(run):
            raise InputError(f"{checkpoint} holds a run with other settings, {saved['run']}: choose another --out")
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        done = saved["step"]

    for step in range(done + 1, run.steps + 1):
        rng = np.random.default_rng([run.seed, step])
        columns = zip(*(example(rng) for _ in range(run.batch)), strict=True)
        value = loss(network, *(torch.from_numpy(np.stack(c, dtype=np.float32)).to(device) for c in columns))
        network.zero_grad()
        value.backward()
        optimiser.step(run.rate * min(step / 40, 1.0, 0.01 + (1 - step / run.steps) / 0.7))
        if step % SAVE_EVERY == 0 or step == run.steps:
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save(state | {"step": step, "run": asdict(run)}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
        report(step, value.item())
