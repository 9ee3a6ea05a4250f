"""`sidelong-train study`. Nothing heavy is imported until it runs."""

from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from sidelong.cli.common import Jobs


class Study(str, Enum):
    segmentation = "segmentation"
    triplet = "triplet"


class Budget(str, Enum):
    paper = "paper"
    small = "small"


def study(
    name: Annotated[Study, typer.Argument(metavar="NAME", help="segmentation or triplet.")],
    data: Annotated[Path, typer.Option(metavar="MANIFEST", help="Captures with angles.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For models and the report. A stopped run carries on.")],
    budget: Annotated[Budget, typer.Option(help="The paper's settings, or what a CPU can do.")] = Budget.paper,
    jobs: Jobs = None,
) -> None:
    """Run one of the two papers' studies, and write its tables and figures."""
    import_module(f"sidelong_training.studies.{name.value}").run(data, out, budget.value, jobs)
    print(out / "report.html")
