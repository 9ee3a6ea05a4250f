"""The state of the virtual rig: who or what is in front of the cameras, and the arm's angle."""

from __future__ import annotations

import time
import zlib
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from sidelong.simulator.animation import LightReflex
from sidelong.simulator.presentations import PRESENTATIONS, Presentation
from sidelong.simulator.scene import MAX_YAW_DEG
from sidelong.validation import Angle, Strict

__all__ = ["MAX_SUBJECTS", "PRESENTATIONS", "Seat", "Sitting"]

MAX_SUBJECTS = 9999
BLINK_REPEAT_S = 1.5  # the subject blinks again after this if the prompt is still shown


class Sitting(Strict):
    subject: int = Field(1, ge=0, le=MAX_SUBJECTS, description="Who sits at the rig; 0 is nobody")
    angle_deg: Annotated[Angle, Field(ge=-MAX_YAW_DEG, le=MAX_YAW_DEG)] = 0.0
    eye: Literal["left", "right"] = "left"
    presentation: Presentation = Field("live", description="That eye itself, or an attack with a likeness of it")
    sunlit: bool = Field(False, description="A window lights the face, and is mirrored in the cornea")


@dataclass
class Seat:
    """The state that the virtual cameras and stage of one rig share."""

    subject: int = 1
    angle_deg: float = 0.0
    eye: Literal["left", "right"] = "left"
    presentation: Presentation = "live"
    blinks: bool = False  # whether the subject also blinks spontaneously
    asked_s: float | None = None  # when a blink was requested, by time.monotonic()
    sunlit: bool = False
    switched_lamps: bool = False  # otherwise the rig's light is always on
    shining: frozenset[tuple[float, float]] = frozenset()  # the places of the lamps that are on
    reflex: LightReflex = field(default_factory=LightReflex)

    @classmethod
    def of(cls, sitting: Sitting) -> Seat:
        return cls(**{name: getattr(sitting, name) for name in Sitting.model_fields})

    @property
    def sitting(self) -> Sitting:
        """The current state. It is not validated, as a stage can go past the angles that a request may give."""
        return Sitting.model_construct(**{name: getattr(self, name) for name in Sitting.model_fields})

    def take(self, sitting: Sitting) -> None:
        newcomer = LightReflex(self.reflex.light, time.monotonic())
        vars(self).update(sitting.model_dump(include=set(Sitting.model_fields)), blinks=False, reflex=newcomer)

    def switch_lamp(self, place: tuple[float, float], on: bool) -> None:
        self.shining = self.shining | {place} if on else self.shining - {place}

    def switch_visible_light(self, on: bool) -> None:
        self.reflex = self.reflex.switched(on, time.monotonic())

    def ask_to_blink(self) -> None:
        now = time.monotonic()
        if self.asked_s is None or now - self.asked_s > BLINK_REPEAT_S:
            self.asked_s = now

    def seat_by_name(self, name: str, eye: str) -> None:
        """The same name and side always bring the same simulated eye."""
        self.subject = 1 + zlib.crc32(f"{eye}/{name}".encode()) % MAX_SUBJECTS
        self.eye, self.presentation, self.blinks = "left", "live", True
