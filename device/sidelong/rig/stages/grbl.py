"""A stepper under GRBL 1.1. Moves are jogs, the only kind that can be cancelled without losing the position."""

import re
import time
from functools import partial
from pathlib import Path

from sidelong.errors import Unavailable
from sidelong.rig.extras import import_extra, unavailable_on
from sidelong.rig.stages.stage import Pose

BAUD, MAX_LINE_BYTES = 115_200, 256
BOOT_S = 3.0  # opening the port resets an Arduino
REPORT, CANCEL_JOG, RESET = b"?", b"\x85", b"\x18"
NUMBER = r"-?[0-9]{1,9}\.[0-9]{1,9}"
STATUS = re.compile(rf"<(?P<state>[A-Za-z]+)(?::[0-9])?\|(?P<frame>[MW])Pos:(?P<at>{NUMBER}(?:,{NUMBER})*)(?:\|.*)?>")
SETTING = re.compile(r"\$([0-9]{1,3})=([0-9]{1,9})\b.*")
REQUIRED_SETTINGS = {  # by number: the accepted values, the usual one first, and the reason
    1: ((255,), "or the motor lets go at each stop"),
    10: ((1, 3), "for machine positions"),
    13: ((0,), "for millimetres, not inches"),
    22: ((1,), "to switch homing on"),
}
SINGLE_AXIS_HOMING = re.compile(r"\[OPT:[^,]*H")
SWITCH_NOT_FOUND = "ALARM:9"


def check_settings(lines: list[str]) -> None:
    """Raises unless GRBL's answer to `$$` has the required settings."""
    found = {int(setting[1]): int(setting[2]) for line in lines if (setting := SETTING.fullmatch(line))}
    wrong = [
        f"${number} is {found.get(number, 'missing')}: send it ${number}={values[0]}, {why}"
        for number, (values, why) in REQUIRED_SETTINGS.items()
        if found.get(number) not in values
    ]
    if wrong:
        raise Unavailable(f"GRBL's setting {'; '.join(wrong)}")


def parse_status(line: str, axis: int) -> tuple[str, float]:
    """The machine's state, and one axis's machine position."""
    status = STATUS.fullmatch(line)
    if not status or axis >= len(position := status["at"].split(",")):
        raise Unavailable(f"GRBL sent a status that cannot be read: {line!r}")
    if status["frame"] != "M":
        raise Unavailable("GRBL reports work positions. Send it $10=1, for machine positions")
    return status["state"], float(position[axis])


class GrblStage:
    def __init__(
        self, port: Path, axis: str, mm_per_deg: float, frontal: float, speed_deg_s: float, timeout_s: float
    ) -> None:
        self._port, self._axis, self._timeout_s = port, axis, timeout_s
        self._mm_per_deg, self._frontal, self._feed = mm_per_deg, frontal, 60 * speed_deg_s * abs(mm_per_deg)
        # With homing switched off, GRBL starts idle and calls wherever it stands zero. So only our own homing counts.
        self._homed = self._homing = False
        self._unread = b""
        self._translated = partial(unavailable_on, OSError, f"Cannot reach GRBL on {port}")  # pyserial's are OSErrors
        with self._translated():
            self._line = import_extra("serial", "grbl").Serial(
                str(port), BAUD, timeout=0.02, write_timeout=timeout_s, exclusive=True
            )
        try:
            self._write(RESET)
            self._expect("Grbl ", BOOT_S + timeout_s, booting=True)
            check_settings(self._ask("$$"))
            # `$H` runs the cycle that was compiled in, which cannot be read. A stock build starts with Z.
            self._home_command = f"$H{axis}" if any(map(SINGLE_AXIS_HOMING.match, self._ask("$I"))) else "$H"
        except Unavailable:
            self.close()
            raise

    def _write(self, command: bytes) -> None:
        with self._translated():
            self._line.write(command)

    def _next_line(self) -> str:
        """Returns the next line, or an empty string if no complete line has arrived."""
        with self._translated():
            self._unread += self._line.read_until(b"\n", MAX_LINE_BYTES)
        if not self._unread.endswith(b"\n") and len(self._unread) < MAX_LINE_BYTES:
            return ""
        line, self._unread = self._unread.decode("ascii", "replace").strip(), b""
        return line

    def _checked(self, line: str) -> str:
        if line.startswith(("error:", "ALARM:", "Grbl ")):  # the greeting means that it has restarted
            self._homed = False
            raise Unavailable(f"GRBL on {self._port} answered {line!r}{self._advice(line)}")
        return line

    def _advice(self, line: str) -> str:
        if not (self._homing and line == SWITCH_NOT_FOUND and self._home_command == "$H"):
            return ""
        return (
            ": it found no limit switch. A stock build homes Z first, then X and Y. For one axis, build GRBL with "
            f"HOMING_CYCLE_0 (1<<{self._axis}_AXIS) and no HOMING_CYCLE_1, or with HOMING_SINGLE_AXIS_COMMANDS"
        )

    def _ask(self, command: str) -> list[str]:
        """Sends a command, and returns the lines of the answer before its `ok`."""
        self._write(f"{command}\n".encode())
        lines, deadline = [], time.monotonic() + self._timeout_s
        while (line := self._checked(self._next_line())) != "ok":
            lines.append(line)
            if time.monotonic() > deadline:
                raise Unavailable(f"GRBL on {self._port} did not answer {command} in {self._timeout_s:g} s")
        return lines

    def _expect(self, start: str, timeout_s: float, booting: bool = False) -> str:
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            line = self._next_line()
            if (line if booting else self._checked(line)).startswith(start):
                return line
        raise Unavailable(f"GRBL on {self._port} did not answer in {timeout_s:g} s")

    def home(self) -> None:
        self._homed, self._homing = False, True
        self._write(f"{self._home_command}\n".encode())

    def start(self, angle_deg: float) -> None:
        target = self._frontal + angle_deg * self._mm_per_deg
        self._ask(f"$J=G21G90G53{self._axis}{target:.3f}F{self._feed:.1f}")

    def pose(self) -> Pose:
        if self._homing:  # GRBL gives no status until it has finished
            if self._checked(self._next_line()) != "ok":
                return Pose(0.0, moving=True, homed=False)
            self._homed, self._homing = True, False
        self._write(REPORT)
        state, position = parse_status(self._expect("<", self._timeout_s), "XYZ".index(self._axis))
        if self._homed and state not in ("Idle", "Jog"):
            raise Unavailable(f"GRBL is in state {state}")
        return Pose((position - self._frontal) / self._mm_per_deg, moving=state == "Jog", homed=self._homed)

    def stop(self) -> None:
        self._write(RESET if self._homing else CANCEL_JOG)  # only a reset interrupts homing
        if self._homing:
            self._homing = False
            self._expect("Grbl ", self._timeout_s, booting=True)

    def close(self) -> None:
        self._line.close()
