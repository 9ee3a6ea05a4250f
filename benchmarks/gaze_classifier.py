"""The segmentation paper's gaze classifier on its own protocol, and on protocols that keep a burst out of training.

python benchmarks/gaze_classifier.py [SUBJECTS]

The images are simulated as the paper's were taken: one eye a subject, eleven stops, ten frames in a row at each.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from measures import row
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict

from sidelong.baselines.correction import PRIMARY, mask_measures, nearest_neighbour
from sidelong.baselines.models import Models
from sidelong.baselines.pipelines import segmented
from sidelong.baselines.regions import Regions, regions_of
from sidelong.evaluation.study_models import stand_ins
from sidelong.evaluation.workers import map_with
from sidelong.simulator.animation import Behaviour
from sidelong.simulator.render import Picture, render
from sidelong.simulator.scene import IRIS_WIDTH_MM, Eye, calm_scene
from sidelong.simulator.tracing import Viewpoint

STOPS, FRAMES, FOLDS, SEED = range(-50, 51, 10), 10, 20, 7
FRAME_S, STOP_S, SWAY_MM = 0.1, 4.0, 0.05  # the paper states none of these
WIDTH, HEIGHT = 320, 280


def burst(subject: int, stop: int) -> Iterator[Picture]:
    """Lids, light, pupil and scale are drawn anew for each stop. Within it the eye moves as a staring one does."""
    eye, behaviour = Eye.draw(SEED, subject, 0), Behaviour.draw(np.random.default_rng([SEED, subject]))
    rng = np.random.default_rng([SEED, subject, stop])
    scale = rng.uniform(200, 240) / IRIS_WIDTH_MM
    view = Viewpoint(WIDTH, HEIGHT, WIDTH / 2, HEIGHT / 2, scale, STOPS[stop], roll_deg=rng.normal(0, 3))
    scene = calm_scene(rng, view)
    for frame in range(FRAMES):
        moment = behaviour.at(stop * STOP_S + frame * FRAME_S)
        yaw, pitch = np.degrees(np.divide(moment.shift_mm, eye.anatomy.globe_radius))
        x, y = rng.normal((view.x, view.y), SWAY_MM * scale)
        moved = replace(view, x=x, y=y, yaw_deg=view.yaw_deg + yaw, pitch_deg=pitch)
        pupil_mm = scene.pupil_radius_mm * np.exp(moment.dilation)
        picture = render(eye, replace(scene, view=moved, pupil_radius_mm=pupil_mm, noise=0.0))
        noisy = picture.image + rng.normal(0, 255 * scene.noise, picture.image.shape)
        yield replace(picture, image=noisy.clip(0, 255).round().astype(np.uint8))


def regions_in(models: Models, job: tuple[int, int]) -> list[tuple[Regions | None, Regions | None]]:
    """For each frame: from its reference mask, and from the shipped segmenter's."""
    return [(regions_of(shot.mask), segmented(shot.image, models.segmenter).regions) for shot in burst(*job)]


def errors_in_stops(measures: list, stops: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each estimate's error, and its error if the side is ignored. A mask with no ring is wrong by every stop."""
    known = np.array([its is not None for its in measures])
    folds = KFold(FOLDS, shuffle=True, random_state=0) if groups is None else GroupKFold(min(FOLDS, len(set(groups))))
    values, estimates = np.array([its for its in measures if its is not None]), np.full(len(stops), np.inf)
    among = None if groups is None else groups[known]
    estimates[known] = cross_val_predict(nearest_neighbour(), values, stops[known], groups=among, cv=folds)
    return np.abs(estimates - stops), np.abs(np.abs(estimates) - np.abs(stops))


def main(subjects: int = 40) -> None:
    jobs = list(product(range(subjects), range(len(STOPS))))
    frames = [frame for its in map_with(regions_in, jobs, stand_ins, (), None, "Rendering") for frame in its]
    subject, stop = np.repeat(jobs, FRAMES, axis=0).T
    folds = {"images": None, "bursts": subject * len(STOPS) + stop, "subjects": subject}
    row("masks", "measures", *(f"folds of {name}" for name in folds), "and within a stop, side aside")
    for masks, found in zip(("reference", "shipped segmenter"), zip(*frames, strict=True), strict=True):
        ours = [regions and mask_measures(regions) for regions in found]
        readings = {
            "21": ours,
            "the first 10": [None if its is None else its[:PRIMARY] for its in ours],
            "21, in pixels": [r and its * np.ptp(r.iris[:, 1]) for r, its in zip(found, ours, strict=True)],
        }
        for reading, measures in readings.items():
            errors = [errors_in_stops(measures, stop - len(STOPS) // 2, groups) for groups in folds.values()]
            row(masks, reading, *(f"{np.mean(e == 0):.1%}" for e, _ in errors), f"{np.mean(errors[-1][1] <= 1):.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
