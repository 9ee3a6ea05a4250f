from pathlib import Path
from typing import Annotated

import typer

from sidelong.cli.common import (
    DOUBTFUL,
    UNCHECKED,
    AsJson,
    Fmr,
    Models,
    NoLiveness,
    Status,
    open_pipeline,
    read_reporting,
    show,
)


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="An image, a video or a folder of them.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="Another.")],
    fmr: Fmr = None,
    no_liveness: NoLiveness = False,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Do A and B show the same eye? Of several frames, or two eyes, any one may match."""
    from sidelong.recognition.decision.threshold import DEFAULT_FMR
    from sidelong.recognition.result import compare_samples

    pipeline = open_pipeline(models, liveness=not no_liveness)
    inputs = [read_reporting(pipeline, [path]) for path in (first, second)]
    result = compare_samples(pipeline, inputs[0], inputs[1], DEFAULT_FMR if fmr is None else fmr)
    if result.rotation_deg is None:
        lines, status = ["No usable iris"], Status.NO_IRIS
    else:
        figures = f"distance {result.distance:.3f}, threshold {result.threshold:.3f}"
        turn = f"turned {round(result.rotation_deg, 1) + 0:.1f} degrees"
        lines = [f"Same eye ({figures}, {turn})" if result else f"No match ({figures})"]
        lines += [result.hint.advice] if result.hint else []
        status = Status.DONE if result else Status.NO_MATCH
        for samples, closest in zip(inputs, result.readings, strict=True):
            lines += [f"Closest: {sample.name}" for sample in samples if len(samples) > 1 and sample.reading is closest]
    show(as_json, result.summary(), "\n".join(lines + [DOUBTFUL] * result.doubtful + [UNCHECKED] * no_liveness))
    raise typer.Exit(status)
