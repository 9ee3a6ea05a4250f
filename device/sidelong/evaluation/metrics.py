"""Error rates, in the terms of ISO/IEC 19795-1, except that a refused image counts as a false non-match."""

import numpy as np
from sklearn.metrics import roc_curve

from sidelong.arrays import Array
from sidelong.evaluation.pairs import Pairs

DET_STEPS = 12  # for each power of ten


def det_curve(pairs: Pairs) -> tuple[Array, Array]:
    """FMR, rising, and FNMR at each threshold. The last point is the one that would accept refused images too."""
    counted = pairs.where(pairs.genuine | pairs.impostor) if pairs.measurable else pairs
    fmr, matched, _ = roc_curve(counted.genuine, -counted.distance)
    return fmr, 1 - matched


def det_points(pairs: Pairs) -> dict[str, list[float]] | None:
    """Thins the DET curve to the points needed to draw it on logarithmic axes."""
    if not pairs.measurable:
        return None
    fmr, fnmr = det_curve(pairs)
    cells = np.floor(DET_STEPS * np.log10(np.stack([fmr, fnmr]) + 1e-12))
    turns = np.flatnonzero(np.diff(cells, prepend=np.inf).any(0) | np.diff(cells, append=np.inf).any(0))
    return {"fmr": fmr[turns].tolist(), "fnmr": fnmr[turns].tolist()}


def histogram(pairs: Pairs) -> dict[str, list[float]]:
    """Counts genuine and impostor distances, without the pairs that have a refused image."""
    measured = pairs.compared
    edges = np.linspace(0, float(pairs.distance[measured].max(initial=0.65)), 131)
    genuine, impostor = (np.histogram(pairs.distance[measured & (pairs.genuine == k)], edges)[0] for k in (True, False))
    return {"edges": edges.tolist(), "genuine": genuine.tolist(), "impostor": impostor.tolist()}


def equal_error_rate(fmr: Array, fnmr: Array) -> float:
    """Returns the rate at which FMR and FNMR cross, interpolating linearly between thresholds."""
    return float(np.interp(0, fmr - fnmr, fmr))


def eer(pairs: Pairs) -> float | None:
    return equal_error_rate(*det_curve(pairs)) if pairs.measurable else None


def equal_error_threshold(pairs: Pairs) -> float:
    """Returns the smallest distance at which FMR reaches FNMR, for a system with no calibration."""
    measured = np.unique(pairs.distance[pairs.compared])
    if not len(measured):
        return 0.0
    fmr, matched = (
        np.searchsorted(np.sort(side), measured, "right") / max(len(side), 1)
        for side in (pairs.distance[pairs.impostor], pairs.distance[pairs.genuine])
    )
    return float(measured[min(int(np.searchsorted(fmr + matched, 1)), len(measured) - 1)])


def fnmr_at(fmr: Array, fnmr: Array, rate: float) -> float:
    return float(fnmr[fmr <= rate].min())


def d_prime(pairs: Pairs) -> float | None:
    """Returns the decidability index, without the pairs that have a refused image."""
    genuine, impostor = (pairs.distance[(pairs.genuine == kind) & pairs.compared] for kind in (True, False))
    if min(len(genuine), len(impostor)) < 2 or not (spread := np.sqrt((genuine.var() + impostor.var()) / 2)):
        return None
    return float((impostor.mean() - genuine.mean()) / spread)
