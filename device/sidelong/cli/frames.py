"""Reads images, videos and folders as the frames of one attempt."""

from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from sidelong.cli.common import warn

if TYPE_CHECKING:
    from sidelong.recognition.pipeline import Pipeline
    from sidelong.recognition.sample import Sample

UNCHECKED = "Liveness checks were off: a print, a false eye or a patterned lens would not have been refused."


def read_reporting(pipeline: "Pipeline", paths: list[Path]) -> list["Sample"]:
    """Reads every file and prints the refusals, so that a broken file shows before anything is decided or stored."""
    from sidelong.store.samples import read_samples

    samples = read_samples(pipeline, *paths)
    for _, of_file in groupby(samples, key=lambda sample: sample.source):
        _report_refusals(list(of_file))
    return samples


def _report_refusals(samples: list["Sample"]) -> None:
    """One line for each reason, however many of a file's frames share it."""
    refused = [(sample.name, sample.reading.refusal) for sample in samples if sample.reading.refusal]
    for reason, times in Counter(refusal.reason for _, refusal in refused).most_common():
        name, refusal = next((name, refusal) for name, refusal in refused if refusal.reason == reason)
        warn(f"{name}{' and others' if times > 1 else ''}: {refusal}")
