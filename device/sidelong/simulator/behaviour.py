"""What a living eye does while it looks at a camera: a restless pupil, small movements and blinks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array

CYCLE_S = 60.0  # after which the movements and blinks repeat
CLOSING_S, SHUT_S, OPENING_S = 0.08, 0.1, 0.17
REACTION_S = 0.4  # from a prompt to the blink


@dataclass(frozen=True)
class Moment:
    dilation: float = 0.0  # the log of the pupil's size over its mean
    shift_mm: tuple[float, float] = (0.0, 0.0)  # of the iris between the lids
    closure: float = 0.0  # 0 is open and 1 shut


@dataclass(frozen=True)
class Behaviour:
    unrest: Array  # of the pupil: rows of amplitude, frequency in Hz and phase
    saccades_s: Array
    fixations_mm: Array  # where the iris rests before each saccade, and after the last
    blinks_s: Array

    @classmethod
    def draw(cls, rng: Generator) -> Behaviour:
        """In a typical four seconds the pupil's size ranges over 0.05 to 0.08, as it does on real videos."""
        unrest = rng.uniform([0.7, 0.7, 0], [1.3, 1.3, 2 * np.pi], (3, 3))
        unrest[:, :2] *= [[0.035, 0.1], [0.018, 0.3], [0.006, 0.8]]
        saccades = np.sort(rng.uniform(0, CYCLE_S, int(CYCLE_S * rng.uniform(0.7, 1.5))))
        blinks = rng.uniform(0, CYCLE_S, rng.integers(4, 16))  # people who stare blink less than their usual 15
        return cls(unrest, saccades, rng.normal(0, 0.06, (len(saccades) + 1, 2)), blinks)

    def at(self, time_s: float, asked_s: float | None = None) -> Moment:
        """Returns the eye's state at this time. `asked_s` is when a blink was last requested."""
        amplitude, frequency, phase = self.unrest.T
        dilation = float(amplitude @ np.sin(2 * np.pi * frequency * time_s + phase))
        x, y = self.fixations_mm[np.searchsorted(self.saccades_s, time_s % CYCLE_S)]
        since = (time_s - self.blinks_s) % CYCLE_S
        if asked_s is not None:
            since = np.append(since, time_s - asked_s - REACTION_S)
        closure = np.interp(since, np.cumsum([0, CLOSING_S, SHUT_S, OPENING_S]), [0, 1, 1, 0])
        return Moment(dilation, (float(x), float(y)), float(closure.max(initial=0)))
