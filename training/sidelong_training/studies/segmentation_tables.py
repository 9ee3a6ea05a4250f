"""The segmentation paper's tables and figures, from a study's results."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, cross_val_predict

from sidelong.baselines.correction import PRIMARY, nearest_neighbour
from sidelong.baselines.pipelines import CORRECTIONS, TRUE_ANGLE
from sidelong.evaluation.breakdowns import Curve
from sidelong.evaluation.study_models import REFINENET, UNET, refinenet_at
from sidelong_training.studies.baselines import DEFAULT, Curves, mean
from sidelong_training.studies.report import ONLY_DRAWN, StudyTable
from sidelong_training.studies.segmentation_trials import CHOSEN, FRONTAL, RAW, REFERENCE

GAZE_FOLDS = 20
MASK_MEASURES = {"nice1": "nice1", "nice2": "nice2", "f1": "F-measure"}
NOT_GIVEN = "The paper gives no such table."


@dataclass(frozen=True)
class Results:
    figures: dict[str, dict[str, dict[str, float | None]]]  # by test angle, system and measure
    images: list[dict[str, Any]]  # each one's angle, estimates of it, and mask measures
    classifier: Curve
    beside: dict[str, Curves]

    def curve(self, system: str, measure: str = "eer") -> Curve:
        return {angle: systems[system][measure] for angle, systems in self.figures.items()}

    def square(self, suffix: str, measure: str) -> dict[str, Curve]:
        """By training angle, then test angle."""
        return {angle: self.curve(refinenet_at(float(angle)) + suffix, measure) for angle in self.figures}

    def diagonal(self, suffix: str, measure: str) -> Curve:
        return {angle: curve[angle] for angle, curve in self.square(suffix, measure).items()}

    def gaze_hits(self, how: str) -> list[bool]:
        """An image with no ring in its mask has no estimate, and is a miss."""
        return [bool(image["measures"]) and image[how] == image["angle"] for image in self.images]

    def gaze_hits_by_image(self, measures: int | None = None) -> list[bool]:
        """The paper's own test of the neighbours: 20 folds of images, which leaves a burst on both sides."""
        known = [number for number, image in enumerate(self.images) if image["measures"]]
        hits = np.zeros(len(self.images), bool)
        if len(known) > 1:
            values = np.array([self.images[number]["measures"][:measures] for number in known])
            classes = np.unique([self.images[number]["angle"] for number in known], return_inverse=True)[1]
            folds = KFold(min(GAZE_FOLDS, len(known)), shuffle=True, random_state=0)
            hits[known] = cross_val_predict(nearest_neighbour(), values, classes, cv=folds) == classes
        return hits.tolist()

    def share_by_angle(self, flags: list[bool]) -> Curve:
        def share(angle: str) -> float | None:
            return mean(flag for flag, image in zip(flags, self.images, strict=True) if f"{image['angle']:g}" == angle)

        return {angle: share(angle) for angle in self.figures}


def _gaze_tables(results: Results) -> list[StudyTable]:
    def confusion(how: str, figure: int) -> StudyTable:
        estimates = [f"{image[how]:g}" if image["measures"] else None for image in results.images]
        rows = {angle: results.share_by_angle([e == angle for e in estimates]) for angle in results.figures}
        title = f"Figure {figure}: gaze confusion, {how}"
        return StudyTable(f"gaze-{how}", title, "Share of images", "True angle", rows, down="Estimated angle")

    hits = {
        "nearest neighbour, other subjects": results.gaze_hits("knn"),
        "nearest neighbour, 20 folds of images": results.gaze_hits_by_image(),
        "the same, 10 measures": results.gaze_hits_by_image(PRIMARY),
        "integro-differential search": results.gaze_hits("integrodifferential"),
    }
    rows = {label: results.share_by_angle(flags) for label, flags in hits.items()}
    published = "about 97% with 21 measures and about 80% with 10, over 20 folds. None is stated for the search."
    accuracy = StudyTable("gaze-accuracy", "Section 4: gaze", "Accuracy", "True angle", rows, published)
    return [accuracy, confusion("knn", 4), confusion("integrodifferential", 5)]


def _mask_tables(results: Results, measure: str, label: str) -> list[StudyTable]:
    default = {DEFAULT: results.beside[DEFAULT][measure]}
    rows = {
        f"{title}, {state}": results.curve(name + suffix, measure)
        for title, name in (("RefineNet", REFINENET), ("U-Net", UNET))
        for state, suffix in (("raw", f":{RAW}"), ("improved", ""))
    }
    by_all, by_one = (
        f"RefineNet's mean is {before}% before improvement and {after}% after." if measure == "nice1" else NOT_GIVEN
        for before, after in ((2.3, 0.8), (3.0, 1.3))
    )
    square, title = results.square("", measure), f"Figure 12: improved-homogeneous, {label}"
    return [
        StudyTable(f"{measure}-homogeneous", title, label, "Test angle", square, by_one, "Training angle", default),
        StudyTable(
            f"{measure}-heterogeneous", f"Figure 14: heterogeneous, {label}", label, "Angle", rows | default, by_all
        ),
    ]


def _eer_tables(results: Results) -> list[StudyTable]:
    others = {name: curves["same_angle"] for name, curves in results.beside.items()}
    default, selected = {DEFAULT: others[DEFAULT]}, {"improved-heterogeneous": results.curve(REFINENET)}

    def square(name: str, figure: int, suffix: str, published: str = ONLY_DRAWN) -> StudyTable:
        beside = {"chosen by estimated gaze": results.curve(CHOSEN + suffix)} | default
        title, rows = f"Figure {figure}: {name}{suffix}", results.square(suffix, "eer")
        return StudyTable(
            f"eer-{name}{suffix.replace(':', '-')}",
            title,
            "EER",
            "Test angle",
            rows,
            published,
            "Training angle",
            beside,
        )

    def corrections(name: str, figure: int, system: str, more: dict[str, Curve]) -> StudyTable:
        rows = {f"{name}:{how}": results.curve(f"{system}:{how}") for how in (*CORRECTIONS, TRUE_ANGLE)}
        return StudyTable(f"eer-{name}", f"Figure {figure}: {name}", "EER", "Angle", rows | selected | more | default)

    networks = {"RefineNet": REFINENET, "U-Net": UNET, "reference masks": REFERENCE}
    by_network = {label: results.curve(name) for label, name in networks.items()} | default
    frontal = {
        "frontal network, uncorrected": results.curve(refinenet_at(0)),
        "frontal network, corrected after": results.curve(f"{refinenet_at(0)}:knn"),
        "each angle's own network": results.diagonal("", "eer"),
    }
    systems = selected | {"AlexNet, closed set": results.classifier} | others
    return [
        square("improved-homogeneous", 13, "", "the mean of the diagonal is about 1.87%."),
        StudyTable(
            "eer-improved-heterogeneous",
            "Figure 16: improved-heterogeneous",
            "EER",
            "Angle",
            by_network,
            "RefineNet's mean is about 1.85%.",
        ),
        *(square("corrected-homogeneous", n, f":{how}") for n, how in zip((18, 19, 21), CORRECTIONS, strict=True)),
        corrections("corrected-heterogeneous", 23, REFINENET, {}),
        corrections("corrected-frontal", 25, FRONTAL, frontal),
        StudyTable("eer-systems", "Figure 26: beside other systems", "EER", "Angle", systems),
    ]


def tables(results: Results) -> list[StudyTable]:
    masks = [table for measure, label in MASK_MEASURES.items() for table in _mask_tables(results, measure, label)]
    return [*_gaze_tables(results), *masks, *_eer_tables(results)]
