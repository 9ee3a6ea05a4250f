"""Zaber stages, over the ASCII protocol. Positions are native microsteps: the library goes online to learn units."""

import re
from pathlib import Path
from typing import Any

from sidelong.errors import Unavailable
from sidelong.rig.extras import import_extra, unavailable_on
from sidelong.rig.stages.stage import Pose

SPEED_UNITS = 1.6384  # for each microstep a second
NO_WARNING, NO_REFERENCE = "--", {"WR", "WH"}


class ZaberStage:
    def __init__(
        self,
        port: Path,
        address: tuple[int, int],
        steps_per_deg: float,
        frontal: float,
        speed_deg_s: float,
        timeout_s: float,
    ) -> None:
        self._error = import_extra("zaber_motion", "zaber").MotionLibException
        self._port, self._address, self._timeout_ms = port, address, round(1000 * timeout_s)
        self._steps_per_deg, self._frontal = steps_per_deg, frontal
        self._speed = max(round(speed_deg_s * abs(steps_per_deg) * SPEED_UNITS), 1)
        with unavailable_on(self._error, f"Cannot open the Zaber stage on {port}"):
            self._line = import_extra("zaber_motion.ascii", "zaber").Connection.open_serial_port(str(port))

    def _send(self, command: str) -> Any:
        with unavailable_on(self._error, f"The Zaber stage on {self._port} failed at {command!r}"):
            return self._line.generic_command(command, *self._address, timeout=self._timeout_ms)

    def home(self) -> None:
        for command in ("warnings clear", f"set maxspeed {self._speed}", "home"):
            self._send(command)

    def start(self, angle_deg: float) -> None:
        self._send(f"set maxspeed {self._speed}")
        self._send(f"move abs {round(self._frontal + angle_deg * self._steps_per_deg)}")

    def pose(self) -> Pose:
        reply = self._send("get pos")
        if reply.warning_flag.startswith("F"):
            raise Unavailable(f"The Zaber stage reports fault {reply.warning_flag}. Clear its way, then home it")
        if not re.fullmatch(r"-?[0-9]{1,12}", reply.data):
            raise Unavailable(f"The Zaber stage gave its position as {reply.data!r}")
        angle_deg = (int(reply.data) - self._frontal) / self._steps_per_deg
        return Pose(angle_deg, moving=reply.status != "IDLE", homed=not NO_REFERENCE & self._warnings(reply))

    def _warnings(self, reply: Any) -> set[str]:
        """Returns all warning flags. A reply shows only the most urgent; `warnings` gives their count and then each."""
        if reply.warning_flag == NO_WARNING:
            return set()
        if not re.fullmatch(r"[0-9]{2}( [A-Z]{2})*", listed := self._send("warnings").data):
            raise Unavailable(f"The Zaber stage gave its warnings as {listed!r}")
        return {reply.warning_flag, *listed.split()[1:]}

    def stop(self) -> None:
        self._send("stop")

    def close(self) -> None:
        self._line.close()
