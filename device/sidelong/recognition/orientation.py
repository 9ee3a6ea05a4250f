"""Explains a failed comparison in which one image is mirrored or upside down. It never makes a match."""

from dataclasses import dataclass, replace

import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.decision.threshold import same_eye
from sidelong.recognition.encoding.template import Template
from sidelong.recognition.geometry.unwrap import Strip
from sidelong.recognition.pipeline import Pipeline, Reading


@dataclass(frozen=True)
class Hint:
    cause: str
    advice: str


# By the steps through an image's rows and columns that would undo it.
HINTS = {
    (1, -1): Hint("mirrored", "One image seems to be mirrored. Flip it left to right, and compare again."),
    (-1, -1): Hint("upside_down", "One image seems to be upside down. Turn it half round, and compare again."),
    (-1, 1): Hint(
        "flipped", "One image seems to be mirrored and upside down. Flip it top to bottom, and compare again."
    ),
}


def orientation_hint(pipeline: Pipeline, reference: Template, probe: Reading, fmr: float) -> Hint | None:
    """Returns a hint if the probe would match once flipped or turned. A stranger gets one at the rate `fmr`."""
    if not (probe.template and probe.gaze):
        return None
    flipped = []
    for down, across in HINTS:
        strips = [Strip(*(_flipped(each, down, across) for each in (s.pixels, s.clear))) for s in probe.strips]
        if (surround := probe.template.surround) and surround.pupil is not None:
            surround = replace(surround, pupil=surround.pupil[::down, ::across])
        template = pipeline.encode(strips, probe.gaze)
        flipped.append(replace(template, surround=surround, doubtful=probe.template.doubtful))
    found = same_eye(pipeline.matcher, flipped, [reference], fmr)
    return list(HINTS.values())[found[0]] if found else None


def _flipped(strip: Array, down: int, across: int) -> Array:
    """A strip's columns run clockwise from the top of the image."""
    columns = np.arange(width := strip.shape[1])
    return strip.take(columns * down * across + (width // 2 if down < 0 else 0), axis=1, mode="wrap")
