"""The triplet paper's augmentation (section 3.1): a patch at a random place in a slightly larger square."""

import math

import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.baselines.models import patch
from sidelong_training.studies.budgets import Schedule


def random_patches(squares: Array, side: int, rng: Generator) -> Array:
    return np.stack([patch(square, side, tuple(rng.integers(len(square) - side + 1, size=2))) for square in squares])


def steps_of(plan: Schedule, images: int) -> int:
    """An epoch draws as many patches as there are images."""
    return plan.length * math.ceil(images / plan.batch)
