"""A simulated person in front of simulated cameras, and the stage that swings one of them."""

import time
import zlib
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from sidelong.arrays import Array
from sidelong.rig.stage import Pose
from sidelong.simulator.render import render
from sidelong.simulator.scene import MAX_YAW_DEG, Eye, calm_scene
from sidelong.simulator.sensor import expose
from sidelong.simulator.tracing import View
from sidelong.validation import Angle, Strict

WIDTH, HEIGHT, PX_PER_MM = 480, 360, 17.0
MOST_SUBJECTS = 9999
NOMINAL_EXPOSURE_MS = 5.0
BLINK_EVERY = 47  # frames


class Sitting(Strict):
    subject: int = Field(1, ge=0, le=MOST_SUBJECTS, description="Who sits at the rig; 0 is nobody")
    angle_deg: Annotated[Angle, Field(ge=-MAX_YAW_DEG, le=MAX_YAW_DEG)] = 0.0


@dataclass
class Seat:
    """What the virtual cameras and stage of one rig share."""

    subject: int = 1
    angle_deg: float = 0.0
    blinks: bool = False  # as nobody can help doing through a whole session

    def offer_to(self, name: str, eye: str) -> None:
        """The same name and side always bring the same simulated eye."""
        self.subject = 1 + zlib.crc32(f"{eye}/{name}".encode()) % MOST_SUBJECTS
        self.blinks = True


@lru_cache(maxsize=8)
def _light(subject: int, angle_deg: float, shut: bool) -> Array:
    """Ray tracing is too slow for every frame. Each frame is this picture, moved a little, with its own noise."""
    if subject == 0:
        return np.full((HEIGHT, WIDTH), 0.12, np.float32)
    view = View(WIDTH, HEIGHT, WIDTH / 2, HEIGHT / 2, PX_PER_MM, angle_deg)
    scene = replace(calm_scene(np.random.default_rng(subject), view), exposure=0.55, noise=0.0)
    scene = replace(scene, upper_lid_mm=-scene.lower_lid_mm) if shut else scene
    return render(Eye.draw(subject), scene).image.astype(np.float32) / 255


class VirtualCamera:
    buffers = 0

    def __init__(self, seat: Seat, frontal: bool) -> None:
        self._seat, self._frontal = seat, frontal
        self._rng, self._count = np.random.default_rng(int(frontal)), 0
        self._exposure_ms = NOMINAL_EXPOSURE_MS

    def read(self) -> Array:
        self._count += 1
        angle_deg = 0.0 if self._frontal else self._seat.angle_deg
        light = _light(self._seat.subject, angle_deg, self._seat.blinks and self._count % BLINK_EVERY == 0)
        sway = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), self._rng.normal(0, 0.5), 1.0)
        sway[:, 2] += self._rng.normal(0, 1.5, 2)
        moved = cv2.warpAffine(light, sway, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        return expose(self._rng, moved * (self._exposure_ms / NOMINAL_EXPOSURE_MS), blur_px=0.0, noise=0.006)

    def expose(self, exposure_ms: float) -> float:
        self._exposure_ms = exposure_ms
        return exposure_ms

    def close(self) -> None:
        pass


class VirtualStage:
    def __init__(self, seat: Seat, speed_deg_s: float) -> None:
        self._seat, self._speed_deg_s = seat, speed_deg_s
        self._move: tuple[float, float] | None = None  # the target, and when it is reached

    def home(self) -> None:
        self.start(0.0)

    def start(self, angle_deg: float) -> None:
        self._move = angle_deg, time.monotonic() + abs(angle_deg - self._seat.angle_deg) / self._speed_deg_s

    def pose(self) -> Pose:
        if self._move and time.monotonic() >= self._move[1]:
            self._seat.angle_deg, self._move = self._move[0], None
        return Pose(self._seat.angle_deg, moving=self._move is not None, homed=True)

    def stop(self) -> None:
        self._move = None

    def close(self) -> None:
        pass
