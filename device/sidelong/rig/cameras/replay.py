"""Plays a folder of images or a video file as a camera, in a loop."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import cv2

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.rig.cameras.camera import BadFrame, Camera
from sidelong.store.formats.frames import files_in, is_video, open_video, read_frames
from sidelong.store.formats.images import FileFrame

MAX_FPS = 1000  # a header may give its clock's rate in place of the frames'


class ReplayCamera(Camera):
    buffers = 0

    def __init__(self, source: Path, fps: float | None) -> None:
        """With no `fps`, a video plays at its own rate."""
        if not source.is_dir():  # bad files in a folder are skipped, but a single bad file is an error
            next(read_frames(source))
        self.fps = fps or (_rate_of(source) if is_video(source) else None)
        self._files = cycle(files_in([source]))
        self._frames: Iterator[FileFrame] = iter(())

    def read(self) -> Array:
        try:
            while (frame := next(self._frames, None)) is None:
                self._frames = read_frames(next(self._files))
        except InputError as error:
            raise BadFrame(str(error)) from error
        return frame.pixels

    def expose(self, exposure_ms: float) -> None:
        return None

    def close(self) -> None:
        self._frames = iter(())  # which releases an open video


def _rate_of(video: Path) -> float | None:
    fps = open_video(video).get(cv2.CAP_PROP_FPS)
    return fps if 0 < fps < MAX_FPS else None
