"""Image files, to and from the 8-bit grey arrays that recognition takes."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.store.files import write_private

MOST_PIXELS = 50_000_000
FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "PPM", "JPEG2000", "WEBP")
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".jp2", ".webp")


def read_image(path: Path) -> Array:
    """Colour is read through its red channel, which shows an iris most as infrared does."""
    try:
        with Image.open(path, formats=FORMATS) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise ValueError(f"{opened.width} x {opened.height} is past the limit of {MOST_PIXELS:,} pixels")
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith(("I", "F")):
                return _eight_bit(np.asarray(image))
            return np.array(image if image.mode == "L" else image.convert("RGBA").getchannel("R"))
    except Image.UnidentifiedImageError as error:
        raise InputError(f"Cannot read {path}: it is not an image in one of {', '.join(FORMATS)}") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _eight_bit(deep: Array) -> Array:
    """Cameras put 10, 12 or 16 bits in such a file and do not say which, so the brightest pixel sets the scale."""
    values = np.nan_to_num(deep.astype(np.float32), posinf=0).clip(0)
    return np.rint(values * (255 / max(float(values.max()), 1e-9))).astype(np.uint8)


def write_png(path: Path, image: Array) -> None:
    write_private(path, cv2.imencode(".png", image)[1].tobytes())
