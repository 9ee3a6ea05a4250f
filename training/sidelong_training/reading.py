"""The pipeline that reads pictures to learn from."""

from pathlib import Path

from sidelong.baselines.ablations import AblatedPipeline
from sidelong.inference.bundle import load_bundle
from sidelong.recognition.pipeline import Pipeline


def training_pipeline(models: Path | None) -> Pipeline:
    """It runs no learnt encoder, and takes every picture for a live eye."""
    return AblatedPipeline(load_bundle(models), "gabor", liveness=False)
