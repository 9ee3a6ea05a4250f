"""Moves a stage beside a face: within limits, one move at a time, and stopped on any fault."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sidelong.errors import InputError, Unavailable
from sidelong.rig.stages.manual import ManualStage
from sidelong.rig.stages.stage import Pose, Stage, StageSettings

POLL_S = 0.1  # GRBL asks for no more than ten reports a second
ARRIVAL_DEG = 0.5


class Halted(Unavailable):
    """The move was stopped on purpose."""


@dataclass(frozen=True)
class ArmState:
    driver: str
    angle_deg: float | None  # None until the stage is homed
    moving: bool
    homed: bool
    wanted_deg: float | None  # where the operator is asked to put a manual stage
    fault: str | None


class Arm:
    def __init__(self, config: StageSettings, opener: Callable[[], Stage]) -> None:
        self._config, self._opener = config, opener
        self._stage: Stage | None = None
        self._pose: Pose | None = None
        self._fault: str | None = None
        self._using = threading.Lock()
        self._shut_down = False

    def latch(self) -> None:
        """Stops any move and refuses all later ones. Safe in a signal handler."""
        self._shut_down = True

    def check(self, angle_deg: float) -> None:
        low, high = self._config.limits_deg
        if not low <= angle_deg <= high:
            raise InputError(f"{angle_deg:g} degrees is past the stage's limits, {low:g} to {high:g}")

    @contextmanager
    def _opened(self) -> Iterator[Stage]:
        with self._using:
            if self._shut_down:
                raise Halted("The station is shutting down")
            try:
                self._stage = self._stage or self._opener()
                yield self._stage
                self._fault = None
            except BaseException as error:
                self._stop_after(error)
                raise

    def _stop_after(self, error: BaseException) -> None:
        stage, on_purpose = self._stage, isinstance(error, Halted)
        try:
            if stage:
                stage.stop()
                self._pose = self._pose and Pose(self._pose.angle_deg, False, self._pose.homed)
        except Unavailable as failure:
            on_purpose, error = False, failure if on_purpose else error
        if not on_purpose:  # reopened next time, as it may have been unplugged
            self._pose, self._fault = None, str(error)
            self._release()

    def _release(self) -> None:
        if self._stage:
            with suppress(Exception):
                self._stage.close()
        self._stage = None

    def close(self) -> None:
        self.latch()
        with self._using:
            self._release()

    def look(self) -> Pose:
        """Reads the stage's position without moving it."""
        with self._opened() as stage:
            self._pose = stage.pose()
            return self._pose

    def require_homed(self) -> Pose:
        if not (pose := self.look()).homed:
            raise Unavailable("The stage must be homed first, with nobody seated")
        return pose

    def home(self, halt: threading.Event) -> None:
        """Homes the stage. This may travel past the limits, so it is only done on request."""
        with self._opened() as stage:
            self._raise_if_halted(halt)
            stage.home()
            if not self._wait(stage, halt, lambda _: True).homed:
                raise Unavailable("The stage did not find its home")

    def move_to(self, angle_deg: float, halt: threading.Event) -> float:
        """Returns the angle reached, once the arm has settled. Setting `halt` stops it."""
        self.check(angle_deg)
        start = self.require_homed()
        low, high = self._config.limits_deg
        low, high = min(low, start.angle_deg) - ARRIVAL_DEG, max(high, start.angle_deg) + ARRIVAL_DEG
        with self._opened() as stage:
            self._raise_if_halted(halt)
            stage.start(angle_deg)
            reached = self._wait(stage, halt, lambda pose: low <= pose.angle_deg <= high).angle_deg
            if abs(reached - angle_deg) > ARRIVAL_DEG:
                raise Unavailable(f"The stage stopped at {reached:.1f} degrees, short of {angle_deg:g}")
        self._raise_if_halted(halt, self._config.settle_s)
        return reached

    def _raise_if_halted(self, halt: threading.Event, within_s: float = 0) -> None:
        if halt.wait(within_s) or self._shut_down:
            raise Halted("The stage was stopped")

    def _wait(self, stage: Stage, halt: threading.Event, allowed: Callable[[Pose], bool]) -> Pose:
        deadline = time.monotonic() + (math.inf if isinstance(stage, ManualStage) else self._config.move_s)
        while True:
            self._pose = pose = stage.pose()
            if not allowed(pose):
                raise Unavailable(f"The stage ran past its limits, to {pose.angle_deg:.1f} degrees")
            if not pose.moving:
                return pose
            self._raise_if_halted(halt, POLL_S)
            if time.monotonic() > deadline:
                raise Unavailable(f"The stage was still moving after {self._config.move_s:g} s")

    def confirm(self, angle_deg: float) -> None:
        """Records that the operator has moved a manual stage to the requested angle."""
        if not (isinstance(stage := self._stage, ManualStage) and stage.confirm(angle_deg)):
            raise InputError(f"The stage is not waiting to be put at {angle_deg:g} degrees")

    def state(self) -> ArmState:
        pose, stage = self._pose or Pose(0.0, False, False), self._stage
        wanted = stage.wanted_deg if isinstance(stage, ManualStage) else None
        angle_deg = pose.angle_deg if pose.homed else None
        return ArmState(self._config.driver, angle_deg, pose.moving, pose.homed, wanted, self._fault)
