"""What becomes of real images, one at a time: bare eyes and attacks, owners' pairs, and the frames of videos.

python benchmarks/single_images.py DATA [SET...]
"""

import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from measures import row

from sidelong.cores import keep_to_one_core
from sidelong.evaluation.pairs import eyes_of
from sidelong.evaluation.scoring import distances_of
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.liveness.gates import ATTACKS
from sidelong.recognition.pipeline import Pipeline, Reading
from sidelong.store.datasets.manifest import read_manifest
from sidelong.store.formats.images import read_image

SETS = ("prints", "lenses", "crypts", "blue-eyes", "headset", "lamp-lashes", "mmu2", "mmu1", "casia-v1", "interval")
SETS += ("lamp", "openeds")
REFERENCES = 8  # frames spread through a video, with which each usable frame is compared


def outcome(reading: Reading) -> str:
    if reading.refusal:
        return "false" if reading.refusal.reason in ATTACKS else "unreadable"
    return "doubtful" if reading.doubt else "usable"


def images(pipeline: Pipeline, folder: Path) -> None:
    """A refusal counts as a miss. Subjects are taken alternately for the two halves."""
    rows = read_manifest(folder)
    for kind in sorted({each.presentation for each in rows}):
        own = [each for each in rows if each.presentation == kind]
        outcomes, templates = Counter(), []
        for each in own:
            outcomes[outcome(reading := pipeline.read(read_image(each.path)))] += 1
            templates.append(reading.template)
        eyes, half = eyes_of(own), np.unique([each.subject for each in own], return_inverse=True)[1] % 2
        first, second = np.nonzero(np.triu(eyes[:, None] == eyes, 1))
        shares = []
        if kind == "live" and len(first):
            matched = distances_of(pipeline.matcher, templates, first, second) <= threshold_for()
            parts = matched, matched[half[first] == 0], matched[half[first] == 1]
            shares = [f"{part.mean():.2%} of {len(part):,}" if len(part) else "" for part in parts]
        row(folder.name, kind, len(own), *(outcomes[key] for key in ("false", "doubtful", "unreadable")), *shares)


def video(pipeline: Pipeline, path: Path, part: slice) -> None:
    clip, outcomes, templates = cv2.VideoCapture(str(path)), Counter(), []
    while (frame := clip.read()[1]) is not None:
        outcomes[outcome(reading := pipeline.read(cv2.cvtColor(frame[:, part], cv2.COLOR_BGR2GRAY)))] += 1
        templates += filter(None, [reading.template])
    references = templates[:: len(templates) // REFERENCES]
    others = ([each for each in references if each is not probe] for probe in templates)
    distances = [
        min(c.distance for c in pipeline.matcher.against(*pair)) for pair in zip(others, templates, strict=True)
    ]
    row(path.name, dict(outcomes), int(np.sum(np.array(distances) > threshold_for())))


def main(data: Path, names: list[str]) -> None:
    keep_to_one_core()
    pipeline = Pipeline(load_bundle())
    row("set", "presentation", "images", "refused as false", "doubtful", "unreadable", "owners matched", "by half", "")
    for name in names or SETS:
        images(pipeline, data / name)
    if not names:
        row("video", "frames", "usable, but matching no reference")
        video(pipeline, data / "more-videos/blinks.mp4", np.s_[:])
        video(pipeline, data / "more-videos/goggles.mp4", np.s_[:160])  # one of its two eyes


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
