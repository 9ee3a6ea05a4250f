"""What recognition needs of a back end."""

from typing import Protocol

from sidelong.arrays import Array


class Network(Protocol):
    def __call__(self, image: Array) -> Array:
        """One float32 input to one output, neither with a batch axis."""
