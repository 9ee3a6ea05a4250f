"""A code in 384 bytes, for the coarse pass of a search. A sketch never decides: it only picks whom to compare exactly.

It is the spectrum round the iris, of eight rings, at four bits a number. Multiplying two spectra compares the irises
at every turn at once, for a four-hundredth of the cost of aligning them.
"""

import numpy as np
from numba import njit

from sidelong.arrays import Array
from sidelong.recognition.alignment import MOST_TURN
from sidelong.recognition.lanes import LANES, RINGS, TURNS_AT_ONCE, multiply_rings, raise_to_turns
from sidelong.recognition.template import CODE_COLUMNS, Code

# Galleries store sketches. A change to these, to RINGS or to `_spectrum` needs a migration that makes them again.
LOWEST, WAVES = 12, 48  # waves are counted in cycles round the iris
SIZE = RINGS * WAVES
LEVELS, MOST_LEVEL = 3.5, 7  # steps for a typical magnitude, and the most that four bits hold
# A byte of the first plane is one column of a ring: two cells, each with two Gabor filters' real parts and then their
# imaginary parts. This is the sum of its set bits. Another encoder's four features fold in the same way.
FOLDED = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1, bitorder="little") @ np.tile([1, 1, 1j, 1j], 2)

PROBE_LEVELS, MOST_PROBE_LEVEL = 28, 127  # sums over the rings then fit in 16 bits
TURNS = np.linspace(0, MOST_TURN, 27)  # each stands for itself and its opposite
PHASES = TURNS.reshape(-1, 1, TURNS_AT_ONCE) * (LOWEST + np.arange(WAVES))[:, None] * (2 * np.pi / CODE_COLUMNS)
SWINGS = np.stack([np.cos(PHASES), np.sin(PHASES)], axis=-1).astype(np.float32)


def _spectrum(code: Code, levels: float, most: int) -> Array:
    """Whole numbers: waves x rings x (real, imaginary)."""
    bits, mask = code.bits[0], code.mask[0]
    rings = FOLDED[(bits & mask).view(np.uint8)] - FOLDED[(~bits & mask).view(np.uint8)]
    waves = np.fft.fft(rings.reshape(CODE_COLUMNS, RINGS), axis=0)[LOWEST : LOWEST + WAVES]
    waves = waves * (levels / (np.sqrt(np.mean(np.abs(waves) ** 2)) + 1e-9))
    return np.rint(np.stack([waves.real, waves.imag], axis=2)).clip(-most, most).astype(np.int8, order="C")


def sketch(code: Code) -> bytes:
    parts = _spectrum(code, LEVELS, MOST_LEVEL)
    return bytes(((parts[..., 0] << 4) | (parts[..., 1] & 15)).tobytes())


def probe_of(code: Code) -> Array:
    return _spectrum(code, PROBE_LEVELS, MOST_PROBE_LEVEL).astype(np.int16)


@njit(cache=True, nogil=True)
def raise_scores(blocks: Array, probe: Array, scores: Array) -> None:
    """`blocks` is (count, SIZE, LANES) of int8. Each of `scores`, (count, LANES), rises to the sketch's best turn."""
    products = np.empty((WAVES, 2, LANES), np.float32)
    for block in range(len(blocks)):
        for wave in range(WAVES):
            multiply_rings(
                blocks, (block * WAVES + wave) * RINGS * LANES, probe, wave * RINGS * 2, products, wave * 2 * LANES
            )
        for group in range(len(TURNS) // TURNS_AT_ONCE):
            raise_to_turns(products, SWINGS, group * WAVES * TURNS_AT_ONCE * 2, WAVES, scores, block * LANES)
