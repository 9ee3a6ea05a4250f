"""The features that the papers' pipelines extract, and the distance between embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sidelong.arrays import Array

CHUNK_PAIRS = 20_000  # bounds the memory


@dataclass(frozen=True, eq=False)
class Features:
    values: Array  # an iris code, or an embedding
    yaw_deg: float = float("nan")  # where the pipeline estimated one


class EuclideanMatcher:
    encoder = "triplet SqueezeNet"

    def stack(self, templates: Sequence[Features]) -> Array:
        return np.stack([template.values for template in templates])

    def measure(self, stack: Array, first: Array, second: Array) -> tuple[Array]:
        """d / (1 + d). It orders pairs as the paper's similarity 1 / d does, so every error rate is the same."""
        parts = np.array_split(np.stack([first, second]), len(first) // CHUNK_PAIRS + 1, axis=1)
        distances = np.concatenate([np.linalg.norm(stack[a] - stack[b], axis=1) for a, b in parts])
        return (distances / (1 + distances),)
