"""The `sidelong-export` command."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from sidelong.cli.common import Jobs, Models, run
from sidelong_training.cli import RUNS, require_torch

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the bundle.")],
    runs: Annotated[Path, typer.Argument(metavar="RUNS", help="The folder that sidelong-train wrote to.")] = RUNS,
    strangers: Annotated[
        list[Path] | None,
        typer.Option(metavar="MANIFEST", help="Real eyes that the encoder did not learn from. May be repeated."),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="gabor, learnt or fused. By default, the earlier bundle's.")
    ] = None,
    models: Models = None,
    jobs: Jobs = None,
) -> None:
    """Turn checkpoints into a checked model bundle. Networks without a checkpoint come from the earlier bundle."""
    require_torch()
    from sidelong.inference.bundle import SHIPPED
    from sidelong_export.bundling import export_bundle

    export_bundle(runs, out, models or SHIPPED, encoding, strangers or [], jobs)
    print(out)


def main() -> None:
    warnings.simplefilter("ignore", FutureWarning)  # PyTorch's exporter warns about its own internals
    run(app)
