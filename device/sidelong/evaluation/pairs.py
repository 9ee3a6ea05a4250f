"""Every pair of images in a data set, with what the labels say of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sidelong.arrays import Array
from sidelong.store.datasets.manifest import Row

REFUSED = 2.0  # the distance given to a pair with a refused image: no threshold accepts it
MAX_PAIRS = 12_000_000  # up to this, all are compared
SAMPLE_SIZE = 5_000_000  # of each kind


def numbered(labels: list) -> Array:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int32)


def eyes_of(rows: Sequence[Row]) -> Array:
    return numbered([(row.subject, row.eye) for row in rows])


def grouped(members: Array, keys: Array) -> dict[int, Array]:
    """Groups `members` by their keys, keeping their order."""
    order = np.argsort(keys, kind="stable")
    present, starts = np.unique(keys[order], return_index=True)
    return dict(zip(present.tolist(), np.split(members[order], starts[1:]), strict=False))


@dataclass(frozen=True)
class Pairs:
    first: Array  # row numbers
    second: Array
    distance: Array
    genuine: Array
    subjects: Array  # each row's subject, numbered
    eyes: Array  # and its eye

    @classmethod
    def of(cls, rows: Sequence[Row], distances: Array) -> Pairs:
        first, second = (side.astype(np.int32) for side in np.triu_indices(len(rows), 1))
        return cls.between(rows, first, second, distances[first, second])

    @classmethod
    def between(cls, rows: Sequence[Row], first: Array, second: Array, distance: Array | None = None) -> Pairs:
        """Pairs the rows `first` and `second`. `distance` is NaN where an image was refused, and None if unscored."""
        eyes, subjects = eyes_of(rows), numbered([row.subject for row in rows])
        distance = np.zeros(len(first), np.float32) if distance is None else np.nan_to_num(distance, nan=REFUSED)
        return cls(first, second, distance, eyes[first] == eyes[second], subjects, eyes)

    def __len__(self) -> int:
        return len(self.first)

    def where(self, chosen: Array) -> Pairs:
        fields = ("first", "second", "distance", "genuine")
        return replace(self, **{field: getattr(self, field)[chosen] for field in fields})

    @property
    def compared(self) -> Array:
        return self.distance < REFUSED

    @property
    def impostor(self) -> Array:
        """Impostor pairs that were compared. Counting those with a refused image would dilute the FMR."""
        return ~self.genuine & self.compared

    @property
    def measurable(self) -> bool:
        """Whether there are both genuine and impostor pairs."""
        return bool(self.genuine.any() and self.impostor.any())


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
        _among(images, min(SAMPLE_SIZE / max(genuine, 1), 1), rng) for images in np.split(order, np.cumsum(counts)[:-1])
    ]
    # Never more than twice the sample is drawn, even if one eye has nearly all the images.
    mixed = _among(order, min(SAMPLE_SIZE / max(impostor, genuine, 1), 1), rng)
    first, second = np.concatenate([*alike, mixed[:, eyes[mixed[0]] != eyes[mixed[1]]]], axis=1)
    by_first = np.argsort(first, kind="stable")  # so that one template stays in the cache
    pairs = Pairs.between(rows, first[by_first], second[by_first])
    return pairs, {"genuine_pairs": genuine, "impostor_pairs": impostor}
