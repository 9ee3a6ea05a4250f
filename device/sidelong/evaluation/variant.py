"""The default pipeline with a researcher's own segmenter or encoder in it."""

from collections.abc import Callable
from dataclasses import dataclass

from sidelong.arrays import Array
from sidelong.recognition.geometry.unwrap import Strip
from sidelong.recognition.segmentation.ellipse import Ellipse


@dataclass(frozen=True)
class Outlines:
    pupil: Ellipse
    iris: Ellipse
    mask: Array  # of the image's size: true, or above 0, where iris is in plain view


@dataclass(frozen=True)
class Variant:
    """A custom pipeline, which `evaluate` accepts wherever it takes a pipeline's name.

    `segmenter` gets the grey image. It gives the mask of visible iris, or `Outlines`, or None if it finds no eye.
    `encoder` gets the unwrapped iris. It gives a vector, compared by its cosine; or features x 16 x 256 responses,
    4 or 8 of them, whose signs become the bits of a code. A response of 0 is a bit that does not count.
    """

    name: str
    segmenter: Callable[[Array], Array | Outlines | None] | None = None
    encoder: Callable[[Strip], Array] | None = None
