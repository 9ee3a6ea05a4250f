"""`sidelong-train study`. Nothing heavy is imported until it runs."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from sidelong.cli.common import Jobs
from sidelong.cli.evaluate import Masks, Scores
from sidelong.errors import InputError


class StudyName(str, Enum):
    segmentation = "segmentation"
    triplet = "triplet"


class BudgetName(str, Enum):
    paper = "paper"
    small = "small"
    tiny = "tiny"


def study(
    name: Annotated[StudyName, typer.Argument(metavar="NAME", help="segmentation or triplet.")],
    data: Annotated[Path, typer.Option(metavar="MANIFEST", help="Captures with angles; for segmentation, masks too.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For models and the report. A stopped run carries on.")],
    budget: Annotated[
        BudgetName, typer.Option(help="The paper's settings; a CPU's; or a trial run.")
    ] = BudgetName.paper,
    masks: Masks = None,
    scores: Scores = None,
    models: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For triplet: a segmentation study, to compare with.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Run one of the two papers' studies, and write its tables and figures."""
    if models and name is not StudyName.triplet:
        raise InputError("--models is for the triplet study; the segmentation study trains its own")
    import torch

    from sidelong.cores import cores
    from sidelong.evaluation.other_tools import open_tools
    from sidelong_training.studies import segmentation, triplet
    from sidelong_training.studies.workspace import Workspace, study_rows

    torch.set_num_threads(cores(jobs))
    torch.set_flush_denormal(True)
    rows = study_rows(data)
    work = Workspace(name.value, data, rows, out, budget.value, open_tools(rows, masks or (), scores or ()), jobs)
    if name is StudyName.triplet:
        triplet.run(work, models)
    else:
        segmentation.run(work)
    print(out / "report.html")
