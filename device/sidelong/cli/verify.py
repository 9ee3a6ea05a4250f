from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sidelong.cli.common import (
    DOUBTFUL,
    AsJson,
    Fmr,
    Images,
    Jobs,
    Models,
    Name,
    Status,
    open_pipeline,
    read_reporting,
    show,
)
from sidelong.cli.gallery_options import GalleryOptions, actor

if TYPE_CHECKING:
    from sidelong.station.people import People


def verify(
    where: GalleryOptions, name: Name, images: Images, fmr: Fmr = None, models: Models = None, as_json: AsJson = False
) -> None:
    """Is this the named person? The images are the frames of one attempt."""
    recognise(where.open(), name, images, fmr, models, as_json)


def identify(
    where: GalleryOptions,
    images: Images,
    fmr: Fmr = None,
    models: Models = None,
    jobs: Jobs = None,
    as_json: AsJson = False,
) -> None:
    """Who in the gallery is this? The images are the frames of one attempt."""
    recognise(where.open(jobs=jobs), None, images, fmr, models, as_json)


def recognise(
    people: "People", name: str | None, paths: list[Path], fmr: float | None, models: Path | None, as_json: bool
) -> None:
    from sidelong.recognition.decision.threshold import DEFAULT_FMR
    from sidelong.station.attempts import AttemptService

    samples = read_reporting(pipeline := open_pipeline(models), paths)
    service = AttemptService(people.gallery, pipeline.matcher, people.data)
    verdict = service.recognise(name, samples, DEFAULT_FMR if fmr is None else fmr, actor())
    if not verdict.frames:
        show(as_json, asdict(verdict), "No usable iris")
        raise typer.Exit(Status.NO_IRIS)
    text = (
        f"Match: {verdict.name}"
        if verdict.match
        else f"Not allowed: {verdict.denied}"
        if verdict.denied
        else "No match"
    )
    if verdict.distance is not None:
        text += f" (distance {verdict.distance:.3f}, threshold {verdict.threshold:.3f})"
    show(as_json, asdict(verdict), "\n".join([text] + [DOUBTFUL] * verdict.doubtful))
    raise typer.Exit(Status.DONE if verdict.match else Status.NO_MATCH)
