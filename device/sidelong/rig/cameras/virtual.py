"""A simulated camera that films a simulated person or an attack."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from sidelong.arrays import Array
from sidelong.rig.cameras.camera import NOMINAL_EXPOSURE_MS, Camera
from sidelong.rig.seat import Seat
from sidelong.simulator.animation import Behaviour
from sidelong.simulator.lighting import Lamp
from sidelong.simulator.presentations import Light, Presentation, behaviour_of, present
from sidelong.simulator.scene import Eye, calm_scene
from sidelong.simulator.sensor import expose, jitter
from sidelong.simulator.tracing import Viewpoint

WIDTH, HEIGHT, PX_PER_MM = 480, 360, 17.0
WINDOW, SUNLIGHT = Lamp(-8.0, 30.0, width_deg=24.0, glint=0.8), 0.6  # the second as a share of a lamp's light


@lru_cache(maxsize=8)
def _light(subject: int, eye: str, presentation: Presentation, angle_deg: float, switched_lamps: bool) -> Light:
    if subject == 0:
        return lambda _: np.full((HEIGHT, WIDTH), 0.12, np.float32)
    view = Viewpoint(WIDTH, HEIGHT, WIDTH / 2, HEIGHT / 2, PX_PER_MM, angle_deg)
    scene = replace(calm_scene(np.random.default_rng(subject), view), exposure=0.55, switched_lamps=switched_lamps)
    return present(presentation, Eye.draw(subject) if eye == "left" else Eye.draw(subject, 1), scene)


@lru_cache(maxsize=8)
def _behaviour(subject: int, presentation: Presentation, blinks: bool) -> Behaviour:
    behaviour = behaviour_of(presentation, np.random.default_rng(subject))
    return behaviour if blinks else replace(behaviour, blinks_s=np.empty(0))


class VirtualCamera(Camera):
    buffers = 0
    fps = None

    def __init__(self, seat: Seat, frontal: bool, clock: Callable[[], float] | None = None) -> None:
        self._seat, self._frontal, self._clock = seat, frontal, clock or time.monotonic
        self._rng = np.random.default_rng(int(frontal))
        self._exposure_ms = NOMINAL_EXPOSURE_MS

    def read(self) -> Array:
        seat, now = replace(self._seat), self._clock()  # another thread may seat someone else meanwhile
        angle_deg = 0.0 if self._frontal else seat.angle_deg
        light = _light(seat.subject, seat.eye, seat.presentation, angle_deg, seat.switched_lamps)
        reflex = seat.reflex.at(now) * (0.5 if seat.sunlit else 1)  # a pupil in a bright room has less left to give
        moment = _behaviour(seat.subject, seat.presentation, seat.blinks).at(now, seat.asked_s, reflex)

        def lit_by(lamp: Lamp) -> Array:
            """The lamps stand before the face, and the arm swings past them."""
            return light(replace(moment, lamp=lamp._replace(yaw_deg=lamp.yaw_deg + angle_deg)))

        lit = np.zeros((HEIGHT, WIDTH), np.float32) if seat.switched_lamps else light(moment)
        lit = lit + sum(lit_by(Lamp(*place)) for place in seat.shining) + (seat.sunlit and SUNLIGHT * lit_by(WINDOW))
        gain = self._exposure_ms / NOMINAL_EXPOSURE_MS
        return expose(self._rng, jitter(self._rng, lit) * gain, blur_px=0.0, noise=0.006)

    def expose(self, exposure_ms: float) -> float:
        self._exposure_ms = exposure_ms
        return exposure_ms

    def close(self) -> None:
        pass
