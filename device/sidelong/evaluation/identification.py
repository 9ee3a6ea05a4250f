"""One-to-many search: the CMC, and FNIR against FPIR as NIST's IREX defines them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sidelong.arrays import Array
from sidelong.evaluation.metrics import det_curve, det_points, fnmr_at
from sidelong.evaluation.pairs import REFUSED, Pairs, grouped
from sidelong.evaluation.protocol import Protocol
from sidelong.evaluation.rates import share
from sidelong.evaluation.scoring import Run
from sidelong.recognition.decision.threshold import threshold_for

FIXED_FPIRS = (1e-1, 1e-2, 1e-3, 1e-4)
MAX_RANKS = 50
MAX_COMPARISONS = 5_000_000  # in a set too large for all pairs, the probes are sampled down to this


@dataclass(frozen=True)
class Searches:
    probes: Array  # row numbers
    own: Array  # the eye of each
    gallery: Array  # the eyes that were enrolled
    references: int  # images in the gallery
    distances: Array  # probes x gallery: to the eye's closest image, or REFUSED


def searches_of(run: Run, protocol: Protocol) -> Searches:
    probes, usable = protocol.searches, np.flatnonzero(protocol.enrolled & run.usable)
    if run.matrix is None and len(probes) > (most := MAX_COMPARISONS // max(len(usable), 1)):
        probes = np.sort(np.random.default_rng(0).choice(probes, most, replace=False))
    table = np.nan_to_num(run.between(probes, usable), nan=REFUSED)
    columns = grouped(np.arange(len(usable)), protocol.eyes[usable])
    closest = np.array([table[:, its].min(1) for its in columns.values()]).reshape(len(columns), len(probes)).T
    return Searches(probes, protocol.eyes[probes], np.array(list(columns), int), len(usable), closest)


def identification(run: Run, protocol: Protocol, searches: Searches) -> dict[str, Any] | None:
    """Searches with each probe twice: with its own eye in the gallery (mated), and without (non-mated).

    A refused probe, or an eye that failed to enrol, is a miss at every rank and threshold.
    """
    has_mate = np.isin(searches.own, protocol.eyes[protocol.enrolled])
    if len(searches.gallery) < 2 or not has_mate.any():
        return None
    is_mate = searches.own[:, None] == searches.gallery
    to_mate, to_others = (np.where(side, searches.distances, REFUSED) for side in (is_mate, ~is_mate))
    mate = to_mate.min(1)
    ranks = np.where(mate < REFUSED, 1 + (to_others <= mate[:, None]).sum(1), np.inf)[has_mate]

    rows, distance = np.r_[searches.probes[has_mate], searches.probes], np.r_[mate[has_mate], to_others.min(1)]
    trials = replace(Pairs.between(run.rows, rows, rows, distance), genuine=np.arange(len(rows)) < has_mate.sum())
    mated, non_mated = trials.where(trials.genuine), trials.where(trials.impostor)
    curve, threshold = det_points(trials), threshold_for(comparisons=searches.references)
    at_threshold = {
        "threshold": threshold,
        **share("fnir", mated, mated.distance > threshold),
        **share("fpir", non_mated, non_mated.distance <= threshold),
    }
    return {
        "gallery_eyes": len(searches.gallery),
        "gallery_images": searches.references,
        "mated_searches": len(mated),
        "non_mated_searches": len(non_mated),
        **share("rank_1", mated, ranks == 1),
        "cmc": [float(np.mean(ranks <= rank)) for rank in range(1, min(len(searches.gallery), MAX_RANKS) + 1)],
        "fnir_at_fpir": {
            f"{rate:.0e}": fnmr_at(*det_curve(trials), rate) for rate in FIXED_FPIRS if rate * len(non_mated) >= 1
        },
        "at_default": at_threshold if run.calibrated else None,
        "det": curve and {"fpir": curve["fmr"], "fnir": curve["fnmr"]},
    }
