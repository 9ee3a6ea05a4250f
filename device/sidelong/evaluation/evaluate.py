"""From a manifest to a report."""

import io
import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.errors import InputError
from sidelong.evaluation.angles import by_angle
from sidelong.evaluation.metrics import d_prime, det_curve, fnmr_at, rates
from sidelong.evaluation.page import report_page
from sidelong.evaluation.pairs import REFUSED, Pairs
from sidelong.evaluation.scoring import Outcome, all_distances, read_row
from sidelong.evaluation.workers import cores, map_with_pipeline
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.pipeline import Pipeline
from sidelong.recognition.threshold import threshold_for
from sidelong.store.files import private_folder, write_private
from sidelong.store.manifest import Row, read_manifest

FORMAT = 1
FIXED_FMRS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
WORST = 8


def evaluate(
    manifest: Path,
    out: Path,
    pipeline_name: str = "default",
    models: Path | None = None,
    jobs: int | None = None,
    save_distances: bool = False,
) -> dict[str, Any]:
    """Writes `report.json` and `report.html` into `out`, and returns the former's content."""
    rows = read_manifest(manifest)
    eyes = len({(row.subject, row.eye) for row in rows})
    if eyes == len(rows):
        raise InputError(f"{manifest} has no genuine pair: no eye has two images")
    pipeline = Pipeline(load_bundle(models), pipeline_name)
    private_folder(out)

    outcomes = list(map_with_pipeline(read_row, rows, models, pipeline_name, jobs, "Reading"))
    distances = all_distances(pipeline.matcher, outcomes, cores(jobs))
    pairs = Pairs.of(rows, distances)
    head = {"format": FORMAT, "pipeline": pipeline_name, "encoder": pipeline.matcher.encoder, "eyes": eyes}
    report = head | _figures(rows, outcomes, pairs)

    if save_distances:
        buffer = io.BytesIO()
        np.save(buffer, distances)
        write_private(out / "distances.npy", buffer.getvalue())
    write_private(out / "report.json", json.dumps(report, indent=1, allow_nan=False).encode())
    write_private(out / "report.html", report_page(report, pairs, pipeline).encode())
    return report


def _figures(rows: list[Row], outcomes: list[Outcome], pairs: Pairs) -> dict[str, Any]:
    threshold, impostors = threshold_for(), pairs.distance[~pairs.genuine]
    # A rate is given only where the set has enough impostor pairs to show it.
    measurable = [rate for rate in FIXED_FMRS if rate * len(impostors) >= 1]
    curve = det_curve(pairs) if measurable else None
    refused = [(row, outcome.refusal) for row, outcome in zip(rows, outcomes, strict=True) if outcome.refusal]
    f1s = [outcome.mask_f1 for outcome in outcomes if outcome.mask_f1 is not None]
    return {
        "images": len(rows),
        "threshold": threshold,
        **rates(pairs, threshold),
        "false_matches": int((impostors <= threshold).sum()),
        "fnmr_at_fmr": {f"{rate:.0e}": fnmr_at(*curve, rate) for rate in measurable if curve},
        "fmr_at_setting": {f"{rate:.0e}": float(np.mean(impostors <= threshold_for(rate))) for rate in measurable},
        "d_prime": d_prime(pairs),
        "mask_f1": float(np.mean(f1s)) if f1s else None,
        "refusals": dict(Counter(refusal.reason for _, refusal in refused).most_common()),
        "refused": [{"path": str(row.path), **vars(refusal)} for row, refusal in refused],
        "worst_genuine": _worst(rows, pairs.where(pairs.genuine & (pairs.distance < REFUSED)), sign=-1),
        "worst_impostor": _worst(rows, pairs.where(~pairs.genuine & (pairs.distance < REFUSED)), sign=1),
        "angles": by_angle(rows, outcomes, pairs, threshold),
    }


def _worst(rows: list[Row], pairs: Pairs, sign: int) -> list[dict[str, Any]]:
    worst = pairs.where(np.argsort(sign * pairs.distance, kind="stable")[:WORST])
    return [
        {"paths": [str(rows[first].path), str(rows[second].path)], "distance": float(distance)}
        for first, second, distance in zip(worst.first, worst.second, worst.distance, strict=True)
    ]
