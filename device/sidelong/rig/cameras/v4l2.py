"""USB video cameras, through OpenCV's V4L2 capture."""

from pathlib import Path

import cv2

from sidelong.arrays import Array
from sidelong.errors import InputError, Unavailable
from sidelong.rig.cameras.camera import Camera

BY_ID = Path("/dev/v4l/by-id")  # udev names each link usb-VENDOR_MODEL_SERIAL-video-index0
MANUAL_EXPOSURE, NO_SUCH_CONTROL = 1, -1
EXPOSURE_UNIT_MS = 0.1
# Compression smooths an iris's fine texture. Left to itself, OpenCV takes MJPG before a mono camera's GREY.
FORMATS = ("GREY", "YUYV", "UYVY", "NV12", "YU12", "BGR3", "RGB3", "Y16 ", "MJPG")


def device_with_serial(serial: str) -> Path:
    links = {link: link.name.removesuffix("-video-index0") for link in sorted(BY_ID.glob("*-video-index0"))}
    for link, name in links.items():
        if name.endswith(f"_{serial}"):
            return link
    raise Unavailable(f"No V4L2 camera has serial {serial}. Connected: {', '.join(links.values()) or 'none'}")


class V4l2Camera(Camera):
    """V4L2 drivers silently substitute the nearest supported setting, so each one is read back."""

    buffers = 4  # OpenCV's default

    def __init__(self, device: Path, size: tuple[int, int] | None, fourcc: str | None, fps: float) -> None:
        self._device, self._capture = device, cv2.VideoCapture(str(device), cv2.CAP_V4L2)
        if not self._capture.isOpened():
            raise Unavailable(f"Cannot open {device}: it is unplugged, in use, or closed to this user (group 'video')")
        found = any(self._try_format(each, size) for each in ([fourcc.ljust(4)] if fourcc else FORMATS))
        if not found and (fourcc or size not in (None, self._size)):
            wanted, given = _describe(fourcc, size), _describe(self._fourcc, self._size)
            self.close()
            raise InputError(f"{device} cannot give {wanted}; the nearest that it offers is {given}")
        self._capture.set(cv2.CAP_PROP_FPS, fps)
        given_fps = self._capture.get(cv2.CAP_PROP_FPS)
        self.fps = given_fps if given_fps > 0 else None

    def _try_format(self, fourcc: str, size: tuple[int, int] | None) -> bool:
        self._capture.set(cv2.CAP_PROP_FOURCC, int.from_bytes(fourcc.encode(), "little"))
        if size:
            self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        return self._fourcc == fourcc and size in (None, self._size)

    @property
    def _fourcc(self) -> str:
        return (int(self._capture.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little").decode("latin-1")

    @property
    def _size(self) -> tuple[int, int]:
        return int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT))

    def read(self) -> Array:
        arrived, image = self._capture.read()
        if not arrived:
            raise Unavailable(f"{self._device} sent no frame")
        return cv2.extractChannel(image, 2) if image.ndim == 3 else image

    def expose(self, exposure_ms: float) -> float | None:
        self._capture.set(cv2.CAP_PROP_AUTO_EXPOSURE, MANUAL_EXPOSURE)
        if self._capture.get(cv2.CAP_PROP_AUTO_EXPOSURE) not in (MANUAL_EXPOSURE, NO_SUCH_CONTROL):
            return None
        if not self._capture.set(cv2.CAP_PROP_EXPOSURE, max(round(exposure_ms / EXPOSURE_UNIT_MS), 1)):
            return None
        return float(self._capture.get(cv2.CAP_PROP_EXPOSURE) * EXPOSURE_UNIT_MS)

    def close(self) -> None:
        self._capture.release()


def _describe(fourcc: str | None, size: tuple[int, int] | None) -> str:
    return " at ".join(filter(None, (fourcc, size and f"{size[0]} x {size[1]}")))
