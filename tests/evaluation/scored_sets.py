"""Data sets that are only labels and distances, for tests that need no images."""

from pathlib import Path

import numpy as np

from sidelong.evaluation.pairs import Pairs
from sidelong.evaluation.scoring import ImageResult, SystemResults
from sidelong.recognition.quality.gates import NO_EYE
from sidelong.store.datasets.manifest import Row


def rows_of(subjects, **columns):
    """Each column is a sequence with a value for each row."""
    cells = [{name: str(values[k]) for name, values in columns.items()} for k in range(len(subjects))]
    known = [{key: its[key] for key in ("eye", "visit", "presentation") if key in its} for its in cells]
    return [Row(Path(f"{k}.png"), str(s), **known[k], columns=cells[k]) for k, s in enumerate(subjects)]


def distances_of(irises, refused=(), seed=0, genuine=0.1, spread=0.01):
    """`irises` says which images truly show one eye."""
    irises = np.array(list(irises))
    noise = np.triu(np.random.default_rng(seed).normal(0, spread, (len(irises),) * 2), 1)
    distances = (np.where(irises[:, None] == irises, genuine, 0.5) + noise + noise.T).astype(np.float32)
    distances[list(refused)] = distances[:, list(refused)] = np.nan
    return distances


def run_of(rows, distances, digests=None, refusals=None):
    def outcome(k):
        refusal = (refusals or {}).get(k, NO_EYE.refuse(0)) if np.isnan(distances[k, k]) else None
        return ImageResult(None if refusal else object(), refusal, None, str(digests[k] if digests else k))

    return SystemResults(rows, [outcome(k) for k in range(len(rows))], None, True, 1, distances)


def pairs_of(subjects, distances):
    return Pairs.of(rows_of(subjects), np.array(distances, np.float32))
