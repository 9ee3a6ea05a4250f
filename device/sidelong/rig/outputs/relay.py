"""A relay on a GPIO line, through gpiod 2."""

import time
from contextlib import suppress
from pathlib import Path

from sidelong.errors import Unavailable
from sidelong.rig.extras import import_extra, unavailable_on
from sidelong.rig.outputs.output import Grant

CONSUMER = "sidelong"
ERRORS = (OSError, ValueError)  # gpiod raises the second for a line that the chip does not have


def check_line(chip: Path, line: int | str) -> str:
    """Checks the line without driving it: even driving it off would open the door if `active_low` were wrong."""
    with unavailable_on(ERRORS, f"Line {line} of {chip}"), import_extra("gpiod", "relay").Chip(str(chip)) as opened:
        found = opened.get_line_info(line)
    if found.used and found.consumer != CONSUMER:
        raise Unavailable(f"Line {line} of {chip} is held by {found.consumer or 'the kernel'}")
    return f"line {line} of {chip} is {'held by a station' if found.used else 'free'}"


class Relay:
    def __init__(self, chip: Path, line: int | str, active_low: bool, pulse_s: float) -> None:
        gpiod = import_extra("gpiod", "relay")
        self._line, self._pulse_s, self._name = line, pulse_s, f"Line {line} of {chip}"
        self._on, self._off = gpiod.line.Value.ACTIVE, gpiod.line.Value.INACTIVE
        self._off_at: float | None = None
        off = gpiod.LineSettings(direction=gpiod.line.Direction.OUTPUT, active_low=active_low, output_value=self._off)
        with unavailable_on(ERRORS, self._name):
            self._request = gpiod.request_lines(str(chip), {line: off}, CONSUMER)

    def _set(self, value: object) -> None:
        with unavailable_on(ERRORS, self._name):
            self._request.set_value(self._line, value)

    def send(self, grant: Grant) -> None:
        self._off_at = time.monotonic() + self._pulse_s
        self._set(self._on)

    def poll(self, station_ok: bool) -> None:
        if self._off_at is not None and (time.monotonic() >= self._off_at or not station_ok):
            self._set(self._off)
            self._off_at = None

    def close(self) -> None:
        with suppress(Unavailable):  # a line that is only released may keep its level
            self._set(self._off)
        self._request.release()
