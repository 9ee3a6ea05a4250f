"""JPEGs for viewers."""

import base64
from typing import Literal

import cv2

from sidelong.arrays import Array
from sidelong.recognition.overlay import overlay, strip_picture
from sidelong.station.lookout import Sight

Kind = Literal["plain", "overlay", "strip"]
LIVE_WIDTH = 640


def jpeg(picture: Array) -> bytes:
    return bytes(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes())


def data_url(picture: bytes | None) -> str | None:
    return f"data:image/jpeg;base64,{base64.b64encode(picture).decode()}" if picture else None


def picture_of(sight: Sight | None, kind: Kind, most_side: int | None = None) -> bytes | None:
    if sight is None:
        return None
    if kind == "strip":
        return jpeg(strip_picture(sight.reading.strip)) if sight.reading.strip else None
    return jpeg(overlay(sight.frame.image, sight.reading if kind == "overlay" else None, most_side))
