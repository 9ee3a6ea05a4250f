"""Merges several frames of one eye into one code: noise is outvoted, and gaps are filled."""

from dataclasses import replace

import numpy as np

from sidelong.recognition.alignment import SECTORS, align
from sidelong.recognition.template import CODE_COLUMNS, CODE_ROWS, Code, Template


def fuse(templates: list[Template]) -> Template:
    """The others are bent onto the first, and each bit goes to the majority."""
    anchor = templates[0].codes[0]
    votes = anchor.signs.astype(int)
    for template in templates[1:]:
        aligned = [(align(anchor.words, code.words, True), code) for code in template.codes]
        (*_, path), code = max(aligned, key=lambda pair: pair[0][0])
        lift, shift = np.repeat(path, CODE_COLUMNS // SECTORS, axis=0).T
        rows, columns = np.arange(CODE_ROWS)[:, None] + lift, np.arange(CODE_COLUMNS) + shift
        within = (rows >= 0) & (rows < CODE_ROWS)
        votes += code.signs[rows % CODE_ROWS, columns % CODE_COLUMNS] * within[..., None]
    return replace(templates[0], codes=(Code.from_signs(np.sign(votes)),))
