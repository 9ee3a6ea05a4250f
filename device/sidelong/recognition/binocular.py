"""Finds both eyes of a frame that shows two, as binocular scanners give."""

from collections.abc import Callable

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.decision.threshold import same_eye
from sidelong.recognition.pipeline import Pipeline, Reading
from sidelong.recognition.segmentation.ellipse import Ellipse

# The distance between two irises' centres, in iris radii. On a face it is 9 or more, or 6 if the face is turned
# by 50 degrees. But scanners also join a crop of each eye, and the closest crops make a long frame.
MIN_USUAL_SEPARATION, MIN_SEPARATION = 3.3, 2.4
LONG_FRAME = 1.8  # the ratio of its sides; 16:9 is just short of it
MAX_SIZE_RATIO = 1.6  # the ratio of two irises' widths
COVER_RADII = 1.3  # of the square that hides the first eye while the second is sought


def read_eyes(pipeline: Pipeline, image: Array, lap: Callable[[str], None]) -> list[tuple[str, Reading]]:
    """One reading or two, each with its side if that can be told: a person's right eye is on the picture's left.

    A second eye is looked for only where the frame has room for one, so most one-eye images cost nothing more.
    """
    first = pipeline.read(image, lap)
    if not (first.geometry and _has_room_for_another(image, iris := first.geometry.iris)):
        return [("", first)]
    second = pipeline.read(_covered(image, iris))
    if not (second.geometry and _could_be_a_pair(iris, other := second.geometry.iris)):
        return [("", first)]
    if abs(other.y - iris.y) > abs(other.x - iris.x) or _one_iris_twice(pipeline, first, second):
        return [("", first), ("", second)]
    right, left = (first, second) if iris.x < other.x else (second, first)
    return [("right", right), ("left", left)]


def _has_room_for_another(image: Array, iris: Ellipse) -> bool:
    apart = MIN_SEPARATION if max(image.shape) > LONG_FRAME * min(image.shape) else MIN_USUAL_SEPARATION
    furthest_edge = max(iris.x, iris.y, image.shape[1] - iris.x, image.shape[0] - iris.y)
    return furthest_edge > (apart + 1) * iris.major


def _covered(image: Array, iris: Ellipse) -> Array:
    (left, top), (right, bottom) = (
        np.rint(iris.centre + sign * COVER_RADII * iris.major).astype(int) for sign in (-1, 1)
    )
    return cv2.rectangle(image.copy(), (left, top), (right, bottom), cv2.mean(image)[0], cv2.FILLED)


def _could_be_a_pair(iris: Ellipse, other: Ellipse) -> bool:
    smaller, larger = sorted((iris.major, other.major))
    apart = float(np.hypot(*(iris.centre - other.centre)))
    return larger < MAX_SIZE_RATIO * smaller and apart > MIN_SEPARATION * larger


def _one_iris_twice(pipeline: Pipeline, first: Reading, second: Reading) -> bool:
    """Whether both readings are of the same iris, as when two cameras watch one eye."""
    return bool(first.template and second.template and same_eye(pipeline.matcher, [first.template], [second.template]))
