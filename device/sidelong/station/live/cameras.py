"""The cameras as an attempt sees them: one decides, and the other, if there is one, shows depth."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

from sidelong.recognition.sample import Sample
from sidelong.rig.seat import Seat
from sidelong.rig.stages.arm import Arm
from sidelong.station.live.frame_loop import FrameLoop, Observation


def _sample(observation: Observation) -> Sample:
    frame = observation.frame
    return Sample(observation.reading, frame_number=frame.number, time_s=frame.arrived, image=frame.image)


@dataclass(frozen=True)
class AttemptCameras:
    deciding: FrameLoop
    other: FrameLoop | None
    arm: Arm
    fixed_apart_deg: float | None
    seat: Seat | None  # of a virtual rig

    def samples(self, timeout_s: float, halt: threading.Event) -> Iterator[tuple[Sample, Sample | None]]:
        for observation in self.deciding.observations(timeout_s, halt):
            other = self.other.observation if self.other else None
            yield _sample(observation), _sample(other) if other else None

    def apart_deg(self) -> float | None:
        """None with one camera, and 0 if the angle is not known."""
        if not self.other:
            return None
        if self.fixed_apart_deg is not None:
            return self.fixed_apart_deg
        return abs(self.seat.angle_deg if self.seat else self.arm.state().angle_deg or 0.0)

    def prompt(self, prompt: str | None) -> None:
        """A simulated person cannot read the screen."""
        if prompt and self.seat:
            self.seat.ask_to_blink()
