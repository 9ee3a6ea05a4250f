"""Chooses pairs at random, from a set that has too many to compare."""

import numpy as np

from sidelong.arrays import Array
from sidelong.evaluation.pairs import Pairs, eyes_of
from sidelong.store.datasets.manifest import Row

MAX_PAIRS = 12_000_000  # up to this, all are compared
SAMPLE = 5_000_000  # of each kind


def _among(members: Array, share: float, rng: np.random.Generator) -> Array:
    """Samples about that share of all pairs, as two rows, by pairing the shuffled members at random offsets."""
    ring, count = rng.permutation(members), len(members)
    steps = rng.permutation(np.arange(1, count // 2 + 1))[: int(share * (count // 2) + rng.random())]
    starts = [np.arange(step if 2 * step == count else count) for step in steps]  # a half turn repeats pairs
    met = [np.stack([ring[at], ring[(at + step) % count]]) for at, step in zip(starts, steps, strict=True)]
    return np.sort(np.concatenate([np.zeros((2, 0), np.int32), *met], axis=1), axis=0)


def sampled_pairs(rows: list[Row]) -> tuple[Pairs, dict[str, int]]:
    """Samples pairs from a set with too many to compare. Also returns how many of each kind the set has."""
    rng, eyes = np.random.default_rng(0), eyes_of(rows)
    order, counts = np.argsort(eyes, kind="stable").astype(np.int32), np.bincount(eyes)
    genuine = int((counts * (counts - 1) // 2).sum())
    impostor = len(rows) * (len(rows) - 1) // 2 - genuine
    alike = [
        _among(images, min(SAMPLE / max(genuine, 1), 1), rng) for images in np.split(order, np.cumsum(counts)[:-1])
    ]
    # Never more than twice the sample is drawn, even if one eye has nearly all the images.
    mixed = _among(order, min(SAMPLE / max(impostor, genuine, 1), 1), rng)
    first, second = np.concatenate([*alike, mixed[:, eyes[mixed[0]] != eyes[mixed[1]]]], axis=1)
    by_first = np.argsort(first, kind="stable")  # so that one template stays in the cache
    pairs = Pairs.between(rows, first[by_first], second[by_first])
    return pairs, {"genuine_pairs": genuine, "impostor_pairs": impostor}
