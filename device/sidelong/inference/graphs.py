"""A bundle's files: `bundle.json`, and the ONNX graphs whose hashes it lists."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from sidelong.errors import InputError

FORMAT = 1
INDEX = "bundle.json"
NETWORKS = ("locator", "segmenter", "gaze", "encoder")
PRECISIONS = ("fp32", "fp16", "int8")


def file_name(network: str, precision: str = "fp32") -> str:
    return f"{network}.onnx" if precision == "fp32" else f"{network}.{precision}.onnx"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Index:
    folder: Path
    hashes: dict[str, dict[str, str]]  # by network, then by precision
    encoding: str
    chance: dict[str, tuple[float, float]]

    @property
    def precisions(self) -> list[str]:
        return [precision for precision in PRECISIONS if all(precision in held for held in self.hashes.values())]

    def graphs(self, precision: str) -> dict[str, bytes]:
        if precision not in self.precisions:
            raise InputError(f"{self.folder} has no {precision!r} graphs; choose from {', '.join(self.precisions)}")
        return {name: self._graph(name, precision) for name in NETWORKS}

    def _graph(self, network: str, precision: str) -> bytes:
        path = self.folder / file_name(network, precision)
        if digest(graph := _read(path)) != self.hashes[network][precision]:
            raise InputError(f"{path} does not match its hash in {INDEX}: copy the bundle again")
        return graph


def read_index(folder: Path) -> Index:
    content = _read(folder / INDEX)
    try:
        index = json.loads(content)
        if (version := index["format"]) == FORMAT:
            entries = {name: index["networks"][name] for name in NETWORKS}
            hashes = {name: {"fp32": entry["sha256"], **entry.get("variants", {})} for name, entry in entries.items()}
            return Index(folder, hashes, index["encoding"], {name: (a, b) for name, (a, b) in index["chance"].items()})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / INDEX} is damaged: {error!r}") from error
    raise InputError(f"{folder} is a bundle of format {version}; this Sidelong reads format {FORMAT}")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path.parent} is not a model bundle: {path}: {error.strerror}") from error
