"""EER against angle as the papers measure it, for any system's pairs."""

from collections.abc import Sequence

import numpy as np

from sidelong.arrays import Array
from sidelong.evaluation.angles import stops_of
from sidelong.evaluation.metrics import eer
from sidelong.evaluation.pairs import Pairs
from sidelong.store.datasets.manifest import Row

DIFFERENCES_DEG = (0, 10, 20, 30, 40)
Curve = dict[str, float | None]  # by degrees, as text


def stops(rows: Sequence[Row]) -> Array:
    return stops_of(np.array([row.angle for row in rows], float))


def within(pairs: Pairs, angles: Array, degrees: float) -> Pairs:
    return pairs.where(np.abs(angles[pairs.first] - angles[pairs.second]) <= degrees + 1e-6)


def same_angle(pairs: Pairs, angles: Array) -> Curve:
    """Returns the EER at each angle, over the pairs with both images at that angle."""
    alike = within(pairs, angles, 0)
    return {f"{a:g}": eer(alike.where(angles[alike.first] == a)) for a in np.unique(angles[~np.isnan(angles)])}


def up_to_difference(pairs: Pairs, angles: Array) -> Curve:
    """Returns the EER over the pairs whose angles differ by no more than each limit."""
    return {} if np.isnan(angles).all() else {f"{most}": eer(within(pairs, angles, most)) for most in DIFFERENCES_DEG}
