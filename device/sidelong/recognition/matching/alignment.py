"""Lines two codes up, letting each sector shift a little against its neighbours. `alignment.c` does the search."""

import numpy as np

from sidelong.arrays import Array
from sidelong.kernels import ArrayOf, kernel
from sidelong.recognition.encoding.template import CODE_COLUMNS, Code, Template

SECTORS = 16
MAX_ROTATION = 32  # columns either way: 45 degrees of head tilt between two pictures
MAX_SHIFT = 6  # columns by which a sector may differ from the common rotation; it may also move one row
MAX_STEP = 2  # columns by which it may differ from its neighbour
PLANES = 2  # at most, in a code

WORDS = ArrayOf(np.uint64, (CODE_COLUMNS,))
LAID_OUT = ArrayOf(np.uint64, (2, CODE_COLUMNS + 2 * (MAX_ROTATION + MAX_SHIFT), PLANES))
lay_out = kernel("lay_out", WORDS, WORDS, int, LAID_OUT)
_move_onto = kernel("move_onto", WORDS, WORDS, int, WORDS, returns=float)


def aligned_onto(anchor: Code, template: Template) -> Array:
    """The `words` of the template's better-fitting code, each cell moved to its place in the anchor."""
    if any(code.bits.shape != anchor.bits.shape for code in template.codes):
        raise ValueError("Codes of different sizes cannot be aligned")
    fits = []
    for code in template.codes:
        moved = np.empty_like(words := code.words)
        fits.append((_move_onto(anchor.words, words, len(code.bits), moved), moved))
    return max(fits, key=lambda fit: fit[0])[1]
