"""Error rates of some pairs, with their counts and intervals, as a report gives them."""

from itertools import product
from typing import Any

import numpy as np

from sidelong.arrays import Array
from sidelong.evaluation.intervals import eer_interval, share_interval
from sidelong.evaluation.metrics import eer
from sidelong.evaluation.pairs import Pairs, grouped


def share(name: str, pairs: Pairs, chosen: Array) -> dict[str, Any]:
    """Returns the fraction of pairs that are chosen, with its interval. Both are None if there are no pairs."""
    return {name: float(chosen.mean()) if len(pairs) else None, f"{name}_interval": share_interval(pairs, chosen)}


def rates(pairs: Pairs, threshold: float) -> dict[str, Any]:
    genuine, impostor = pairs.where(pairs.genuine), pairs.where(pairs.impostor)
    return {
        "genuine_pairs": len(genuine),
        "impostor_pairs": len(pairs) - len(genuine),
        "impostor_pairs_compared": len(impostor),
        "eer": eer(pairs),
        "eer_interval": eer_interval(pairs),
        **share("fnmr_at_threshold", genuine, genuine.distance > threshold),
        **share("fmr_at_threshold", impostor, impostor.distance <= threshold),
        "false_matches": int((impostor.distance <= threshold).sum()),
    }


def rates_by(pairs: Pairs, keys: Array, wanted: list[int], threshold: float) -> dict[int, dict[str, Any]]:
    """Returns the rates over the pairs that have each of the wanted keys."""
    members, none = grouped(np.arange(len(pairs)), keys), np.zeros(0, int)
    return {key: rates(pairs.where(members.get(key, none)), threshold) for key in wanted}


def crossed(pairs: Pairs, values: Array, threshold: float, directed: bool) -> dict[tuple[int, int], dict[str, Any]]:
    """Tabulates rates by the enrolled image's value and the probe's. `values` numbers each row's; -1 is none.

    Unless `directed`, either image of a pair may be the enrolled one, and the table is symmetric as distances are.
    """
    count = int(values.max()) + 1

    def cell(first: Any, second: Any) -> Any:
        return first * count + second if directed else np.minimum(first, second) * count + np.maximum(first, second)

    known = pairs.where((values[pairs.first] >= 0) & (values[pairs.second] >= 0))
    cells = {(a, b): int(cell(a, b)) for a, b in product(range(count), repeat=2)}
    found = rates_by(known, cell(values[known.first], values[known.second]), sorted({*cells.values()}), threshold)
    return {place: found[key] for place, key in cells.items()}
