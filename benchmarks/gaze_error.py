"""The angle between the estimated and the true optical axis, on sets made by `sidelong simulate`.

python benchmarks/gaze_error.py SET...
"""

import json
import sys
from pathlib import Path

import numpy as np
from measures import row

from sidelong.evaluation.workers import map_with_pipeline
from sidelong.recognition.geometry.direction import angle_between_deg, direction
from sidelong.recognition.pipeline import Pipeline
from sidelong.store.datasets.manifest import Row, read_manifest
from sidelong.store.formats.images import read_image


def tilt_and_error(pipeline: Pipeline, entry: Row) -> tuple[float, float]:
    if entry.angle is None:
        labels = json.loads((entry.path.parent / "labels" / f"{entry.path.stem}.json").read_text())
        truth = direction(labels["yaw_deg"], labels["pitch_deg"])
    else:
        truth = direction(entry.angle, 0)
    reading = pipeline.read(read_image(entry.path))
    error = angle_between_deg(reading.gaze.axis, truth) if reading.template else np.nan
    return round(angle_between_deg(truth, direction(0, 0)), 3), error


def main(*folders: Path) -> None:
    row("set", "images", "refused", "mean error", "under 20 degrees", "20 to 55", "wrong side, 20 to 55")
    for folder in folders:
        results = map_with_pipeline(tilt_and_error, read_manifest(folder), None, None, "Reading")
        tilt, error = np.array(list(results)).T
        slanted = (tilt >= 20) & (tilt <= 55)
        means = (f"{np.nanmean(error[chosen]):.2f}" for chosen in (tilt >= 0, tilt < 20, slanted))
        row(
            folder.name, len(tilt), np.isnan(error).sum(), *means, f"{(error > tilt)[slanted].sum()} of {slanted.sum()}"
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
