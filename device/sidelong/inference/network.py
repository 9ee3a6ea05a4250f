"""The interface that recognition needs from an inference back end."""

from typing import Protocol

import numpy as np

from sidelong.arrays import Array


class Network(Protocol):
    def __call__(self, image: Array) -> Array:
        """Maps one float32 input to one output, without batch axes. Thread-safe; the caller owns the result."""


class BackendError(RuntimeError):
    """A back end cannot run here. The message is the cause."""


def relative_error(found: Array, expected: Array) -> float:
    """Returns the RMS difference relative to the RMS of `expected`, or infinity if either holds a NaN."""
    error = float(np.linalg.norm(found - expected) / (np.linalg.norm(expected) + 1e-12))
    return np.inf if np.isnan(error) else error
