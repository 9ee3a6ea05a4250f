"""How well QUALITY_SCORE predicts failures to match; and, with --fit, the weights that would predict them best.

python benchmarks/quality_score.py [--fit] SET...

Each eye's least covered image is its reference. Its others are probes, as they are and harmed at random, since few
images of the public sets fail unharmed. Refused probes get no distance and are left out.
"""

import sys
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import sidelong
from sidelong.recognition.quality.score import features, score_of
from sidelong.store.datasets.manifest import read_manifest

MAX_IMAGES, PROBES = 250, 1000
BANDS = (0, 25, 50, 75, 101)


def harmed(rng, image, iris):
    """Some of: a lowered lid, defocus, motion, distance, dim light and noise."""
    light, (lid, defocus, motion, distance, dim) = image.astype(np.float32), rng.random(5) < 0.45
    if lid:
        y, x = np.indices(image.shape)
        edge = iris.y + iris.major * (rng.uniform(-0.6, 0.1) + 0.15 * ((x - iris.x) / iris.major) ** 2)
        light[y < edge] = np.quantile(image, 0.7)
    if defocus:
        light = cv2.GaussianBlur(light, (0, 0), iris.major * rng.uniform(0.005, 0.04))
    if motion:
        light = cv2.blur(light, (1 + int(iris.major * rng.uniform(0, 0.2)), 1))
    if distance:
        scale = min(rng.uniform(30, 60) / iris.major, 1)
        light = cv2.resize(light, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    light = light * rng.uniform(0.15, 0.8) if dim else light
    return np.rint(light + rng.normal(0, rng.uniform(0.5, 5), light.shape)).clip(0, 255).astype(np.uint8)


def trials(manifest):
    """Each usable probe's reading, and whether it matched."""
    rng, eyes, rows = np.random.default_rng(0), defaultdict(list), read_manifest(manifest)[:MAX_IMAGES]
    for row in rows:
        if (reading := sidelong.read(image := sidelong.load_image(row.path))).template:
            eyes[row.subject, row.eye].append((image, reading))
    for views in eyes.values():
        *others, (_, reference) = sorted(views, key=lambda view: view[1].quality.usable_share)
        for image, reading in others:
            copies = [harmed(rng, image, reading.geometry.iris) for _ in range(PROBES // len(rows) - 1)]
            for probe in (reading, *map(sidelong.read, copies)):
                if probe.template:
                    yield probe, sidelong.compare(reference, probe).match


def main(*arguments):
    for manifest in (Path(argument) for argument in arguments if argument != "--fit"):
        probes, matched = map(np.array, zip(*trials(manifest), strict=True))
        if "--fit" in arguments:
            model = LogisticRegression(C=100, max_iter=10_000).fit(
                [features(p.quality, p.strip)[1:] for p in probes], matched
            )
            print("weights", np.round([*model.intercept_, *model.coef_[0]], 3).tolist())
        scores = np.array([score_of(probe.quality, probe.strip) for probe in probes])
        bands = [~matched[np.digitize(scores, BANDS) == band] for band in range(1, len(BANDS))]
        failed = ", ".join(f"from {low}: {band.sum()} of {len(band)}" for low, band in zip(BANDS, bands, strict=False))
        print(f"{manifest.name}: AUC {roc_auc_score(matched, scores):.3f}; failures by score {failed}")


if __name__ == "__main__":
    main(*sys.argv[1:])
