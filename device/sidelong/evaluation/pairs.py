"""Every pair of images in a data set, with what the labels say of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sidelong.arrays import Array
from sidelong.store.datasets.manifest import Row

REFUSED = 2.0  # the distance given to a pair with a refused image: no threshold accepts it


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
