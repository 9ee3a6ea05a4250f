"""Draws what the pipeline found, for people to look at."""

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.ellipse import unit_circle
from sidelong.recognition.pipeline import Reading
from sidelong.recognition.relief import CLEAR_ODDS
from sidelong.recognition.unwrap import Strip

OUTLINE, GAZE, TINT = (90, 255, 120), (60, 200, 255), (1.0, 0.85, 0.55)  # blue, green, red


def iris_mask(reading: Reading, shape: tuple[int, ...]) -> Array:
    """255 where iris is in plain view, 0 elsewhere."""
    mask = np.zeros(shape, np.uint8)
    if reading.geometry and reading.segmentation:
        cv2.fillPoly(mask, [_fixed_point(reading.geometry.iris.points(128))], 255, shift=4)
        cv2.fillPoly(mask, [_fixed_point(reading.geometry.pupil_outline)], 0, shift=4)
        mask[reading.segmentation.in_image(reading.segmentation.clear, shape) < 0.5] = 0
    return mask


def overlay(image: Array, reading: Reading) -> Array:
    """The image in BGR, with the visible iris tinted, both outlines, and a line along the gaze."""
    picture = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    if eye := reading.geometry:
        iris = iris_mask(reading, image.shape) > 0
        picture[iris] = picture[iris] * TINT
        width = max(1, round(eye.iris.major / 100))
        outlines = [_fixed_point(eye.pupil_outline), _fixed_point(eye.iris.points(128))]
        cv2.polylines(picture, outlines, True, OUTLINE, width, cv2.LINE_AA, 4)
        if reading.gaze:
            tip = eye.pupil.centre + 1.5 * eye.iris.major * reading.gaze.axis[:2] * [1, -1]
            cv2.polylines(
                picture, [_fixed_point(np.stack([eye.pupil.centre, tip]))], False, GAZE, width, cv2.LINE_AA, 4
            )
            cv2.fillPoly(picture, [_fixed_point(tip + 3 * width * unit_circle(12))], GAZE, cv2.LINE_AA, 4)
    return picture


def strip_picture(strip: Strip) -> Array:
    """The strip at three times its size, contrast stretched, with what cannot be read dimmed."""
    clear = strip.clear > CLEAR_ODDS
    low, high = np.quantile(strip.pixels[clear], [0.01, 0.99]) if clear.any() else (0, 255)
    shown = np.clip((strip.pixels - low) / max(high - low, 1), 0, 1) * np.where(clear, 255, 50)
    return cv2.resize(shown.astype(np.uint8), None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)


def _fixed_point(points: Array) -> Array:
    return np.rint(points * 16).astype(np.int32)
