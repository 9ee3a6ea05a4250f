"""A simulated camera that films a simulated person or an attack."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from sidelong.arrays import Array
from sidelong.rig.cameras.camera import NOMINAL_EXPOSURE_MS
from sidelong.rig.seat import Seat
from sidelong.simulator.animation import Behaviour
from sidelong.simulator.presentations import Light, Presentation, present
from sidelong.simulator.scene import Eye, calm_scene
from sidelong.simulator.sensor import expose, jitter
from sidelong.simulator.tracing import Viewpoint

WIDTH, HEIGHT, PX_PER_MM = 480, 360, 17.0
# Amplitude, Hz and phase of a real pupil under changing light, so that the demo's liveness check is quick.
PUPIL_UNREST = np.array([[0.08, 0.7, 0.0]])


@lru_cache(maxsize=8)
def _light(subject: int, eye: str, presentation: Presentation, angle_deg: float) -> Light:
    if subject == 0:
        return lambda _: np.full((HEIGHT, WIDTH), 0.12, np.float32)
    view = Viewpoint(WIDTH, HEIGHT, WIDTH / 2, HEIGHT / 2, PX_PER_MM, angle_deg)
    scene = replace(calm_scene(np.random.default_rng(subject), view), exposure=0.55)
    return present(presentation, Eye.draw(subject) if eye == "left" else Eye.draw(subject, 1), scene)


class VirtualCamera:
    buffers = 0
    fps = None

    def __init__(self, seat: Seat, frontal: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._seat, self._frontal, self._clock = seat, frontal, clock
        self._rng = np.random.default_rng(int(frontal))
        self._blinking = replace(Behaviour.draw(np.random.default_rng(0)), unrest=PUPIL_UNREST)
        self._staring = replace(self._blinking, blinks_s=np.empty(0))
        self._exposure_ms = NOMINAL_EXPOSURE_MS

    def read(self) -> Array:
        seat = replace(self._seat)  # another thread may seat someone else meanwhile
        light = _light(seat.subject, seat.eye, seat.presentation, 0.0 if self._frontal else seat.angle_deg)
        moment = (self._blinking if seat.blinks else self._staring).at(self._clock(), seat.asked_s)
        gain = self._exposure_ms / NOMINAL_EXPOSURE_MS
        return expose(self._rng, jitter(self._rng, light(moment)) * gain, blur_px=0.0, noise=0.006)

    def expose(self, exposure_ms: float) -> float:
        self._exposure_ms = exposure_ms
        return exposure_ms

    def close(self) -> None:
        pass
