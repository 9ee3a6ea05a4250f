from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sidelong.cli.common import AsJson, Fmr, Images, Models, Name, Status, open_pipeline, show
from sidelong.cli.frames import read_frames
from sidelong.cli.gallery_options import GalleryOptions, actor, audited

if TYPE_CHECKING:
    from sidelong.store.gallery.gallery import Gallery


def verify(
    where: GalleryOptions, name: Name, images: Images, fmr: Fmr = None, models: Models = None, as_json: AsJson = False
) -> None:
    """Is this the named person? The images are the frames of one attempt."""
    recognise(where.open().gallery, name, images, fmr, models, as_json)


def recognise(
    gallery: "Gallery", name: str | None, paths: list[Path], fmr: float | None, models: Path | None, as_json: bool
) -> None:
    from sidelong.recognition.decision.threshold import DEFAULT_FMR
    from sidelong.station.live.plans import Recognise

    pipeline = open_pipeline(models)
    readings = read_frames(pipeline, paths)
    with audited(gallery, "identify" if name is None else "verify", name):
        plan = Recognise(gallery, pipeline.matcher, name, DEFAULT_FMR if fmr is None else fmr, len(readings))
        for reading in readings:
            if plan.feed(reading):
                break
        verdict = plan.finish(actor())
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
    show(as_json, asdict(verdict), text)
    raise typer.Exit(Status.DONE if verdict.match else Status.NO_MATCH)
