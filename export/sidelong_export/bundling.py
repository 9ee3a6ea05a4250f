"""Puts a bundle together from new checkpoints and an earlier bundle."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sidelong.errors import InputError
from sidelong.inference.bundle import load_bundle
from sidelong.inference.graphs import INDEX, NETWORKS
from sidelong.recognition.pipeline import Pipeline
from sidelong_export.calibration import chance
from sidelong_export.card import model_card
from sidelong_export.graphs import export_graph


def export_bundle(
    runs: Path, out: Path, base: Path, encoding: str | None, strangers: Sequence[Path], jobs: int | None
) -> None:
    """`out` appears whole or not at all. A network with no checkpoint in `runs` is taken from `base`."""
    trained = [name for name in NETWORKS if (runs / f"{name}.pt").exists()]
    if not trained:
        raise InputError(f"{runs} holds no checkpoint; sidelong-train writes them")
    if "encoder" in trained and not strangers:
        raise InputError("A new encoder needs --strangers MANIFEST, of people it did not learn from, to set thresholds")
    if out.exists():
        raise InputError(f"{out} already exists; choose a new folder")
    load_bundle(base)
    index = json.loads((base / INDEX).read_bytes())
    index["encoding"] = encoding or index["encoding"]

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        draft = Path(scratch) / "bundle"
        draft.mkdir()
        for name in NETWORKS:
            if name in trained:
                graph, run = export_graph(name, runs / f"{name}.pt")
                (draft / f"{name}.onnx").write_bytes(graph)
                index["networks"][name] = {"sha256": hashlib.sha256(graph).hexdigest(), "run": run}
            else:
                shutil.copyfile(base / f"{name}.onnx", draft / f"{name}.onnx")
        (draft / INDEX).write_text(json.dumps(index))
        Pipeline(load_bundle(draft))
        if strangers:
            index["chance"] = {name: chance(draft, name, strangers, jobs) for name in ("learnt", "fused")}
        (draft / INDEX).write_text(json.dumps(index, indent=2) + "\n")
        (draft / "MODEL_CARD.md").write_text(model_card(index))
        draft.rename(out)
