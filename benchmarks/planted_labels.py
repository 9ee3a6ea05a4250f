"""Plants 20 label faults in a real set, many times over, and counts those that `evaluate` names.

python benchmarks/planted_labels.py OUT SET...
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from measures import evaluated, row

from sidelong.evaluation.pairs import Pairs
from sidelong.evaluation.scoring import ImageResult, SystemResults
from sidelong.evaluation.suspects import suspect_labels, suspects_of
from sidelong.store.datasets.manifest import Row, read_manifest

FAULTS, TRIALS = 20, 10
OTHER_SIDE = {"left": "right", "right": "left"}


def planted(clean: list[Row], rng: np.random.Generator) -> tuple[list[Row], list[int], list[set[str]]]:
    """The rows, the clean row whose image each shows, and each fault's subjects. No subject has two faults."""
    rows, images, faults = list(clean), list(range(len(clean))), []
    unused = rng.permutation(sorted({entry.subject for entry in clean})).tolist()
    for number in range(FAULTS):
        subject = unused.pop()
        theirs = [k for k, entry in enumerate(clean) if entry.subject == subject]
        one, kind = rng.choice(theirs), number % 4
        if kind == 0:
            other = f"{subject} again"
            for k in theirs[1::2]:
                rows[k] = replace(rows[k], subject=other)
        elif kind == 1 and rows[one].eye:
            other, rows[one] = subject, replace(rows[one], eye=OTHER_SIDE[rows[one].eye])
        elif kind < 3:
            rows[one] = replace(rows[one], subject=(other := unused.pop()))
        else:
            rows.append(replace(rows[one], subject=(other := unused.pop() if number % 8 == 3 else subject)))
            images.append(one)
        faults.append({subject, other})
    return rows, images, faults


def named(rows: list[Row], images: list[int], distances: np.ndarray) -> list[set[str]]:
    """A label changes no distance, so the images are read only once."""
    matrix = distances[np.ix_(images, images)]
    outcomes = [ImageResult(None if np.isnan(distances[k, k]) else k, None, None, str(k)) for k in images]
    run = SystemResults(rows, outcomes, None, True, 1, matrix)
    suspects = suspects_of(run, Pairs.of(rows, matrix), np.arange(len(rows)))
    return [set(entry["subjects"]) for entry in suspect_labels(run, suspects)]


def main(out: Path, *sets: Path) -> None:
    row("set", "alarms with none planted", "named", "fewest named in a trial", "most false alarms in a trial")
    for data in sets:
        report, _ = evaluated(data, out)
        clean, distances = read_manifest(data), np.load(out / f"{data.name}-default/distances.npy")
        hits, alarms = [], []
        for seed in range(TRIALS):
            rows, images, faults = planted(clean, np.random.default_rng(seed))
            entries = named(rows, images, distances)
            hits.append(sum(any(fault <= entry for entry in entries) for fault in faults))
            alarms.append(sum(not any(entry <= fault for fault in faults) for entry in entries))
        row(data.name, len(report["suspect_labels"]), f"{sum(hits)} of {FAULTS * TRIALS}", min(hits), max(alarms))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
