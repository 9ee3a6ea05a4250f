"""The interface of camera drivers, their common settings, and a wrapper that rotates and flips frames."""

from typing import Annotated, Literal, Protocol

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from sidelong.arrays import Array
from sidelong.errors import InputError, Unavailable
from sidelong.validation import Strict

NOMINAL_EXPOSURE_MS = 5.0
MIN_FPS_SHARE = 0.98  # of the requested rate; a sensor rounds its frame time to whole rows
Flip = Annotated[
    Literal["none", "horizontal", "vertical"],
    BeforeValidator(lambda given: ("horizontal" if given else "none") if isinstance(given, bool) else given),
]
FLIPPED_AXES = {"none": (), "horizontal": (1,), "vertical": (0,)}


def frame_timeout_s(fps: float) -> float:
    """Returns how long to wait for a frame before the camera counts as failed."""
    return 1 + 2 / fps


class ExposureConfig(Strict):
    auto: bool = True
    ms: float = Field(NOMINAL_EXPOSURE_MS, ge=0.01, le=1000, description="To start from, or to keep")
    most_ms: float = Field(12, ge=0.01, le=1000, description="Longer ones blur a moving eye")
    iris_level: float = Field(100, ge=20, le=220, description="The iris's median grey")

    @model_validator(mode="after")
    def _starts_in_range(self) -> "ExposureConfig":
        if self.auto and self.ms > self.most_ms:
            raise ValueError(f"ms must be at most most_ms, which is {self.most_ms:g}")
        return self


class CameraSettings(Strict):
    driver: str
    fps: float = Field(10, gt=0, le=1000)
    exposure: ExposureConfig = ExposureConfig()
    rotate: Literal[0, 90, 180, 270, -90] = Field(0, description="Degrees clockwise, to bring the picture upright")
    flip: Flip = Field("none", description="After rotating, to undo a mirror")

    @property
    def timeout_s(self) -> float:
        return frame_timeout_s(self.fps)


class BadFrame(Unavailable):
    """One frame was lost or corrupted. The next may be good."""


class Camera(Protocol):
    """The constructor opens the camera. After any error but `BadFrame`, it must be closed and reopened."""

    buffers: int  # frames that may have been taken before they are asked for; 0 if each is made on demand
    fps: float | None  # the actual rate, which may be below the requested one; None if the camera does not report it

    def read(self) -> Array:
        """Returns the next frame in 8-bit grey. The caller owns the array."""

    def expose(self, exposure_ms: float) -> float | None:
        """Returns the exposure that the camera actually set, or None if it has no such control."""

    def flash(self, line: int | str, on: bool) -> None:
        """Makes one of the camera's output lines high during each exposure, or keeps it low."""
        raise InputError('This camera has no output lines. Put the lamps on GPIO lines: [lamps] driver = "gpio"')

    def close(self) -> None: ...


class UprightCamera:
    def __init__(self, camera: Camera, clockwise_deg: int, flip: str) -> None:
        self._camera, self._quarter_turns, self._flipped_axes = camera, -clockwise_deg // 90, FLIPPED_AXES[flip]
        self.buffers, self.fps = camera.buffers, camera.fps

    def read(self) -> Array:
        return np.ascontiguousarray(np.flip(np.rot90(self._camera.read(), self._quarter_turns), self._flipped_axes))

    def expose(self, exposure_ms: float) -> float | None:
        return self._camera.expose(exposure_ms)

    def flash(self, line: int | str, on: bool) -> None:
        self._camera.flash(line, on)

    def close(self) -> None:
        self._camera.close()
