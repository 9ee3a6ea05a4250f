"""Switches the lamps, on the camera's output lines or the board's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

from sidelong.errors import Unavailable
from sidelong.rig.cameras.camera import Camera
from sidelong.rig.gpio import GpioLine
from sidelong.rig.lamps.settings import LampsConfig

Switch = Callable[[bool], None]


class Switches:
    def __init__(self, infrared: Sequence[Switch], visible: Sequence[Switch], flashing: bool) -> None:
        """`flashing` says that a lamp shines only during an exposure."""
        self._switches, self._count, self.flashing = [*infrared, *visible], len(infrared), flashing
        self._states: list[bool | None] = [None] * len(self._switches)

    def set(self, lamp: int | None, visible: bool) -> None:
        wanted = [visible if index >= self._count else index == lamp for index in range(len(self._switches))]
        for index, on in sorted(enumerate(wanted), key=lambda each: each[1]):  # off first, so that two never shine
            if on != self._states[index]:
                self._switches[index](on)
                self._states[index] = on

    def close(self) -> None:
        for switch in self._switches:
            with suppress(Unavailable):  # a camera that is gone has no exposures to flash for
                switch(False)


@contextmanager
def opened_switches(
    config: LampsConfig, camera: Camera, infrared: Sequence[Switch] = (), visible: Sequence[Switch] = ()
) -> Iterator[Switches]:
    """Everything is off when the block ends, however it ends. The last two are a virtual rig's switches."""
    with ExitStack() as undo:

        def gpio(line: int | str) -> Switch:
            return undo.enter_context(closing(GpioLine(config.chip, line, config.active_low))).set

        if config.driver in ("camera", "gpio"):
            infrared = [gpio(line) if config.driver == "gpio" else partial(camera.flash, line) for line in config.lines]
        if config.visible_line is not None:
            visible = [*visible, gpio(config.visible_line)]
        yield undo.enter_context(closing(Switches(infrared, visible, flashing=config.driver != "gpio")))
