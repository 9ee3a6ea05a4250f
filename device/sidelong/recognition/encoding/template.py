"""What is kept of an iris."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.encoding.redundancy import redundancy
from sidelong.recognition.encoding.surround import Surround

CODE_ROWS, CODE_COLUMNS, CELL_BITS = 16, 256, 4  # a column fills one 64-bit word, the pupil's end lowest


@dataclass(frozen=True, eq=False)
class Code:
    bits: Array = field(repr=False)  # planes x CODE_COLUMNS of uint64; four features make a plane
    mask: Array = field(repr=False)  # the same shape: 1 where the bit counts
    redundancy: float  # how many bits it takes to hold one bit of information; blur raises it

    @classmethod
    def from_signs(cls, signs: Array) -> Code:
        """From CODE_ROWS x CODE_COLUMNS x features values of +1, -1, or 0 for a bit that does not count."""
        return cls.from_words(_packed(signs > 0), _packed(signs != 0))

    @classmethod
    def from_words(cls, bits: Array, mask: Array) -> Code:
        return cls(bits, mask, redundancy(bits, mask))

    @property
    def words(self) -> Array:
        return np.array([self.bits, self.mask])

    @property
    def signs(self) -> Array:
        return by_cell(signs_by_word(self.words))

    @cached_property
    def bit_count(self) -> int:
        return int.from_bytes(self.mask.tobytes(), "little").bit_count()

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
    # The same view under each of the bundle's earlier encoders, to compare with what those enrolled. Never stored.
    earlier: Iterable[Template] = ()
    surround: Surround | None = None  # None in templates of 0.2.0

    def encoded_by(self, encoder: str) -> Template | None:
        if encoder == self.encoder:
            return self
        return next((replace(kind, surround=self.surround) for kind in self.earlier if kind.encoder == encoder), None)


def _packed(flags: Array) -> Array:
    by_word = np.ascontiguousarray(flags).view(np.int32).T.ravel()  # a cell's four flags move as one
    return np.packbits(by_word.view(np.uint8), bitorder="little").view("<u8").reshape(-1, CODE_COLUMNS)


def signs_by_word(words: Array) -> Array:
    """+1, -1 or 0 for each bit of a code's `words`, in their order."""
    bits, mask = np.unpackbits(words.view(np.uint8), bitorder="little").view(np.int8).reshape(2, -1)
    return np.asarray(mask * (bits + bits - 1))


def by_cell(values: Array) -> Array:
    """From the order of the words' bits to CODE_ROWS x CODE_COLUMNS x features."""
    cells = values.reshape(-1, CODE_COLUMNS, CODE_ROWS, CELL_BITS).view(np.int32)  # moved four at a time
    return np.ascontiguousarray(cells[..., 0].T).view(np.int8)
