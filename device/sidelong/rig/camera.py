"""What the station needs of a camera."""

from typing import Protocol

from sidelong.arrays import Array
from sidelong.errors import Unavailable


class BadFrame(Unavailable):
    """One frame was lost or spoilt. The next may be good."""


class Camera(Protocol):
    """Making one opens it. Any error but `BadFrame` means that it must be closed and opened again."""

    buffers: int  # frames that may have been taken before they are asked for; 0 if each is made on demand

    def read(self) -> Array:
        """The next frame, 8-bit grey, the caller's to keep."""

    def expose(self, exposure_ms: float) -> float | None:
        """Returns what the camera really set, or None if it has no such control."""

    def close(self) -> None: ...
