"""What the station needs of a camera."""

from typing import Protocol

from sidelong.arrays import Array


class Camera(Protocol):
    def read(self) -> Array:
        """An 8-bit grey frame taken after this call began."""
