"""Compares templates, on a scale where a distance means the same however much of each iris was seen.

A pair's *score* is the agreement of its aligned bits in units of what chance allows for that much information.
The bundle's calibration turns that into a *deviate*: the normal quantile of the share of impostors that score as high.
Its *distance* squeezes the deviate into 0 (the same picture) to about 0.5 (impostors). So one distance stands for one
false-match rate under every encoder and bundle.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.inference.calibration import Calibration
from sidelong.kernels import ArrayOf, kernel
from sidelong.recognition.encoding.template import CODE_COLUMNS, Template
from sidelong.recognition.matching.alignment import LAID_OUT, PLANES, lay_out
from sidelong.recognition.matching.shared_pattern import SharedPatterns

DISTANCE_SCALE = 25.0, 0.09  # only the unit in which distances are published: no error rate depends on it

_INDICES, _NUMBERS = ArrayOf(np.int64), ArrayOf(np.float64)
_score_pairs = kernel("score_pairs", LAID_OUT, _NUMBERS, _INDICES, int, _INDICES, _INDICES, int, int, float, _NUMBERS)


@dataclass(frozen=True)
class Comparison:
    distance: float
    rotation_deg: float  # how far the second iris is turned clockwise from the first
    bits: int  # compared


def distance_of(deviate: Array | float) -> Array:
    width, stretch = DISTANCE_SCALE
    return 0.5 * (1 - np.tanh((deviate + stretch * np.maximum(deviate, 0) ** 2) / width))


def deviate_of(score: Array, tries: Array, calibration: Calibration) -> Array:
    """`tries` counts the pairs of codes of which the score is the best: each is one more chance for an impostor."""
    spreads = (score - calibration.mean) / calibration.spread - np.log(tries) / calibration.tail_slope
    above = (np.sqrt(1 + 4 * calibration.curvature * np.maximum(spreads, 0)) - 1) / (2 * calibration.curvature)
    return np.asarray(np.minimum(spreads, 0) + above)


class Stack:
    """Templates laid side by side, for comparing many pairs at once. Safe to use from several threads."""

    def __init__(self, templates: Sequence[Template], local: bool = True) -> None:
        self.encoder = templates[0].encoder
        codes = [code for template in templates for code in template.codes]
        planes = len(codes[0].bits)
        if planes > PLANES or {part.shape for code in codes for part in (code.bits, code.mask)} != {
            (planes, CODE_COLUMNS)
        }:
            raise InputError("A template is damaged: it has another size than its encoder gives")
        self._words, self._size = np.empty((len(codes), *LAID_OUT.shape), np.uint64), 64 * codes[0].bits.size
        for code, laid_out in zip(codes, self._words, strict=True):
            lay_out(code.bits, code.mask, planes, laid_out)
        self._redundancy = np.array([code.redundancy for code in codes])
        self.code_counts = np.array([len(template.codes) for template in templates])
        self._starts = np.concatenate([[0], np.cumsum(self.code_counts)])
        self._local, self.shared_patterns = local, SharedPatterns(templates)

    def scores(self, first: Array, second: Array, alignment_gain: float = 0.0) -> Array:
        """Columns of score, rotation and bits for the templates at these indices."""
        pairs = np.array([first, second], np.int64)
        if not 0 <= pairs.min(initial=0) <= pairs.max(initial=0) < len(self.code_counts):
            raise IndexError("The stack has no such template")
        codes, results = (self._words, self._redundancy, self._starts, self._size), np.empty((len(first), 3))
        _score_pairs(*codes, *pairs, len(first), self._local, alignment_gain, results)
        return results


@dataclass(frozen=True)
class Matcher:
    encoder: str  # of new templates
    calibration: Calibration
    local: bool = True  # False holds each code rigid
    earlier: Mapping[str, Calibration] = field(default_factory=dict)  # the other encoders whose templates it compares

    @property
    def encoders(self) -> tuple[str, ...]:
        """The latest first."""
        return self.encoder, *self.earlier

    def require_own(self, encoders: set[str]) -> None:
        if foreign := encoders.difference(self.encoders):
            raise InputError(
                f"A template made by encoder {min(foreign)} cannot be compared under {self.encoder}: "
                "use a bundle that holds its encoder (--models), or enrol again"
            )

    def shared_encoder(self, *templates: Template) -> str | None:
        """The latest under which all these can be compared. A view just read has every encoder's codes."""
        return next((name for name in self.encoders if all(t.encoded_by(name) for t in templates)), None)

    def stack(self, templates: Sequence[Template]) -> Stack:
        if not (encoder := self.shared_encoder(*templates)):
            self.require_own(names := {template.encoder for template in templates})
            raise InputError(f"Stored templates of {' and '.join(sorted(names))} can each be compared with images only")
        return Stack([kind for template in templates if (kind := template.encoded_by(encoder))], self.local)

    def measure(self, stack: Stack, first: Array, second: Array) -> tuple[Array, Array, Array]:
        """Distance, rotation in degrees and bits compared, for each pair of indices."""
        calibration = self.earlier.get(stack.encoder, self.calibration)
        score, rotation, bits = stack.scores(first, second, calibration.alignment_gain).T
        floor = calibration.mean + 2 * calibration.spread  # short of every threshold that can be set
        score = stack.shared_patterns.discounted(score, bits, first, second, floor)
        tries = stack.code_counts[first] * stack.code_counts[second]
        return distance_of(deviate_of(score, tries, calibration)), rotation * (360 / CODE_COLUMNS), bits

    def against(self, references: Sequence[Template], probe: Template) -> list[Comparison]:
        """The references may be of several encoders. Each is compared once, with the probe's codes of its own kind."""
        found: dict[int, Comparison] = {}
        for encoder in {reference.encoder for reference in references}:
            places = [k for k, reference in enumerate(references) if reference.encoder == encoder]
            stack, count = self.stack([*(references[k] for k in places), probe]), len(places)
            measured = self.measure(stack, np.arange(count), np.full(count, count))
            found |= {k: Comparison(float(d), float(r), int(b)) for k, d, r, b in zip(places, *measured, strict=True)}
        return [found[k] for k in range(len(references))]

    def compare(self, first: Template, second: Template) -> Comparison:
        return self.against([first], second)[0]
