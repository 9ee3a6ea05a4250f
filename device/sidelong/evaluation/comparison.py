"""Several systems on the same pairs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sidelong.evaluation.curves import same_angle, stops, up_to_difference
from sidelong.evaluation.intervals import eer_difference_interval
from sidelong.evaluation.metrics import eer
from sidelong.evaluation.pairs import Pairs
from sidelong.evaluation.rates import rates
from sidelong.store.datasets.manifest import Row


def _difference(one: Pairs, other: Pairs) -> dict[str, Any]:
    """Compares two EERs over the pairs that both systems scored, as another tool's table may omit some."""
    keys = [pairs.first.astype(np.int64) * len(pairs.eyes) + pairs.second for pairs in (one, other)]
    _, ours, theirs = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    one, other = one.where(ours), other.where(theirs)
    first, second = eer(one), eer(other)
    if first is None or second is None:
        return {"eer_difference": None, "eer_difference_interval": None}
    return {"eer_difference": first - second, "eer_difference_interval": eer_difference_interval(one, other)}


def compared(rows: Sequence[Row], systems: Mapping[str, Pairs], thresholds: Mapping[str, float]) -> dict[str, Any]:
    """Gives each system's rates, and its EER's difference from the first's. Only calibrated ones have a threshold."""
    angles, (leading, reference) = stops(rows), next(iter(systems.items()))

    def of(name: str, pairs: Pairs) -> dict[str, Any]:
        figures = rates(pairs, thresholds.get(name, 0.0))
        if name not in thresholds:
            figures |= {key: None for key in figures if "at_threshold" in key or key == "false_matches"}
        figures |= dict.fromkeys(("eer_difference", "eer_difference_interval"))
        figures |= {} if name == leading else _difference(pairs, reference)
        return figures | {"same_angle": same_angle(pairs, angles), "up_to_difference": up_to_difference(pairs, angles)}

    return {name: of(name, pairs) for name, pairs in systems.items()}
