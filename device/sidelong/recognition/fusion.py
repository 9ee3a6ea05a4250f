"""Merges several frames of one eye into one code: noise is outvoted, and gaps are filled."""

from dataclasses import replace

import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.alignment import SECTORS, align
from sidelong.recognition.template import CODE_COLUMNS, CODE_ROWS, Code, Template


def bent_onto(anchor: Code, template: Template) -> Array:
    """The signs of the template's better-fitting code, each moved to its place in the anchor."""
    aligned = [(align(anchor.words, code.words, True), code) for code in template.codes]
    (*_, path), code = max(aligned, key=lambda pair: pair[0][0])
    signs = np.pad(code.signs, ((1, 1), (0, 0), (0, 0)))
    width = CODE_COLUMNS // SECTORS
    around = np.concatenate([signs] * 3, axis=1)
    starts = CODE_COLUMNS + np.arange(SECTORS) * width + path[:, 1]
    sectors = [
        around[1 + lift : 1 + lift + CODE_ROWS, at : at + width] for lift, at in zip(path[:, 0], starts, strict=True)
    ]
    return np.concatenate(sectors, axis=1)


def fuse(templates: list[Template]) -> Template:
    """The others are bent onto the first, and each bit goes to the majority."""
    anchor = templates[0].codes[0]
    votes = anchor.signs + sum(bent_onto(anchor, template) for template in templates[1:])
    return replace(templates[0], codes=(Code.from_signs(np.sign(votes)),))
