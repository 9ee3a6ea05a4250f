"""Error rates, in the terms of ISO/IEC 19795-1, except that a refused image counts as a rejection in all of them."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from sidelong.arrays import Array
from sidelong.evaluation.pairs import REFUSED, Pairs

RESAMPLES = 200
DET_STEPS = 12  # for each power of ten
MOST_RESAMPLED_IMPOSTORS = 100_000


def det_curve(pairs: Pairs) -> tuple[Array, Array]:
    """FMR, rising, and FNMR at each threshold. The last point is the one that would accept refused images too."""
    fmr, matched, _ = roc_curve(pairs.genuine, -pairs.distance)
    return fmr, 1 - matched


def det_points(pairs: Pairs) -> dict[str, list[float]] | None:
    """Enough of the curve to draw it on logarithmic axes."""
    if pairs.genuine.all() or not pairs.genuine.any():
        return None
    fmr, fnmr = det_curve(pairs)
    cells = np.floor(DET_STEPS * np.log10(np.stack([fmr, fnmr]) + 1e-12))
    turns = np.flatnonzero(np.diff(cells, prepend=np.inf).any(0) | np.diff(cells, append=np.inf).any(0))
    return {"fmr": fmr[turns].tolist(), "fnmr": fnmr[turns].tolist()}


def histogram(pairs: Pairs) -> dict[str, list[float]]:
    """Of the pairs that have a distance."""
    measured = pairs.distance < REFUSED
    edges = np.linspace(0, float(pairs.distance[measured].max(initial=0.65)), 131)
    genuine, impostor = (np.histogram(pairs.distance[measured & (pairs.genuine == k)], edges)[0] for k in (True, False))
    return {"edges": edges.tolist(), "genuine": genuine.tolist(), "impostor": impostor.tolist()}


def equal_error_rate(fmr: Array, fnmr: Array) -> float:
    """Where the two curves cross, taking each as straight between thresholds."""
    return float(np.interp(0, fmr - fnmr, fmr))


def equal_error_threshold(pairs: Pairs) -> float:
    """For a scale that has no calibrated threshold: the least distance at which FMR has caught up with FNMR."""
    measured = np.unique(pairs.distance[pairs.distance < REFUSED])
    if not len(measured):
        return 0.0
    fmr, matched = (
        np.searchsorted(np.sort(side), measured, "right") / max(len(side), 1)
        for side in (pairs.distance[~pairs.genuine], pairs.distance[pairs.genuine])
    )
    return float(measured[min(int(np.searchsorted(fmr + matched, 1)), len(measured) - 1)])


def fnmr_at(fmr: Array, fnmr: Array, rate: float) -> float:
    return float(fnmr[fmr <= rate].min())


def d_prime(pairs: Pairs) -> float | None:
    """Over the pairs that have a distance."""
    genuine, impostor = (pairs.distance[(pairs.genuine == kind) & (pairs.distance < REFUSED)] for kind in (True, False))
    if min(len(genuine), len(impostor)) < 2 or not (spread := np.sqrt((genuine.var() + impostor.var()) / 2)):
        return None
    return float((impostor.mean() - genuine.mean()) / spread)


def resampled_subjects(count: int) -> Array:
    """How often each subject is drawn in each resample. People are independent; their pairs are not."""
    return np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)


def middle_95(values: list[float]) -> list[float] | None:
    return np.quantile(values, [0.025, 0.975]).tolist() if values else None


def _stretches(pairs: Pairs) -> Array:
    """Numbers sorted pairs by the straight stretch of the DET curve that each lies on."""
    tie = np.cumsum(np.diff(pairs.distance, prepend=pairs.distance[0]) > 0)
    share = np.bincount(tie, pairs.genuine) / np.bincount(tie)  # of genuine pairs, at each distance
    return np.asarray(np.cumsum(np.diff(share, prepend=share[0]) != 0)[tie])


def eer_interval(pairs: Pairs) -> list[float] | None:
    # Far impostors only add to the total, so a large set's are thinned and weighted up. Near ones are all kept.
    step = int((~pairs.genuine).sum()) // MOST_RESAMPLED_IMPOSTORS + 1
    order = np.argsort(pairs.distance, kind="stable")
    exact = pairs.genuine[order] | (np.cumsum(~pairs.genuine[order]) <= MOST_RESAMPLED_IMPOSTORS // 4)
    chosen = exact | (np.arange(len(order)) % step == 0)
    kept, stands_for = pairs.where(order[chosen]), np.where(exact[chosen], 1, step)
    # Pairs of one kind, between the same two people and on one straight stretch of the curve, count as one.
    count, stretch = int(pairs.subjects.max()) + 1, _stretches(kept)
    shape = stretch[-1] + 1, 2, count, count
    keys = np.ravel_multi_index((stretch, kept.genuine, kept.subjects[kept.first], kept.subjects[kept.second]), shape)
    keys, merged = np.unique(keys, return_inverse=True)
    (stretch, kind, first, second), stands_for = np.unravel_index(keys, shape), np.bincount(merged, stands_for)
    rates = []
    for drawn in resampled_subjects(count):
        weight = stands_for * drawn[first] * np.where(first == second, 1, drawn[second])
        impostor, genuine = np.bincount(2 * stretch + 2 + kind, weight, 2 * shape[0] + 2).reshape(-1, 2).cumsum(0).T
        if genuine[-1] and impostor[-1]:
            rates.append(equal_error_rate(impostor / impostor[-1], 1 - genuine / genuine[-1]))
    return middle_95(rates)


def rates(pairs: Pairs, threshold: float) -> dict[str, Any]:
    """A rate is None where there is no pair to measure it on."""
    genuine, impostor = pairs.distance[pairs.genuine], pairs.distance[~pairs.genuine]
    both = len(genuine) and len(impostor)
    return {
        "genuine_pairs": len(genuine),
        "impostor_pairs": len(impostor),
        "eer": equal_error_rate(*det_curve(pairs)) if both else None,
        "eer_interval": eer_interval(pairs) if both else None,
        "fnmr_at_threshold": float(np.mean(genuine > threshold)) if len(genuine) else None,
        "fmr_at_threshold": float(np.mean(impostor <= threshold)) if len(impostor) else None,
    }
