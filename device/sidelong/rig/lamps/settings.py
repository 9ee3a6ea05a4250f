"""The rig file's `lamps` table."""

from itertools import combinations
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from sidelong.recognition.geometry.direction import angle_between_deg, direction
from sidelong.validation import Place, Strict

Degrees = Annotated[float, Field(ge=-60, le=60)]
TWO_PLACES, VIRTUAL_PLACES = ((-15.0, 0.0), (15.0, 0.0)), ((-18.0, 0.0), (18.0, 0.0), (0.0, -18.0))
MIN_APART_DEG = 15.0  # their glints are then a millimetre apart


class LampsConfig(Strict):
    driver: Literal["camera", "gpio", "virtual", "none"]
    lines: tuple[int | str, ...] = Field((), max_length=8, description="One for each infrared lamp")
    places_deg: tuple[tuple[Degrees, Degrees], ...] = Field((), max_length=8, description="Right and up, of each")
    max_duty: float = Field(0.5, gt=0, le=1, description="The share of the time for which a lamp may shine")
    visible: int | str = Field("screen", description="'screen', 'none', or the GPIO line of a white lamp")
    chip: Place = Path("/dev/gpiochip0")
    active_low: bool = Field(False, description="Of the GPIO lines")

    @property
    def places(self) -> tuple[tuple[float, float], ...]:
        usual = VIRTUAL_PLACES if self.driver == "virtual" else TWO_PLACES
        return () if self.driver == "none" else self.places_deg or usual

    @property
    def visible_line(self) -> int | str | None:
        return None if self.visible in ("screen", "none") else self.visible

    @property
    def gpio_lines(self) -> list[int | str]:
        infrared = self.lines if self.driver == "gpio" else ()
        return [*infrared, *([] if self.visible_line is None else [self.visible_line])]

    @model_validator(mode="after")
    def _lamps_can_be_told_apart(self) -> "LampsConfig":
        wired = self.driver in ("camera", "gpio")
        if (self.lines and not wired) or (self.places_deg and self.driver == "none"):
            raise ValueError(f"the driver {self.driver!r} has no use for {'lines' if self.lines else 'places_deg'}")
        if self.driver != "none" and len(self.lines if wired else self.places) < 2:
            raise ValueError("it takes two lamps or more, each on its own line, for glints to follow them")
        if wired and len(self.lines) != len(self.places):
            raise ValueError(f"places_deg must give one place for each of the {len(self.lines)} lines")
        if len(set(self.lines)) < len(self.lines) or len(set(self.gpio_lines)) < len(self.gpio_lines):
            raise ValueError("two lamps are on one line")
        if any(
            angle_between_deg(direction(*a), direction(*b)) < MIN_APART_DEG for a, b in combinations(self.places, 2)
        ):
            raise ValueError(
                f"places_deg: the lamps must be {MIN_APART_DEG:g} degrees apart or more, seen from the eye"
            )
        return self
