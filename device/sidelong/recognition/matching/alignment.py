"""Aligns two codes, letting each sector shift a little against its neighbours. `native/alignment.c` does the search."""

from collections.abc import Sequence

import numpy as np

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.recognition.encoding.template import Code, Template
from sidelong.recognition.native import LAID_OUT_SHAPE, align
from sidelong.recognition.native.constants import CELL_BITS, CODE_COLUMNS, MAX_PLANES, PADDING, SECTORS


def laid_out(codes: Sequence[Code]) -> Array:
    """Arranges codes for `align`: column by column, wrapped round at both ends, and with any unused plane hidden."""
    planes, shapes = len(codes[0].bits), {part.shape for code in codes for part in (code.bits, code.mask)}
    if planes > MAX_PLANES or shapes != {(planes, CODE_COLUMNS)}:
        raise InputError("A template is damaged: it has another size than its encoder gives")
    words = np.zeros((len(codes), *LAID_OUT_SHAPE), np.uint64)
    for code, (bits, mask) in zip(codes, words[:, :, PADDING:-PADDING, :planes].swapaxes(2, 3), strict=True):
        bits[:], mask[:] = code.bits, code.mask
    words[:, :, :PADDING], words[:, :, -PADDING:] = (
        words[:, :, CODE_COLUMNS:-PADDING],
        words[:, :, PADDING : 2 * PADDING],
    )
    np.invert(words[:, 1], out=words[:, 1])
    return words


def shifted_columns(words: Array, columns: Array) -> Array:
    """Takes each sector's words from so many columns further round."""
    return words.take(np.arange(CODE_COLUMNS) + columns.repeat(CODE_COLUMNS // SECTORS), -1, mode="wrap")


def aligned_onto(anchor: Code, template: Template) -> Array:
    """Returns the `words` of the template's better-fitting code, with each cell moved to its place in the anchor."""
    others = np.arange(len(template.codes)) + 1
    found = align(laid_out([anchor, *template.codes]), 0 * others, others)
    rows, columns = found.shifts[best := found.agreement.argmax()]
    down, up = (np.maximum(by * CELL_BITS, 0).astype(np.uint64).repeat(CODE_COLUMNS // SECTORS) for by in (rows, -rows))
    return shifted_columns(template.codes[best].words, columns) >> down << up
