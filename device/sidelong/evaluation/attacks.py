"""Presentation attacks, in the terms of ISO/IEC 30107-3."""

from typing import Any

import numpy as np

from sidelong.arrays import Array
from sidelong.evaluation.pairs import Pairs, eyes_of, grouped
from sidelong.evaluation.rates import share
from sidelong.evaluation.scoring import Run
from sidelong.recognition.liveness.gates import ATTACKS


def _closest_to_victims(run: Run, attacks: Array, bona_fide: Array) -> Array:
    """For each row that is an attack, the distance to the nearest bona fide image of its eye. NaN if there is none."""
    eyes, usable = eyes_of(run.rows), bona_fide[run.usable[bona_fide]]
    references = grouped(usable, eyes[usable])
    pairs = [(attack, reference) for attack in attacks for reference in references.get(eyes[attack], ())]
    tried = run.scored(Pairs.between(run.rows, *np.array(pairs, np.int32).reshape(-1, 2).T))
    closest = np.full(len(run.rows), np.nan)
    np.fmin.at(closest, tried.first, tried.distance)
    return closest


def presentation_attacks(run: Run, threshold: float) -> dict[str, Any]:
    kinds, every = np.array([row.presentation for row in run.rows]), np.arange(len(run.rows))
    images, live = Pairs.between(run.rows, every, every), kinds == "live"
    called_false = np.array([bool(o.refusal and o.refusal.reason in ATTACKS) for o in run.outcomes])
    no_response = ~run.usable & ~called_false  # refused for its quality
    closest = _closest_to_victims(run, every[~live], every[live])

    def of(chosen: Array) -> dict[str, Any]:
        with_victim = chosen & ~np.isnan(closest)
        accepted = closest[with_victim] <= threshold
        return {
            "presentations": int(chosen.sum()),
            "usable": int(run.usable[chosen].sum()),
            **share("apcer", images.where(chosen), run.usable[chosen]),
            "apnrr": float(no_response[chosen].mean()),
            "with_victim": len(accepted),
            "accepted_as_victim": int(accepted.sum()),
            **share("iapar", images.where(with_victim), accepted),
        }

    by_kind = {kind: of(kinds == kind) for kind in sorted(set(kinds[~live].tolist()))}
    return {
        "bona_fide": int(live.sum()),
        "called_false": int(called_false[live].sum()),
        **share("bpcer", images.where(live), called_false[live]),
        "bpnrr": float(no_response[live].mean()) if live.any() else None,
        "apcer": max((its["apcer"] for its in by_kind.values()), default=None),  # the standard's: the worst kind
        "kinds": by_kind,
        "usable_attacks": [str(run.rows[row].path) for row in every[~live & run.usable]],
    }
