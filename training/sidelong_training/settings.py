"""A run's settings, as its TOML file or the command line gives them."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from sidelong.inference.graphs import NETWORKS
from sidelong.store.formats.toml import read_toml
from sidelong.validation import Place, Strict

RECIPES = Path(__file__).parent / "recipes"
# Gentler than learning from nothing, so that what the simulator taught survives a small set of captures.
FINE_TUNING: dict[str, dict[str, Any]] = {
    "segmenter": {"steps": 1000, "rate": 0.002},
    "gaze": {"steps": 1000, "rate": 0.002},
    "encoder": {"rate": 0.002},
}


class TrainingRecipe(Strict):
    network: Literal["locator", "segmenter", "gaze", "encoder"]
    pictures: int = Field(ge=8)
    steps: int = Field(ge=1)
    batch: int = Field(ge=2)  # of all processes together
    rate: float = Field(gt=0, le=1)
    seed: int = Field(ge=0, lt=2**32)


class Settings(TrainingRecipe):
    out: Place = Field(Path("runs"), validate_default=True)
    data: Place | None = None
    degraded: bool = False  # fine-tune on simulated pictures, made as hard as real ones
    held_out: float = Field(0.2, ge=0, lt=1)
    models: Place | None = None
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    save_every: int = Field(100, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _with_the_recipes_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        network = given.get("network")
        if network not in NETWORKS:
            return given
        defaults = read_toml(RECIPES / f"{network}.toml", TrainingRecipe).model_dump()
        if given.get("degraded") and (network != "segmenter" or "data" in given):
            raise ValueError("degraded: only the segmenter learns from degraded pictures, and only from simulated ones")
        if "data" not in given:
            return defaults | given
        if network not in FINE_TUNING:
            raise ValueError(f"data: a manifest cannot teach the {network}, only {', '.join(FINE_TUNING)}")
        return defaults | FINE_TUNING[network] | given
