"""Merges several frames of one eye into one code: noise is outvoted, and gaps are filled."""

from dataclasses import replace

import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.alignment import SECTORS, aligned
from sidelong.recognition.template import CELL_BITS, CODE_COLUMNS, Code, Template, by_cell, signs_by_word


def bent_onto(anchor: Code, template: Template) -> Array:
    """The `words` of the template's better-fitting code, each cell moved to its place in the anchor."""
    fits = [(aligned(anchor.words, code.words), code) for code in template.codes]
    (*_, path), code = max(fits, key=lambda pair: pair[0][0])
    lift, shift = np.repeat(path, CODE_COLUMNS // SECTORS, axis=0).T
    down, up = (np.maximum(CELL_BITS * rows, 0).astype(np.uint64) for rows in (lift, -lift))
    return np.asarray(code.words.take((np.arange(CODE_COLUMNS) + shift) % CODE_COLUMNS, axis=2) >> down << up)


def fuse(templates: list[Template]) -> Template:
    """The others are bent onto the first, and each bit goes to the majority."""
    anchor = templates[0].codes[0]
    votes = signs_by_word(anchor.words) + sum(signs_by_word(bent_onto(anchor, other)) for other in templates[1:])
    return replace(templates[0], codes=(Code.from_signs(by_cell(np.sign(votes))),))
