"""Draws where two irises' codes differ, once they are lined up."""

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.encoding.illumination import blurred_around
from sidelong.recognition.encoding.template import Template, by_cell, signs_by_word
from sidelong.recognition.matching.alignment import aligned_onto
from sidelong.visualisation.overlay import STRIP_PICTURE


def disagreement_picture(first: Template, second: Template) -> Array:
    """Maps aligned codes onto the first's strip: dark where bits agree, bright at chance, hatched if masked."""
    products = max(
        (code.signs * by_cell(signs_by_word(aligned_onto(code, second))) for code in first.codes), key=np.sum
    )
    differing, compared = (blurred_around(f.mean(2, np.float32), 2.5, 0.8) for f in (products < 0, products != 0))
    share, seen = (cv2.resize(m, STRIP_PICTURE) for m in (differing / np.maximum(compared, 1e-6), compared))
    picture = cv2.applyColorMap(np.clip(2 * 255 * share, 0, 255).astype(np.uint8), cv2.COLORMAP_CIVIDIS)
    stripes = np.indices(seen.shape).sum(0) % 8 < 2
    picture[seen < 0.1] = np.where(stripes[seen < 0.1], 70, 15)[:, None]
    return np.asarray(picture)
