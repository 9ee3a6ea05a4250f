"""Runs the segmentation paper's study."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from sidelong.arrays import Array
from sidelong.baselines.pipelines import CORRECTIONS, corrected, estimate_yaw, segmented
from sidelong.errors import InputError
from sidelong.evaluation.study_models import REFINENET, UNET, load_study_models, refinenet_at
from sidelong.visualisation import plots
from sidelong_training.studies.alexnet import NAME, classifier_baseline
from sidelong_training.studies.baselines import beside, over_folds
from sidelong_training.studies.report import contact_sheet, write_report
from sidelong_training.studies.segmentation_findings import findings
from sidelong_training.studies.segmentation_tables import Results, tables
from sidelong_training.studies.segmentation_trials import trials_at
from sidelong_training.studies.segmenters import image_and_mask, train_segmenters
from sidelong_training.studies.workspace import Workspace

NOTES = (
    "Every EER is over pairs of images at one angle. AlexNet alone is tested on the eyes that it learnt from: on the "
    "other half of their images.",
    "The paper tests its nearest neighbour on folds of images, taken in bursts of ten. It then finds a frame of the "
    "same burst, and so the true angle. The conclusions on correction are therefore judged at the true angle; the "
    "rows named knn show what the classifier does for a subject whom it has not seen.",
)
SAMPLES = (
    "Samples at the first, middle and last angle (figures 10, 15, 17 and 22). The errors of the frontal RefineNet, the "
    "heterogeneous RefineNet and U-Net, with hits in green and errors in red; then the image corrected by the nearest "
    "neighbour, by the search and by the ellipse."
)


def run(work: Workspace) -> None:
    _check(work)
    work.claim()
    losses: dict[str, dict[str, float]] = {}
    figures, images = [], []
    for fold in work.folds:
        losses |= {f"{fold.name}/{name}": its for name, its in train_segmenters(work, fold).items()}
        by_angle = {}
        for angle in work.angles:
            rows = [row for row in fold.test if row.angle == angle]
            done = work.once(f"{fold.name}/trials{angle:g}", partial(trials_at, work.out / fold.name, rows, work.jobs))
            by_angle[f"{angle:g}"] = done["figures"]
            images += done["images"]
        figures.append(by_angle)
    losses[NAME], classifier = classifier_baseline(work)
    results = Results(over_folds(figures), images, classifier, over_folds([beside(work, f) for f in work.folds]))

    spreads = {f"{angle:g}": [image["nice1"] for image in images if image["angle"] == angle] for angle in work.angles}
    pictures: dict[str, tuple[str, Figure | bytes]] = {
        "nice1-spread": (
            "Figure 14: each image's nice1, improved-heterogeneous",
            plots.boxes("nice1, %", "Angle", spreads),
        ),
        "samples": (SAMPLES, _samples(work)),
    }
    write_report(work, findings(results), tables(results), pictures, losses, NOTES)


def _check(work: Workspace) -> None:
    if bare := next((row for row in work.rows if not row.mask), None):
        raise InputError(f"The segmentation study needs every image's mask, and there is none for {bare.path}")
    for fold in work.folds:
        if missing := {0.0, *work.angles} - {row.angle for row in fold.train}:
            raise InputError(
                f"The segmentation study needs images at {min(missing):g} degrees from each half of the subjects; "
                f"there is none from {', '.join(fold.subjects)}"
            )


def _with_errors(image: Array, mask: Array, truth: Array) -> Array:
    picture = np.dstack(3 * [image])
    picture[mask & truth, ::2] //= 2
    picture[mask ^ truth] = 0, 0, 255
    return picture


def _samples(work: Workspace) -> bytes:
    fold, lines = work.folds[0], []
    study = load_study_models(work.out / fold.name)
    for angle in (work.angles[0], 0, work.angles[-1]):
        image, truth = image_and_mask(next(row for row in fold.test if row.angle == angle))
        eyes = [segmented(image, study.networks[name].mask) for name in (refinenet_at(0), REFINENET, UNET)]
        frontal = [corrected(eyes[1], estimate_yaw(how, eyes[1], study.models)).image for how in CORRECTIONS]
        lines.append([*(_with_errors(image, eye.mask, truth) for eye in eyes), *frontal])
    return contact_sheet(lines)
