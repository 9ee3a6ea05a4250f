"""The `sidelong-calibrate` command."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from sidelong.cli.common import Jobs, Models, run

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def recalibrate(
    manifests: Annotated[
        list[Path],
        typer.Argument(metavar="MANIFEST...", help="Real eyes that no network learnt from, one set for each camera."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the bundle.")],
    images: Annotated[int, typer.Option(min=40, max=5000, help="How many of each set to read, at most.")] = 2000,
    models: Models = None,
    jobs: Jobs = None,
) -> None:
    """Copy a bundle, with thresholds fitted on half of these sets' subjects and tested on the other half."""
    from sidelong.inference.bundle import SHIPPED
    from sidelong.inference.graphs import read_index
    from sidelong_export.calibration import CalibrationSets, calibrate
    from sidelong_export.card import calibration_tables
    from sidelong_export.drafts import drafting, write_index

    base = read_index(models or SHIPPED)
    with drafting(out) as draft:
        for graph in base.folder.glob("*.onnx"):
            shutil.copyfile(graph, draft / graph.name)
        write_index(draft, base)
        calibrate(draft, CalibrationSets(manifests, images), jobs)
    print(calibration_tables(read_index(out)), end="")


def main() -> None:
    run(app)
