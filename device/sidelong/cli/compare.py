from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sidelong.cli.common import AsJson, Fmr, Models, Status, open_pipeline, show
from sidelong.cli.frames import read_frames


def compare(
    first: Annotated[Path, typer.Argument(metavar="A")],
    second: Annotated[Path, typer.Argument(metavar="B")],
    fmr: Fmr = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Are these two images of the same eye?"""
    from sidelong.recognition.threshold import threshold_for

    threshold = threshold_for() if fmr is None else threshold_for(fmr)
    pipeline = open_pipeline(models)
    a, b = read_frames(pipeline, [first, second])
    common = {"threshold": threshold, "refusals": [r.refusal and asdict(r.refusal) for r in (a, b)]}
    if not (a.template and b.template):
        show(
            as_json, {"match": False, "distance": None, "rotation_deg": None, "bits": None, **common}, "No usable iris"
        )
        raise typer.Exit(Status.NO_IRIS)
    result = pipeline.matcher.compare(a.template, b.template)
    match = result.distance <= threshold
    figures = f"distance {result.distance:.3f}, threshold {threshold:.3f}"
    text = f"Same eye ({figures}, turned {round(result.rotation_deg)} degrees)" if match else f"No match ({figures})"
    show(as_json, {"match": match, **asdict(result), **common}, text)
    raise typer.Exit(Status.DONE if match else Status.NO_MATCH)
