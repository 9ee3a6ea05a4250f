"""The interface of stage drivers, and their common settings. `arm.py` adds the safety checks."""

from dataclasses import dataclass
from typing import Protocol

from pydantic import Field, model_validator

from sidelong.validation import Angle, Strict


class StageSettings(Strict):
    driver: str
    limits_deg: tuple[Angle, Angle] = (-55, 55)
    speed_deg_s: float = Field(15, gt=0, le=60)
    settle_s: float = Field(0.5, ge=0, le=60)
    move_s: float = Field(60, gt=0, le=600, description="The longest that a move or homing may take")
    reply_s: float = Field(1, gt=0, le=10)

    @model_validator(mode="after")
    def _limits_in_order(self) -> "StageSettings":
        if self.limits_deg[0] >= self.limits_deg[1]:
            raise ValueError("limits_deg must give the lower limit first")
        return self


@dataclass(frozen=True)
class Pose:
    angle_deg: float  # 0 is frontal; positive when the eye points to the picture's right
    moving: bool
    homed: bool


class Stage(Protocol):
    """The constructor connects without moving. No call waits for a move to end. A fault raises `Unavailable`."""

    def home(self) -> None: ...

    def start(self, angle_deg: float) -> None: ...

    def pose(self) -> Pose: ...

    def stop(self) -> None: ...

    def close(self) -> None: ...
