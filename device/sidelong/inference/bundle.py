"""Model bundles: a folder of ONNX files, `bundle.json` with their hashes, and a model card."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from sidelong.errors import InputError
from sidelong.inference.network import Network
from sidelong.inference.onnx_runtime import OnnxNetwork

FORMAT = 1
INDEX = "bundle.json"
SHIPPED = Path(__file__).parents[1] / "models"
NETWORKS = ("locator", "segmenter", "gaze", "encoder")


@dataclass(frozen=True)
class Bundle:
    locator: Network
    segmenter: Network
    gaze: Network
    encoder: Network
    encoder_hash: str
    encoding: str  # the one used unless a pipeline names another: "gabor", "learnt" or "fused"
    chance: dict[str, tuple[float, float]]  # mean and spread of strangers' scores under "learnt" and "fused"


def load_bundle(folder: Path | None = None) -> Bundle:
    """The bundle in `folder`, or the shipped one."""
    folder = folder or SHIPPED
    try:
        index = json.loads((folder / INDEX).read_bytes())
        if (version := index["format"]) == FORMAT:
            hashes = {name: index["networks"][name]["sha256"] for name in NETWORKS}
            models = {name: (folder / f"{name}.onnx").read_bytes() for name in NETWORKS}
            encoding, chance = index["encoding"], {name: (a, b) for name, (a, b) in index["chance"].items()}
    except OSError as error:
        raise InputError(f"{folder} is not a model bundle: {error.filename}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / INDEX} is damaged: {error!r}") from error
    if version != FORMAT:
        raise InputError(f"{folder} is a bundle of format {version}; this Sidelong reads format {FORMAT}")
    for name, model in models.items():
        if hashlib.sha256(model).hexdigest() != hashes[name]:
            raise InputError(f"{folder / name}.onnx does not match its hash in {INDEX}: copy the bundle again")
    networks = {name: OnnxNetwork(model) for name, model in models.items()}
    return Bundle(**networks, encoder_hash=hashes["encoder"], encoding=encoding, chance=chance)
