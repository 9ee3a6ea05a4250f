"""A simulated person in front of a simulated camera."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from pydantic import Field

from sidelong.arrays import Array
from sidelong.simulator.render import render
from sidelong.simulator.scene import MAX_YAW_DEG, Eye, calm_scene
from sidelong.simulator.tracing import View
from sidelong.validation import Strict

WIDTH, HEIGHT, PX_PER_MM = 480, 360, 17.0


class Sitting(Strict):
    subject: int = Field(1, ge=0, le=9999, description="Who sits at the rig; 0 is nobody")
    angle_deg: float = Field(0.0, ge=-MAX_YAW_DEG, le=MAX_YAW_DEG)


@lru_cache(maxsize=8)
def _eye(subject: int) -> Eye:
    return Eye.draw(subject)


class VirtualCamera:
    def __init__(self, sitting: Sitting) -> None:
        self.sitting = sitting
        self._rng = np.random.default_rng(0)

    def read(self) -> Array:
        sitting, rng = self.sitting, self._rng
        if sitting.subject == 0:
            return rng.normal(30, 2, (HEIGHT, WIDTH)).astype(np.uint8)
        x, y = rng.normal([WIDTH / 2, HEIGHT / 2], 1.5)
        yaw, pitch, roll = rng.normal([sitting.angle_deg, 0, 0], 0.5)
        # The lamps and lids are the subject's own and stay put; only small movements differ from frame to frame.
        still = calm_scene(
            np.random.default_rng(sitting.subject), View(WIDTH, HEIGHT, x, y, PX_PER_MM, yaw, pitch, roll)
        )
        return render(
            _eye(sitting.subject),
            replace(still, exposure=0.55, pupil_radius_mm=still.pupil_radius_mm + rng.normal(0, 0.03)),
        ).image
