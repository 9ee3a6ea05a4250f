"""One GPIO output line, through gpiod 2."""

from contextlib import suppress
from pathlib import Path

from sidelong.errors import Unavailable
from sidelong.rig.extras import import_extra, unavailable_on

CONSUMER = "sidelong"
ERRORS = (OSError, ValueError)  # gpiod raises the second for a line that the chip does not have


def check_line(chip: Path, line: int | str) -> str:
    """Only asks about the line. Driving it, even to off, would open the door if `active_low` were wrong."""
    with unavailable_on(ERRORS, f"Line {line} of {chip}"), import_extra("gpiod", "relay").Chip(str(chip)) as opened:
        found = opened.get_line_info(line)
    if found.used and found.consumer != CONSUMER:
        raise Unavailable(f"Line {line} of {chip} is held by {found.consumer or 'the kernel'}")
    return f"line {line} of {chip} is {'held by a station' if found.used else 'free'}"


class GpioLine:
    """It is off when opened, and when closed."""

    def __init__(self, chip: Path, line: int | str, active_low: bool) -> None:
        gpiod = import_extra("gpiod", "relay")
        self._line, self._name = line, f"Line {line} of {chip}"
        self._values = off, _ = gpiod.line.Value.INACTIVE, gpiod.line.Value.ACTIVE
        settings = gpiod.LineSettings(direction=gpiod.line.Direction.OUTPUT, active_low=active_low, output_value=off)
        with unavailable_on(ERRORS, self._name):
            self._request = gpiod.request_lines(str(chip), {line: settings}, CONSUMER)

    def set(self, on: bool) -> None:
        with unavailable_on(ERRORS, self._name):
            self._request.set_value(self._line, self._values[on])

    def close(self) -> None:
        with suppress(Unavailable):  # a line that is only released may keep its level
            self.set(False)
        self._request.release()
