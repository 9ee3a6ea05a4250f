"""What the benchmarks share."""

import json
import os
from pathlib import Path

import numpy as np

from sidelong.evaluation.evaluate import evaluate
from sidelong.evaluation.pairs import Pairs
from sidelong.evaluation.rates import det_curve, equal_error_rate, fnmr_at
from sidelong.recognition.decision.threshold import threshold_for
from sidelong.store.datasets.manifest import read_manifest

SETTINGS = (1e-3, 1e-4, 1e-5)


def evaluated(data: Path, out: Path, pipeline: str = "default") -> tuple[dict, Pairs]:
    """Runs `evaluate`, unless `out` holds that run already. Use a new `out` after a change that moves distances."""
    folder = out / f"{data.name}-{pipeline}"
    if not (folder / "report.html").exists():
        evaluate(data, folder, pipeline, save_distances=True)
    pairs = Pairs.of(read_manifest(data), np.load(folder / "distances.npy"))
    return json.loads((folder / "report.json").read_text()), pairs


def eer(pairs: Pairs) -> str:
    return f"{100 * equal_error_rate(*det_curve(pairs)):.3f}%"


def matched_at_1e4(pairs: Pairs) -> str:
    return f"{100 * (1 - fnmr_at(*det_curve(pairs), 1e-4)):.2f}%"


def measured_fmrs(pairs: Pairs) -> list[str]:
    impostors = pairs.distance[pairs.impostor]
    return [f"{np.mean(impostors <= threshold_for(setting)):.1e}" for setting in SETTINGS]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def memory_mb(pid: int) -> float:
    try:
        children = [
            int(c) for task in Path(f"/proc/{pid}/task").iterdir() for c in (task / "children").read_text().split()
        ]
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    except OSError:  # it has just ended
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6 + sum(map(memory_mb, children))
