"""What the station needs of a stage. `arm.py` adds what keeps it safe."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Pose:
    angle_deg: float  # 0 is frontal; positive when the eye points to the picture's right
    moving: bool
    homed: bool


class Stage(Protocol):
    """Making one opens it, and moves nothing. No call waits for a move to end. A fault raises `Unavailable`."""

    def home(self) -> None: ...

    def start(self, angle_deg: float) -> None: ...

    def pose(self) -> Pose: ...

    def stop(self) -> None: ...

    def close(self) -> None: ...
