"""A study's models on disk: for each fold, a folder of ONNX files and `models.json`."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from sidelong.arrays import Array
from sidelong.baselines.ablations import AblatedPipeline
from sidelong.baselines.correction import NearestGaze
from sidelong.baselines.models import Models, StandIn, StudyNetwork
from sidelong.baselines.pipelines import TRIPLETS
from sidelong.errors import InputError
from sidelong.evaluation.report.provenance import sha256_of
from sidelong.inference.bundle import load_bundle
from sidelong.inference.graphs import digest
from sidelong.inference.onnx_runtime import OnnxNetwork
from sidelong.store.files import write_private
from sidelong.validation import read_json

INDEX = "models.json"
FOLDS = ("fold-1", "fold-2")
REFINENET, UNET = "refinenet", "unet"  # learnt from every angle; `refinenet_at` names the others


def refinenet_at(angle: float) -> str:
    return f"{REFINENET}@{angle:g}"


class _NetworkFile(BaseModel):
    shape: tuple[int, ...]
    sha256: str


class _FoldIndex(BaseModel):
    format: Literal[1]
    subjects: list[str]
    networks: dict[str, _NetworkFile]
    measures: list[list[float]]
    angles: list[float]


@dataclass(frozen=True)
class StudyModels:
    folder: Path
    subjects: list[str]  # whom they were trained on
    networks: dict[str, StudyNetwork]
    models: Models


class _LazyNetwork:
    """Loads on first use. At the paper's size a fold's networks take gigabytes, and most pipelines need one."""

    def __init__(self, path: Path, sha256: str) -> None:
        self._path, self._sha256 = path, sha256

    @cached_property
    def _network(self) -> OnnxNetwork:
        if digest(model := self._path.read_bytes()) != self._sha256:
            raise InputError(f"{self._path} does not match its hash in {INDEX}: copy the study's models again")
        return OnnxNetwork(model)

    def __call__(self, image: Array) -> Array:
        return self._network(image)


def write_index(
    folder: Path, subjects: list[str], shapes: dict[str, tuple[int, ...]], measures: list, angles: list[float]
) -> None:
    """Writes `models.json`. `shapes` are the input shapes; `measures` and `angles` train the gaze classifier."""
    networks = {name: {"shape": shape, "sha256": sha256_of(folder / f"{name}.onnx")} for name, shape in shapes.items()}
    index = {"format": 1, "subjects": subjects, "networks": networks, "measures": measures, "angles": angles}
    write_private(folder / INDEX, json.dumps(index).encode())


def fold_folder(folder: Path | None) -> Path | None:
    """The folder itself if it is a fold's, the first fold's if it is a study's, and otherwise None."""
    places = (folder, folder / FOLDS[0]) if folder else ()
    return next((place for place in places if (place / INDEX).is_file()), None)


def stand_ins(bundle: Path | None = None) -> Models:
    stand_in = StandIn(AblatedPipeline(load_bundle(bundle), "circles"))  # the quickest, with the same masks and gaze
    return Models(stand_in.mask, stand_in.gaze)


def load_study_models(folder: Path) -> StudyModels:
    """Loads a fold's models. The shipped segmenter stands in if the study trained none."""
    index = read_json(folder / INDEX, _FoldIndex)
    networks = {
        name: StudyNetwork(_LazyNetwork(folder / f"{name}.onnx", entry.sha256), entry.shape)
        for name, entry in index.networks.items()
    }
    by_angle = {float(name.split("@")[1]): net.mask for name, net in networks.items() if "@" in name}
    gaze = NearestGaze(np.array(index.measures), np.array(index.angles))
    segmenter = networks[REFINENET].mask if REFINENET in networks else stand_ins().segmenter
    embedders = {name: network.embedding for name, network in networks.items() if name in TRIPLETS}
    unet = networks[UNET].mask if UNET in networks else None
    return StudyModels(folder, index.subjects, networks, Models(segmenter, gaze, by_angle, embedders, unet))
