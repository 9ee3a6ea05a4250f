"""What is kept of an iris."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sidelong.arrays import Array

CODE_ROWS, CODE_COLUMNS, CELL_BITS = 16, 256, 4  # a column fills one 64-bit word, the pupil's end lowest


@dataclass(frozen=True, eq=False)
class Code:
    bits: Array  # planes x CODE_COLUMNS of uint64; an encoder gives one plane for each four features
    mask: Array  # the same shape: 1 where the bit counts
    redundancy: float  # how many bits it takes to hold one bit of news; blur raises it

    @classmethod
    def from_signs(cls, signs: Array) -> Code:
        """From CODE_ROWS x CODE_COLUMNS x features values of +1, -1, or 0 for a bit that does not count."""
        return cls(_packed(signs > 0), _packed(signs != 0), _redundancy(signs))

    @cached_property
    def words(self) -> Array:
        return np.stack([self.bits, self.mask])

    @property
    def signs(self) -> Array:
        return _unpacked(self.mask) * (2 * _unpacked(self.bits) - 1)

    @cached_property
    def bit_count(self) -> int:
        return int(np.unpackbits(self.mask.view(np.uint8)).sum())

    @property
    def information(self) -> float:
        """Roughly, the number of independent bits."""
        return self.bit_count / self.redundancy


@dataclass(frozen=True, eq=False)
class Template:
    encoder: str  # codes from different encoders cannot be compared
    codes: tuple[Code, ...]  # one; or for a turned eye, one for each side that it may face, the likelier first
    yaw_deg: float
    pitch_deg: float


def _packed(flags: Array) -> Array:
    by_word = flags.reshape(CODE_ROWS, CODE_COLUMNS, -1, CELL_BITS).transpose(2, 1, 0, 3).reshape(-1, CODE_COLUMNS, 64)
    return np.ascontiguousarray(np.packbits(by_word, axis=-1, bitorder="little")).view("<u8")[..., 0]


def _unpacked(words: Array) -> Array:
    flags = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(-1, CODE_COLUMNS, CODE_ROWS, CELL_BITS)
    return flags.transpose(2, 1, 0, 3).reshape(CODE_ROWS, CODE_COLUMNS, -1).astype(np.int8)


def _redundancy(signs: Array) -> float:
    """The summed squares of the code's correlation with itself at short lags, between features too.

    Two strangers' agreement varies by the summed products of their two correlations, which is at most the geometric
    mean of their redundancies (Cauchy-Schwarz). Scaling by it keeps blurred irises from matching each other.
    """
    reach_down, reach_across = 3, 12
    features = signs.shape[2]
    # Rows laid end to end, so that a lag is a slice. The few cells that then straddle two rows hardly matter.
    padded = np.pad(signs.astype(np.float32), ((0, reach_down + 1), (0, 0), (0, 0))).reshape(-1, features)
    cells = CODE_ROWS * CODE_COLUMNS
    lags = [
        down * CODE_COLUMNS + across
        for down in range(reach_down + 1)
        for across in range(-reach_across, reach_across + 1)
    ]
    products = np.stack([padded[:cells].T @ padded[lag : lag + cells] for lag in lags if lag >= 0])
    count = float(np.trace(products[0]))
    squares = np.square(products).sum((1, 2))
    return float(features * (2 * squares.sum() - squares[0]) / count**2) if count else 1.0
