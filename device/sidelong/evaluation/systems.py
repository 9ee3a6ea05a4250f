"""What `evaluate` can measure: one of Sidelong's pipelines, or one of the papers'."""

from pathlib import Path

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.evaluation.masks import errors_against
from sidelong.evaluation.scoring import AnyMatcher, Outcome, read_row
from sidelong.evaluation.study_models import REFINENET, fold_folder, load_study_models, stand_ins
from sidelong.evaluation.workers import map_with
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.framing import cut, window
from sidelong.recognition.methods import METHODS
from sidelong.recognition.overlay import TINT, overlay
from sidelong.recognition.pipeline import Pipeline
from sidelong.recognition.published.features import EuclideanMatcher
from sidelong.recognition.published.iris_code import HammingMatcher
from sidelong.recognition.published.names import RECIPES, TRUE_ANGLE, WHOLE_EYE
from sidelong.recognition.published.pipelines import NO_RING, prepared, read
from sidelong.recognition.published.rubber_sheet import circles_of
from sidelong.store.images import read_image
from sidelong.store.manifest import Row

THUMBNAIL = 220


def _around(picture: Array, centre: Array, radius: float) -> Array:
    return cut(picture, window(centre, THUMBNAIL / (2.8 * radius), THUMBNAIL), THUMBNAIL)


class Own:
    calibrated = True

    def __init__(self, name: str, models: Path | None) -> None:
        self._pipeline = Pipeline(load_bundle(models), name)
        self.matcher: AnyMatcher = self._pipeline.matcher

    def notes(self, rows: list[Row]) -> list[str]:
        return []

    def read(self, row: Row) -> Outcome:
        return read_row(self._pipeline, row)

    def thumbnail(self, row: Row) -> Array:
        image = read_image(row.path)
        reading = self._pipeline.read(image)
        assert reading.geometry  # only an image with a distance is shown
        return _around(overlay(image, reading), reading.geometry.iris.centre, reading.geometry.iris.major)


class Published:
    calibrated = False

    def __init__(self, name: str, models: Path | None) -> None:
        self._name, self._recipe, self._folder = name, RECIPES[name], models
        self._study = load_study_models(fold) if (fold := fold_folder(models)) else None
        self._models = self._study.models if self._study else stand_ins(models)
        self.matcher: AnyMatcher = EuclideanMatcher() if self._recipe.part else HammingMatcher()
        if self._recipe.part and name not in self._models.embedders:
            raise InputError(f"{name} needs --models: the folder that `sidelong-train study triplet` wrote")

    def notes(self, rows: list[Row]) -> list[str]:
        """What a reader of the figures must know. Raises InputError if these rows cannot be read at all."""
        notes = ["This pipeline has no calibrated threshold. The one given is where this set's error rates are equal."]
        if self._study is None:
            whose = f"the segmenter of {self._folder}" if self._folder else "the shipped segmenter"
            notes.append(
                f"No study's models were given: {whose} stands in for each of the paper's, and its bundle's gaze "
                "estimate for the nearest neighbour."
            )
        else:
            shipped = "" if REFINENET in self._study.networks else ", with the shipped segmenter"
            notes.append(f"The models are those of {self._study.folder}{shipped}.")
            if seen := {row.subject for row in rows} & set(self._study.subjects):
                notes.append(f"{len(seen)} subjects here have the names of ones that those models learnt from.")
        if self._recipe.part in WHOLE_EYE:
            notes.append("This pipeline sees more than the iris.")
        if self._recipe.gaze == TRUE_ANGLE:
            if blank := next((row for row in rows if row.angle is None), None):
                raise InputError(f"{self._name} needs the true angle, and the manifest gives none for {blank.path}")
            notes.append("This pipeline is told each image's true angle.")
        return notes

    def _told(self, row: Row) -> float | None:
        return row.angle if self._recipe.gaze == TRUE_ANGLE else None

    def read(self, row: Row) -> Outcome:
        mask, features = read(self._name, self._models, read_image(row.path), self._told(row))
        return Outcome(features, None if features else NO_RING, errors_against(row.mask, mask) if row.mask else None)

    def thumbnail(self, row: Row) -> Array:
        """After any correction, with the mask tinted."""
        _, eye = prepared(self._recipe, self._models, read_image(row.path), self._told(row))
        picture = (eye.image[..., None] * np.where(eye.mask[..., None], TINT, 1)).astype(np.uint8)
        if eye.regions is None:
            return _around(picture, np.array(eye.image.shape[::-1]) / 2, max(eye.image.shape) / 2.8)
        for circle in circles_of(eye.regions) if self._recipe.part is None else ():
            cv2.polylines(picture, [np.rint(circle.points(96)).astype(np.int32)], True, (255, 255, 255))
        return _around(picture, eye.regions.iris.mean(0), np.ptp(eye.regions.iris, axis=0).max() / 2)


def open_system(name: str, models: Path | None) -> Own | Published:
    if name not in METHODS and name not in RECIPES:
        choices = ", ".join([*METHODS, *(known for known in RECIPES if ":" not in known)])
        raise InputError(f"There is no pipeline {name!r}; choose from {choices}")
    return (Published if name in RECIPES else Own)(name, models)


def _read(system: Own | Published, row: Row) -> Outcome:
    return system.read(row)


def read_rows(name: str, models: Path | None, rows: list[Row], jobs: int | None) -> list[Outcome]:
    return list(map_with(_read, rows, open_system, (name, models), jobs, "Reading"))
