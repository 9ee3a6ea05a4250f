"""Small irises against full-sized ones, and a video's frames against its first.

python benchmarks/hard_eyes.py DATA TURNED

TURNED is `interval` at eleven angles, as off_angle.py leaves it in OUT/eleven-angles. It takes the even-numbered
subjects.
"""

import re
import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from measures import row

from sidelong.evaluation.pairs import eyes_of
from sidelong.evaluation.scoring import distances_of
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.pipeline import Pipeline
from sidelong.simulator.sensor import downscale
from sidelong.store.datasets.manifest import Row, read_manifest
from sidelong.store.formats.images import read_image

IRIS_PX, IMAGES_EACH = 56, 5
HARMS = ((0.6, 2.0), (0.8, 3.0))  # blur in pixels of the small picture, and noise in grey levels


def even_subjects(folder: Path) -> list[Row]:
    rows, seen, chosen = read_manifest(folder), Counter(), []
    for each in (rows[i] for i in np.random.default_rng(0).permutation(len(rows))):
        seen[each.subject, each.eye] += 1
        if int(re.sub(r"\D", "", each.subject)) % 2 == 0 and seen[each.subject, each.eye] <= IMAGES_EACH:
            chosen.append(each)
    return chosen


def small_irises(pipeline: Pipeline, folder: Path) -> None:
    """A refusal is a miss. No image is compared with itself."""
    rows, rng = even_subjects(folder), np.random.default_rng(0)
    images = [read_image(each.path) for each in rows]
    whole, eyes = [pipeline.read(image) for image in images], eyes_of(rows)
    first, second = np.nonzero(~np.eye(len(rows), dtype=bool))
    for harm in HARMS:
        small = [
            reading.quality and pipeline.read(downscale(rng, image, IRIS_PX / reading.quality.iris_width_px, *harm))
            for image, reading in zip(images, whole, strict=True)
        ]
        templates = [reading and reading.template for reading in (*whole, *small)]
        distances = distances_of(pipeline.matcher, templates, first, second + len(rows))
        genuine, impostor = distances[eyes[first] == eyes[second]], distances[eyes[first] != eyes[second]]
        refused = dict(Counter(reading.refusal.reason for reading in small if reading and reading.refusal))
        strangers = f"{np.sum(impostor <= threshold_for())} of {np.isfinite(impostor).sum():,}"
        row(folder.name, *harm, refused, f"{np.mean(genuine <= threshold_for()):.1%} of {len(genuine):,}", strangers)


def video(pipeline: Pipeline, path: Path) -> None:
    clip, readings = cv2.VideoCapture(str(path)), []
    while (frame := clip.read()[1]) is not None:
        readings.append(pipeline.read(np.ascontiguousarray(frame[..., 2])))
    first, *others = (reading.template for reading in readings if reading.template)
    matched = sum(each.distance <= threshold_for() for each in pipeline.matcher.against(others, first))
    row("later frames", "refused", "matched")
    row(len(readings) - 1, dict(Counter(reading.refusal.reason for reading in readings if reading.refusal)), matched)


def main(data: Path, turned: Path) -> None:
    pipeline = Pipeline(load_bundle())
    row("set", "blur", "noise", "refused", "owners matched", "strangers matched")
    for folder in (data / "lamp", data / "interval", turned):
        small_irises(pipeline, folder)
    video(pipeline, data / "video/eye.mp4")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
