"""Error rates by the stage's angle, and EER against angle as the papers measure it."""

from itertools import product
from typing import Any

import numpy as np

from sidelong.arrays import Array
from sidelong.evaluation.intervals import percentile_interval, resampled_subjects
from sidelong.evaluation.pairs import Pairs
from sidelong.evaluation.rates import crossed, rates
from sidelong.evaluation.scoring import Run

MAX_STOPS = 25


def stops_of(angles: Array) -> Array:
    """Returns the angles themselves, or rounds them to ten degrees if nearly every image has its own."""
    return angles if len(np.unique(angles[~np.isnan(angles)])) <= MAX_STOPS else np.round(angles / 10) * 10 + 0.0


def by_angle(run: Run, pairs: Pairs, threshold: float, directed: bool) -> dict[str, Any] | None:
    """Breaks the rates down by angle. If `directed`, each pair's first image is the enrolled one."""
    angles = np.array([row.angle if row.presentation == "live" else None for row in run.rows], float)
    if np.isnan(angles).all():
        return None
    stops = stops_of(angles)
    present = np.unique(stops[~np.isnan(stops)]).tolist()
    first, second = stops[pairs.first], stops[pairs.second]
    apart = np.abs(first - second).round(3)
    errors = np.abs([template.yaw_deg if template else np.nan for template in run.templates] - angles)

    def of(chosen: Array) -> dict[str, Any]:
        return rates(pairs.where(chosen), threshold)

    def gaze(chosen: Array) -> dict[str, Any]:
        return _mean_error(errors[chosen], pairs.subjects[chosen])

    cells = crossed(pairs, np.where(np.isnan(stops), -1, np.searchsorted(present, stops)), threshold, directed)
    return {
        "per_angle": [{"angle": a, **of((first == a) | (second == a)), **gaze(stops == a)} for a in present],
        "table": [{"enrol": a, "probe": b, **cells[i, j]} for (i, a), (j, b) in product(enumerate(present), repeat=2)],
        "by_difference": [{"difference": d, **of(apart == d)} for d in np.unique(apart[~np.isnan(apart)]).tolist()],
        **gaze(~np.isnan(stops)),
    }


def _mean_error(errors: Array, subjects: Array) -> dict[str, Any]:
    subjects, errors = subjects[~np.isnan(errors)], errors[~np.isnan(errors)]
    if not len(errors):
        return {"yaw_error_deg": None, "yaw_error_interval": None}
    weights = resampled_subjects(int(subjects.max()) + 1)[:, subjects]
    means = [float(np.average(errors, weights=drawn)) for drawn in weights if drawn.any()]
    return {"yaw_error_deg": float(errors.mean()), "yaw_error_interval": percentile_interval(np.array(means))}
