"""Strangers and owners matched when every image has the same flaw, and composites matched, on real sets.

python benchmarks/controls.py DATA [--flaws NAME...] [--sets NAME...]

It takes two images each of 40 eyes, from the subjects that `sidelong-calibrate` does not fit on. The flaws after
`defocus`, and the splits after `inner-outer`, were used neither to design the controls nor to fit them.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from measures import row

from sidelong.evaluation.pairs import numbered
from sidelong.evaluation.scoring import distances_of
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.recognition.pipeline import Pipeline
from sidelong.simulator.eye_flaws import composite, iris_frame, reflecting, smeared
from sidelong.store.formats.images import read_image
from sidelong.visualisation.overlay import iris_mask
from sidelong_export.impostors import split_rows

SETS = ("interval", "lamp", "casia-v1", "mmu1", "mmu2", "lamp-lashes")
EYES = 40
NOISE = np.random.default_rng(0)


def blurred(blur):
    return lambda image, iris: blur(image, iris.major) + NOISE.normal(0, 1.5, image.shape)


def reflection(scene, grey_levels=16):
    def flaw(image, iris):
        place = iris_frame(image.shape, iris)
        return reflecting(image, iris, grey_levels * scene(place.real, place.imag))

    return flaw


def shading(pattern, depth=0.08):
    def flaw(image, iris):
        place = iris_frame(image.shape, iris)
        return image * (1 + depth * pattern(np.abs(place), np.angle(place)) * (np.abs(place) < 1))

    return flaw


def shaken(image, radius):
    """Along a bent path."""
    return smeared(smeared(image, radius / 6, 20), radius / 8, 75)


def doubled(image, radius):
    return (image + np.roll(image, (round(radius / 12), round(radius / 7)), (0, 1))) / 2


def defocused(image, radius):
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(radius / 7) | 1,) * 2)
    return cv2.filter2D(image, -1, disc / disc.sum())


def lunged(image, iris):
    """Motion towards the camera."""
    zooms = (cv2.getRotationMatrix2D((iris.x, iris.y), 0, scale) for scale in np.linspace(0.92, 1.08, 9))
    frames = [cv2.warpAffine(image, zoom, image.shape[::-1], borderMode=cv2.BORDER_REFLECT) for zoom in zooms]
    return np.mean(frames, 0) + NOISE.normal(0, 1.5, image.shape)


def screen(u, v):
    """Lines of text, to one side."""
    page = np.zeros((200, 200), np.uint8)
    for y, line in enumerate(("Way out 4", "Gate B72", "Lift >> 9k")):
        cv2.putText(page, line, (75, 105 + 28 * y), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 255, 3)
    return cv2.remap(page / 255, 100 + 100 * u, 100 + 100 * v, cv2.INTER_LINEAR)


FLAWS = {
    "none": lambda image, iris: image,
    "smear": blurred(lambda image, radius: smeared(image, radius / 4, 0)),
    "blinds": reflection(lambda u, v: (np.sin(58 * (v - 0.05 * u)) > 0.2) & (v > 0) & (v < 0.72) & (abs(u) < 0.72)),
    "rays": shading(lambda radius, angle: np.sin(24 * angle)),
    "double-image": blurred(doubled),
    "defocus": blurred(defocused),
    "shake": blurred(shaken),
    "vertical-smear": blurred(lambda image, radius: smeared(image, radius / 4, 90)),
    "lunge": lunged,
    "panes": reflection(lambda u, v: (np.sin(33 * u) > -0.6) & (np.sin(41 * v) > -0.6) & (u > -0.1) & (v > -0.2)),
    "screen": reflection(screen),
    "ripples": reflection(lambda u, v: np.sin(50 * np.hypot(u + 0.5, v - 0.4)) > 0, 12),
    "spiral": shading(lambda radius, angle: np.sin(17 * angle + 25 * radius)),
    "spokes": shading(lambda radius, angle: np.sign(np.sin(9 * angle + 1))),
    "chequers": shading(lambda radius, angle: np.sin(20 * angle) * np.sin(28 * radius)),
}
SPLITS = {
    "halves": lambda depth, angle: np.cos(angle) > 0,
    "top-bottom": lambda depth, angle: np.sin(angle) > 0,
    "inner-outer": lambda depth, angle: depth > 0.5,
    "diagonal": lambda depth, angle: np.cos(angle - 0.5) < 0,
    "quadrants": lambda depth, angle: np.sin(2 * angle) > 0,
    "eighths": lambda depth, angle: np.sin(4 * angle) > 0,
}


def held_out(folder: Path) -> list:
    """Two rows of each eye in turn."""
    rows, subjects = split_rows(folder / "manifest.csv", 5000)
    by_eye = defaultdict(list)
    for each in rows:
        if each.subject in subjects[1::2]:
            by_eye[each.subject, each.eye].append(each)
    return [each for own in [own for own in by_eye.values() if len(own) > 1][:EYES] for each in own[:2]]


def measure(pipeline: Pipeline, folder: Path, flaws: list[str]) -> None:
    rows, matchers = held_out(folder), (replace(pipeline.matcher, controls=None), pipeline.matcher)
    images, subjects = [read_image(each.path) for each in rows], numbered([each.subject for each in rows])
    readings = [pipeline.read(image) for image in images]

    def matches(templates, first, second):
        """Without the controls, and with them. A refusal is a miss."""
        return [distances_of(matcher, templates, first, second) <= threshold_for() for matcher in matchers]

    owners, strangers = np.arange(len(rows)).reshape(-1, 2).T, np.nonzero(subjects[:, None] < subjects)
    for name in (name for name in flaws if name in FLAWS):
        flawed = [
            r.geometry and FLAWS[name](i.astype(np.float32), r.geometry.iris)
            for i, r in zip(images, readings, strict=True)
        ]
        templates = [
            None if each is None else pipeline.read(np.rint(each.clip(0, 255)).astype(np.uint8)).template
            for each in flawed
        ]
        false = " > ".join(str(found.sum()) for found in matches(templates, *strangers))
        true = " > ".join(f"{found.mean():.0%}" for found in matches(templates, *owners))
        row(
            folder.name,
            name,
            f"strangers {false} of {len(strangers[0]):,}",
            f"owners {true}",
            f"{templates.count(None)} refused",
        )

    pairs = [(a, (a + 6) % len(rows)) for a in owners[0]]
    pairs = [(a, b) for a, b in pairs if subjects[a] != subjects[b] and readings[a].template and readings[b].template]
    for name in (name for name in flaws if name in SPLITS):
        templates = [reading.template for reading in readings]
        for a, b in pairs:
            eyes, clear = (readings[a].geometry, readings[b].geometry), iris_mask(readings[a], images[a].shape)
            templates.append(pipeline.read(composite((images[a], images[b]), eyes, clear, SPLITS[name])).template)
        found = matches(templates, np.ravel(pairs) + 1, np.arange(len(rows), len(templates)).repeat(2))
        one, both = (
            " > ".join(str(test(each.reshape(-1, 2), axis=1).sum()) for each in found) for test in (np.any, np.all)
        )
        row(folder.name, name, f"match anyone {one} of {len(pairs)}", f"match both {both}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--flaws", nargs="+", choices=[*FLAWS, *SPLITS], default=[*FLAWS, *SPLITS])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    arguments = parser.parse_args()
    for chosen in arguments.sets:
        measure(Pipeline(load_bundle()), arguments.data / chosen, arguments.flaws)
