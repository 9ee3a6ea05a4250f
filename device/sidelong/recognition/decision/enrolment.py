"""Chooses which views of an eye are worth keeping, and which are fit to keep."""

import math
from collections.abc import Sequence

import numpy as np

from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.encoding.template import Code, Template
from sidelong.recognition.geometry.direction import angle_between_deg, direction
from sidelong.recognition.matching.match import Matcher
from sidelong.recognition.quality.gates import GATES

MAX_VIEWS = 4
NEW_VIEW_DEG = 30.0  # a view this far from those kept counts double
LIMITS = {gate.measure: gate.limit for gate in GATES}
SECOND_CODE_SHARE = 0.8  # of the least information: the gates see only the first code, and the second is a little off


def unlinked(matcher: Matcher, templates: Sequence[Template]) -> list[int]:
    """Which templates no chain of matches links to the first. Empty if they are all one eye."""
    threshold = threshold_for(comparisons=max(len(templates) - 1, 1))
    stack, apart, linked = matcher.stack(templates), np.arange(1, len(templates)), [0]
    while linked and len(apart):
        same = matcher.measure(stack, np.full(len(apart), linked.pop()), apart)[0] <= threshold
        linked += apart[same].tolist()
        apart = apart[~same]
    return apart.tolist()


def best_views(templates: Sequence[Template]) -> list[Template]:
    """The most detailed first, then those that add the most: detail from a new side. A repeated picture counts once."""
    left = list({template.codes[0].words.tobytes(): template for template in templates}.values())
    kept: list[Template] = []

    def worth(template: Template) -> float:
        axis = direction(template.yaw_deg, template.pitch_deg)
        nearest = min((angle_between_deg(axis, direction(k.yaw_deg, k.pitch_deg)) for k in kept), default=0.0)
        sides = len(template.codes) ** 0.25  # some live frames have one code where a turned eye needs two
        return float(sides * template.codes[0].information * (1 + min(nearest / NEW_VIEW_DEG, 1)))

    while left and len(kept) < MAX_VIEWS:
        kept.append(max(left, key=worth))
        left.remove(kept[-1])
    return kept


def why_unfit(template: Template) -> str | None:
    """Works out again what a template says of itself, and holds it to those gates that need no picture."""
    for code, share in zip(template.codes, (1.0, SECOND_CODE_SHARE), strict=False):
        true = Code.from_words(code.bits, code.mask)
        if not math.isclose(code.redundancy, true.redundancy, rel_tol=1e-3):
            return f"it states a redundancy of {code.redundancy:.3g}, but its bits have {true.redundancy:.3g}"
        if true.information < (least := share * LIMITS["information_bits"]):
            return f"it holds {true.information:.0f} bits of information, and the limit is {least:g}"
    return None
