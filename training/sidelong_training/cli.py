"""The `sidelong-train` command. Its defaults are the settings of the shipped models."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sidelong.cli.common import Jobs, Models, run, warn
from sidelong.errors import InputError

if TYPE_CHECKING:
    from sidelong.arrays import Array
    from sidelong_training.loop import Run

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
Out = Annotated[Path, typer.Option(metavar="DIR", help="For checkpoints and pictures. A stopped run carries on.")]
Steps = Annotated[int, typer.Option(min=1)]
Count = Annotated[int, typer.Option(min=8, help="How many simulated pictures to learn from.")]
Seed = Annotated[int, typer.Option(min=0)]
RUNS = Path("runs")
REPORT_EVERY = 100


def require_torch() -> None:
    if not find_spec("torch"):
        raise InputError("This needs the training extra. In a checkout, run: pip install '.[training]'")


def _train(
    name: str, data: dict[str, "Array"], settings: "Run", out: Path, jobs: int | None, start: Path | None = None
) -> None:
    import cv2
    import torch

    from sidelong.evaluation.workers import cores
    from sidelong.store.files import private_folder
    from sidelong_training.loop import train
    from sidelong_training.networks import NETWORKS, shipped_weights

    torch.manual_seed(settings.seed)
    torch.set_num_threads(cores(jobs))
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    network, task, losses = NETWORKS[name][0](), import_module(f"sidelong_training.{name}"), []
    if start:
        network.load_state_dict(shipped_weights(start / f"{name}.onnx", network))

    def report(step: int, loss: float) -> None:
        losses.append(loss)
        if step % REPORT_EVERY == 0 or step == settings.steps:
            warn(f"step {step} of {settings.steps}: loss {sum(losses) / len(losses):.4f}")
            losses.clear()

    checkpoint = private_folder(out) / f"{name}.pt"
    train(network, partial(task.example, data=data), task.loss, settings, checkpoint, report)
    print(checkpoint)


def _on_pictures(name: str, framing: str, default_steps: int, batch: int, default_count: int) -> Callable[..., None]:
    def command(
        out: Out = RUNS,
        steps: Steps = default_steps,
        pictures: Count = default_count,
        seed: Seed = 0,
        jobs: Jobs = None,
    ) -> None:
        from sidelong_training.loop import Run
        from sidelong_training.pictures import load_pictures

        data = load_pictures(out / "pictures", framing, pictures, seed, jobs)
        _train(name, data, Run(f"{pictures} simulated pictures", steps, batch, 0.015, seed), out, jobs)

    return command


app.command("locator", help="Train the network that finds an eye in a frame.")(
    _on_pictures("locator", "wide", default_steps=5000, batch=32, default_count=16000)
)
app.command("segmenter", help="Train the network that draws the iris.")(
    _on_pictures("segmenter", "close", default_steps=18000, batch=16, default_count=28000)
)
app.command("gaze", help="Train the network that reads where the eye points.")(
    _on_pictures("gaze", "slanted", default_steps=24000, batch=32, default_count=45000)
)


@app.command()
def encoder(
    data: Annotated[
        Path | None, typer.Option(metavar="MANIFEST", help="Fine-tune the bundle's encoder on these captures.")
    ] = None,
    out: Out = RUNS,
    steps: Steps = 3000,
    pictures: Count = 8000,
    seed: Seed = 0,
    models: Models = None,
    jobs: Jobs = None,
) -> None:
    """Train the embedding on simulated eyes, or fine-tune it on your own."""
    from sidelong.inference.bundle import SHIPPED
    from sidelong_training.loop import Run
    from sidelong_training.strips import captured_strips, simulated_strips

    if data:
        strips = captured_strips(data, models, jobs)
        source = f"an earlier encoder, then {len(strips['eye'])} captures of {strips['eye'].max() + 1} eyes"
        _train("encoder", strips, Run(source, steps, 16, 0.002, seed), out, jobs, start=models or SHIPPED)
    else:
        strips = simulated_strips(out / "pictures", pictures, seed, models, jobs)
        _train("encoder", strips, Run(f"{pictures} simulated pictures", steps, 16, 0.01, seed), out, jobs)


@app.callback(help="Train Sidelong's networks. `sidelong-export` turns the checkpoints into a bundle.")
def _before_any_command() -> None:
    require_torch()


def main() -> None:
    run(app)
