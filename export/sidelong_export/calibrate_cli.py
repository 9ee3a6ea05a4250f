"""The `sidelong-calibrate` command."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from sidelong.cli.common import Jobs, Models, run
from sidelong.errors import InputError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def recalibrate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the bundle.")],
    manifests: Annotated[
        list[Path] | None,
        typer.Argument(metavar="MANIFEST...", help="Real eyes that no network learnt from, one set for each camera."),
    ] = None,
    bare: Annotated[
        list[Path] | None,
        typer.Option(metavar="MANIFEST", help="Bare, live eyes, to fit the signs of a false eye on. Repeat it."),
    ] = None,
    images: Annotated[int, typer.Option(min=40, max=5000, help="How many of each set to read, at most.")] = 2000,
    models: Models = None,
    jobs: Jobs = None,
) -> None:
    """Copy a bundle, with thresholds fitted on half of these sets' subjects and tested on the other half."""
    from sidelong.inference.bundle import SHIPPED
    from sidelong.inference.graphs import read_index
    from sidelong_export.calibration import CalibrationSets, calibrate
    from sidelong_export.card import calibration_tables, liveness_tables
    from sidelong_export.drafts import drafting, write_index
    from sidelong_export.liveness import calibrate_liveness

    if not (manifests or bare):
        raise InputError("Name a MANIFEST to fit the thresholds on, or --bare MANIFEST for the signs of a false eye")
    base = read_index(models or SHIPPED)
    with drafting(out) as draft:
        for graph in base.folder.glob("*.onnx"):
            shutil.copyfile(graph, draft / graph.name)
        write_index(draft, base)
        if bare:
            calibrate_liveness(draft, bare, images, jobs)
        if manifests:
            calibrate(draft, CalibrationSets(manifests, images), jobs)
    index = read_index(out)
    if manifests:
        print(calibration_tables(index), end="")
    if bare and index.liveness:
        print(liveness_tables(index.liveness), end="")


def main() -> None:
    run(app)
