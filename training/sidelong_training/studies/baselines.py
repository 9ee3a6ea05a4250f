"""Error rates on one fold's test images, for the papers' systems and those compared with them."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from sidelong.evaluation.breakdowns import DIFFERENCES_DEG, Curve, same_angle, stops, up_to_difference, within
from sidelong.evaluation.pairs import Pairs
from sidelong.evaluation.scoring import mean_errors, scored
from sidelong.evaluation.systems import EvaluatedSystem
from sidelong.store.datasets.manifest import Row
from sidelong_training.studies.workspace import Fold, Workspace

DEFAULT = "Sidelong default"
Curves = dict[str, Curve]  # by what is measured: "same_angle", "up_to_difference" or a mask's error


def pairs_to_score(rows: list[Row]) -> Pairs:
    """Returns the pairs that either paper uses, unscored."""
    return within(Pairs.of(rows, np.zeros((len(rows), len(rows)), np.float32)), stops(rows), DIFFERENCES_DEG[-1])


def curves_of(rows: list[Row], pairs: Pairs) -> Curves:
    return {"same_angle": same_angle(pairs, stops(rows)), "up_to_difference": up_to_difference(pairs, stops(rows))}


def mean(values: Iterable[float | None]) -> float | None:
    """Averages the values that are not None."""
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def over_folds(results: Sequence[Any]) -> Any:
    """Averages each figure over results that have the same nested structure."""
    if not any(isinstance(result, dict) for result in results):
        return mean(results)
    keys = {key: None for result in results for key in result}
    return {key: over_folds([result[key] for result in results if key in result]) for key in keys}


def _default(work: Workspace, rows: list[Row]) -> Curves:
    outcomes = (system := EvaluatedSystem()).read(rows, work.jobs)
    pairs = scored(pairs_to_score(rows), system.reader.matcher, [o.template for o in outcomes])
    curves = curves_of(rows, pairs)
    for angle in work.angles:
        errors = mean_errors([o.mask for o, row in zip(outcomes, rows, strict=True) if row.angle == angle])
        for measure, value in errors.items():
            curves.setdefault(measure, {})[f"{angle:g}"] = value
    return curves


def beside(work: Workspace, fold: Fold) -> dict[str, Curves]:
    """Measures Sidelong's default pipeline and any other tools. Tools are not cached, as their files may change."""
    others = {name: tool(fold.test, pairs_to_score(fold.test), work.jobs) for name, tool in work.tools.items()}
    default = work.once(f"{fold.name}/default", partial(_default, work, fold.test))
    return {name: curves_of(fold.test, pairs) for name, pairs in others.items()} | {DEFAULT: default}
