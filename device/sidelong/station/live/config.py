"""The rig file's `attempt` table."""

from typing import Literal

from pydantic import Field

from sidelong.recognition.decision.attempt import DEFAULT_FRAMES
from sidelong.recognition.decision.threshold import DEFAULT_FMR, FMR_RANGE
from sidelong.store.datasets.session import CameraName
from sidelong.validation import Strict


class AttemptConfig(Strict):
    start: Literal["request", "presence"] = "request"
    fmr: float = Field(DEFAULT_FMR, ge=FMR_RANGE[0], le=FMR_RANGE[1])
    frames: int = Field(
        DEFAULT_FRAMES, ge=1, le=200, description="Usable frames to enrol from, or to try before rejecting"
    )
    seconds: float = Field(10, gt=0, le=300)
    camera: CameraName = "moving"
    cameras_apart_deg: float | None = Field(None, ge=0, le=90, description="Seen from the eye, if both are fixed")
    attended: bool = Field(False, description="Someone watches every attempt, so that a sign of life is enough")
    free_failures: int = Field(5, ge=1, description="Of one eye in a row, before its further tries must wait")
    failures_per_hour: int = Field(120, ge=1, description="Of all eyes, before the threshold tightens")
    gone_s: float = Field(2, ge=0.5, le=60, description="Without an eye in view, after which a visit is over")
