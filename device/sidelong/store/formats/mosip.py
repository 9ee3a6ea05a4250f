"""Iris images as MOSIP takes them: one eye to a record, cropped about its iris, in JPEG 2000.

The rules are those of MOSIP's biometric specification and of the validator in its bio-utils.
"""

import io

import cv2
import numpy as np
from PIL import Image

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.recognition.liveness.appearance import LID_GREY, SCLERA_GREY
from sidelong.recognition.pipeline import Reading
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.recognition.segmentation.segment import Segmentation
from sidelong.recognition.summary import quality_score
from sidelong.store.formats import iso

HALF_CROP = np.array([1.6, 1.2])  # iris radii: the standard's margins are 0.6 at the sides and 0.2 above and below
COMPRESSION_RATIO, MIN_BYTES = 12, 4000  # MOSIP allows 15 and 3,500; the coder misses its aim by a little


def for_registration(pixels: Array, reading: Reading, eye: str) -> iso.IrisImage:
    if not eye:
        raise InputError("MOSIP registers only an eye whose side is known. Give --eye left or --eye right")
    return _image(_cropped(pixels, reading, masked=False), reading, eye, iso.CROPPED, iso.LOSSLESS)


def for_authentication(pixels: Array, reading: Reading, eye: str) -> iso.IrisImage:
    return _image(_cropped(pixels, reading, masked=True), reading, eye, iso.CROPPED_AND_MASKED, iso.LOSSY)


def _image(crop: Array, reading: Reading, eye: str, kind: int, compression: int) -> iso.IrisImage:
    ratio = min(COMPRESSION_RATIO, crop.size / MIN_BYTES)
    lossy = {"irreversible": True, "quality_layers": [ratio]} if compression == iso.LOSSY else {}
    Image.fromarray(crop).save(data := io.BytesIO(), "JPEG2000", **lossy)
    (height, width), quality = crop.shape, round(quality_score(reading))
    return iso.IrisImage(
        eye, width, height, data.getvalue(), iso.JPEG_2000, kind=kind, compression=compression, quality=quality
    )


def _cropped(pixels: Array, reading: Reading, masked: bool) -> Array:
    """Crops on whole pixels, so that nothing is resampled. Pixels beyond the image's edge are black."""
    if not (reading.geometry and reading.segmentation):
        raise InputError("No iris was found to crop")
    iris = reading.geometry.iris
    half = np.rint(HALF_CROP * iris.major).astype(int)
    to_crop = np.column_stack([np.eye(2), half - np.rint(iris.centre)])
    crop = cv2.warpAffine(pixels, to_crop, tuple(2 * half + 1), flags=cv2.INTER_NEAREST)
    return _masked(crop, to_crop, reading.segmentation, iris) if masked else crop


def _masked(crop: Array, to_crop: Array, found: Segmentation, iris: Ellipse) -> Array:
    """Replaces lids and sclera by flat greys with soft borders, so that the encoder spends its bytes on the iris."""
    points = np.indices(crop.shape)[::-1].transpose(1, 2, 0) - to_crop[:, 2]
    # The segmenter's maps end short of the crop's sides, so the lids are carried straight on.
    on_maps = cv2.transform(points.astype(np.float32), found.to_maps)
    opening = cv2.remap(found.opening, on_maps, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) > 0.5
    shown = opening & (iris.level(points) <= 1)
    share = cv2.GaussianBlur(shown.astype(np.float32), (7, 7), 0)
    flat = cv2.GaussianBlur(np.where(opening, SCLERA_GREY, LID_GREY).astype(np.float32), (7, 7), 0)
    return np.rint(share * crop + (1 - share) * flat).astype(np.uint8)
