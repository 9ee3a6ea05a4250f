"""Reads one camera continuously, reopens it after faults, and publishes its newest frame."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from sidelong.arrays import Array
from sidelong.errors import InputError, Unavailable
from sidelong.rig.cameras.camera import MIN_FPS_SHARE, BadFrame, Camera
from sidelong.rig.newest import Newest

log = logging.getLogger(__name__)
RETRY_S = 1.0
MAX_BAD_IN_A_ROW = 10


@dataclass(frozen=True)
class CameraFrame:
    number: int
    image: Array
    arrived: float  # by time.monotonic()
    earliest: float  # it cannot have been taken before this
    exposure_ms: float | None


class Feed:
    def __init__(self, opener: Callable[[], Camera], fps: float, exposure_ms: float) -> None:
        self.newest: Newest[CameraFrame] = Newest()
        self.wanted_exposure_ms = exposure_ms
        self.fault: str | None = None
        self.frames = self.bad_frames = self.faults = 0
        self.ticked = time.monotonic()
        self.fps = fps  # replaced by the camera's actual rate once it is open
        self._opener = opener

    def open(self) -> Camera | None:
        """Opens the camera. A wrong setting raises; a missing camera gives None, and `run` keeps retrying."""
        try:
            return self._opener()
        except Unavailable as error:
            self._fail(error)
            return None

    def run(self, camera: Camera | None, stop: threading.Event) -> None:
        while True:
            try:
                with closing(camera or self._opener()) as opened:
                    self._stream(opened, stop)
            except Exception as error:  # whatever a vendor's library raises, the camera is tried again
                self._fail(error)
            camera, self.ticked = None, time.monotonic()
            if stop.wait(RETRY_S):
                return

    def _fail(self, error: Exception) -> None:
        if str(error) != self.fault:
            log.error("No frames: %s", error, exc_info=not isinstance(error, (Unavailable, InputError, OSError)))
        self.faults += self.fault is None
        self.fault = str(error)
        self.newest.put(None)

    def _stream(self, camera: Camera, stop: threading.Event) -> None:
        if (fps := camera.fps or self.fps) < MIN_FPS_SHARE * self.fps:
            log.warning("A camera gives %.3g frames a second, not %.3g", fps, self.fps)
        self.fps, period_s = fps, 1 / fps
        # A buffer is filled after it was last handed back, which bounds a frame's age however long we were held up.
        asked = deque([time.monotonic()], maxlen=camera.buffers + 1)
        wanted_ms, exposure_ms, exposed_at, bad, due, last = None, None, 0.0, 0, 0.0, None
        while not stop.wait(0 if camera.buffers else max(due - time.monotonic(), 0)):
            if wanted_ms != self.wanted_exposure_ms:
                wanted_ms = self.wanted_exposure_ms
                exposure_ms, exposed_at = camera.expose(wanted_ms), time.monotonic()
            self.ticked = time.monotonic()
            asked.append(self.ticked)
            due = max(due + period_s, asked[-1] + period_s / 2)
            try:
                image = camera.read()
                if camera.buffers and _is_frozen(image, last):
                    raise BadFrame("The camera sends the same frame again and again")
            except BadFrame:
                self.bad_frames, bad = self.bad_frames + 1, bad + 1
                if bad >= MAX_BAD_IN_A_ROW:
                    raise
                continue
            self.frames, bad, last = self.frames + 1, 0, image
            if exposure_ms is None or asked[0] >= exposed_at:  # otherwise its exposure is not known
                if self.fault:
                    log.info("Frames are coming again")
                self.fault = None
                self.newest.put(CameraFrame(self.frames, image, time.monotonic(), asked[0], exposure_ms))


def _is_frozen(image: Array, last: Array | None) -> bool:
    """Whether the frame repeats the last exactly. Sensor noise rules that out, unless the frame is uniform."""
    same = last is not None and np.array_equal(image[::16], last[::16]) and np.array_equal(image, last)
    return bool(same and image.min() < image.max())
