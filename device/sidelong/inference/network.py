"""What recognition needs of a back end."""

from typing import Protocol

import numpy as np

from sidelong.arrays import Array


class Network(Protocol):
    def __call__(self, image: Array) -> Array:
        """One float32 input to one output, neither with a batch axis. Any thread may call, and keep the result."""


class BackendError(RuntimeError):
    """A back end cannot run here. The message is the cause."""


def relative_miss(found: Array, expected: Array) -> float:
    """The root mean square of the difference, as a share of that of `expected`. Infinite if either holds a NaN."""
    miss = float(np.linalg.norm(found - expected) / (np.linalg.norm(expected) + 1e-12))
    return np.inf if np.isnan(miss) else miss
