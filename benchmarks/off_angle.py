"""Off-angle error rates on re-rendered eyes, and what each step of the pipeline adds there and on truly turned eyes.

python benchmarks/off_angle.py DATA OUT
"""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from measures import SETTINGS, eer, evaluated, matched_at_1e4, measured_fmrs, row

from sidelong.baselines.ablations import AblatedPipeline
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.pipeline import Pipeline
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.store.datasets.manifest import read_manifest
from sidelong.store.formats.images import read_image

STEPS = ("circles", "ellipses", "traced", "gabor", "learnt", "fused", "default")


def turned(source: Path, folder: Path, *options: str) -> np.ndarray:
    """Makes the set if need be, and returns each image's angle."""
    if not folder.exists():
        command = [sys.executable, "-m", "sidelong", "simulate", folder, "--from", source, *options]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return np.array([r.angle for r in read_manifest(folder)])


def outlined(image: np.ndarray) -> tuple[Ellipse, Ellipse, np.ndarray]:
    """The sweep's pictures are black but for the iris. A lid may cut a straight piece off its outline."""
    mask = (image > 20).astype(np.uint8)
    contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    limbus, pupil = (c[:, 0].astype(float) for c in sorted(contours, key=cv2.contourArea, reverse=True)[:2])
    iris = Ellipse.through(limbus[limbus[:, 1] > np.quantile(limbus[:, 1], 0.3)])
    iris = Ellipse.through(limbus[iris.level(limbus) > 0.98])
    return Ellipse.through(pupil), iris, cv2.erode(mask, np.ones((3, 3)))


def sweep_distances(folder: Path, step: str) -> list[float]:
    pipeline = Pipeline(load_bundle()) if step == "default" else AblatedPipeline(load_bundle(), step)
    images = {r.angle: read_image(r.path) for r in read_manifest(folder)}
    templates = {angle: pipeline.read_outlined(image, *outlined(image)).template for angle, image in images.items()}
    frontal = templates.pop(0)
    return [pipeline.matcher.compare(frontal, t).distance if t else np.inf for t in templates.values()]


def main(data: Path, out: Path) -> None:
    angles = turned(data / "interval", out / "eleven-angles")
    _, pairs = evaluated(out / "eleven-angles", out)
    first, second = angles[pairs.first], angles[pairs.second]
    row("eleven angles", "genuine pairs", "EER", "FNMR", *SETTINGS)
    groups = {"all": first == first, "60 or more apart": abs(first - second) >= 60}
    for name, chosen in (groups | {f"{a:g}": (first == a) | (second == a) for a in np.unique(angles)}).items():
        part = pairs.where(chosen)
        fnmr = np.mean(part.distance[part.genuine] > threshold_for())
        row(name, part.genuine.sum(), eer(part), f"{fnmr:.2%}", *measured_fmrs(part))

    angles = turned(data / "interval", out / "three-angles", "--angles", "-50,0,50")
    row("step", "EER, 0 v 50", "matched", "EER, -50 v 50", "openeds", "sweep matched", "sweep, worst distance")
    for step in STEPS:
        _, pairs = evaluated(out / "three-angles", out, step)
        apart = abs(angles[pairs.first] - angles[pairs.second])
        half, whole, sweep = pairs.where(apart == 50), pairs.where(apart == 100), sweep_distances(data / "sweep", step)
        matched = f"{np.mean(half.distance[half.genuine] <= threshold_for()):.1%} of {half.genuine.sum()}"
        openeds = matched_at_1e4(evaluated(data / "openeds", out, step)[1])
        row(
            step, eer(half), matched, eer(whole), openeds, sum(d <= threshold_for() for d in sweep), f"{max(sweep):.3f}"
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
