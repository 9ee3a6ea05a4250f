"""GenICam cameras, through harvesters and the vendor's GenTL producer."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.arrays import Array
from sidelong.errors import InputError, Unavailable
from sidelong.rig.cameras.camera import BadFrame, frame_timeout_s
from sidelong.rig.extras import import_extra, unavailable_on

USBFS_MEMORY = Path("/sys/module/usbcore/parameters/usbfs_memory_mb")
MIN_USBFS_MB = 100  # the kernel gives 16, and IDS asks for 1000
IDS_PEAK = ("usr/lib/*/ids-peak/cti", "usr/lib/ids/cti", "opt/ids-peak*/lib/*/ids-peak/cti")
# Set explicitly, as a camera keeps the values that another program or its start-up set left.
FREE_RUNNING = {
    "AcquisitionMode": "Continuous",
    "TriggerMode": "Off",
    "ExposureMode": "Timed",
    "ExposureAuto": "Off",
    "GainAuto": "Off",
    "AcquisitionFrameRateEnable": True,
}
_opening = threading.Lock()


def check_usbfs_memory() -> str:
    """USB3 Vision producers stream through the kernel's usbfs, and lose frames when its memory runs out."""
    if not USBFS_MEMORY.exists():
        return "this machine has no usbfs"
    if 0 < (megabytes := int(USBFS_MEMORY.read_text())) < MIN_USBFS_MB:
        raise Unavailable(f"usbfs may use only {megabytes} MB, too little for a USB3 Vision camera")
    return f"{megabytes} MB" if megabytes else "no limit"


def _installed_producers() -> list[Path]:
    named = [Path(folder) for folder in os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep) if folder]
    usual = [folder for pattern in IDS_PEAK for folder in Path("/").glob(pattern)]
    return sorted({file for folder in named + usual for file in folder.glob("*.cti")})


@cache
def _harvester(producer: Path) -> Any:
    """A process can load a producer only once, so its cameras share it."""
    harvester = import_extra("harvesters.core", "genicam").Harvester()
    try:
        harvester.add_file(str(producer), check_existence=True, check_validity=True)
    except OSError as error:
        installed = ", ".join(map(str, _installed_producers())) or "none was found"
        raise InputError(
            f"Cannot load the GenTL producer {producer}: give the vendor's .cti file. Installed: {installed}"
        ) from error
    return harvester


def _rescan(harvester: Any) -> None:
    # Harvester.update() closes every open camera. While one is open, only the device lists are read again.
    # It has no public way to its interfaces, nor to drop a lost camera: hence the upper bound on its version.
    harvester.image_acquirers[:] = [acquirer for acquirer in harvester.image_acquirers if acquirer.is_valid()]
    if not harvester.image_acquirers:
        harvester.update()
        return
    describe = import_extra("harvesters.core", "genicam").DeviceInfo
    harvester.device_info_list.clear()
    for interface in harvester._ifaces:
        interface.module.update_device_info_list(harvester.timeout_for_update)
        harvester.device_info_list.extend(describe(module=d, parent=interface) for d in interface.device_info_list)


class GenicamCamera:
    def __init__(self, serial: str, producer: Path, fps: float) -> None:
        self._serial = serial
        self._errors = tuple(
            import_extra(f"genicam.{part}", "genicam").GenericException for part in ("gentl", "genapi")
        )
        self._translated = partial(unavailable_on, self._errors, f"GenICam camera {serial}")
        with _opening, self._translated():
            harvester = _harvester(producer.resolve())
            _rescan(harvester)
            found = {device.serial_number: device for device in harvester.device_info_list}
            if serial not in found:
                raise Unavailable(f"No GenICam camera has serial {serial}. Connected: {', '.join(found) or 'none'}")
            # On the main thread harvesters would take SIGINT for itself, and Ctrl+C would not stop the arm.
            with ThreadPoolExecutor(1) as other_thread:
                self._acquirer = other_thread.submit(harvester.create, found[serial]).result()
        try:
            with self._translated():
                self._start(fps)
        except Unavailable:
            self.close()
            raise

    def _start(self, fps: float) -> None:
        self._features = self._acquirer.remote_device.node_map
        self._features.PixelFormat.value = "Mono8"
        for name, value in FREE_RUNNING.items():
            if feature := self._writable(name):
                feature.value = value
        self.fps = self._set_number("AcquisitionFrameRate", fps)
        self._timeout_s = frame_timeout_s(self.fps or fps)
        self.buffers: int = self._acquirer.num_buffers
        self._acquirer.timeout_period_on_update_event_data_call = 50  # ms; the default of 1 spins
        self._acquirer.start()

    def _writable(self, name: str) -> Any:
        """Returns the feature if the camera has it and it can be set. The standard leaves most features optional."""
        feature = getattr(self._features, name, None)
        return feature if feature and import_extra("genicam.genapi", "genicam").is_writable(feature) else None

    def _set_number(self, name: str, value: float) -> float | None:
        if not (feature := self._writable(name)):
            return None
        feature.value = min(max(value, feature.min), feature.max)
        return float(feature.value)

    def read(self) -> Array:
        asked = time.monotonic()
        with self._translated():
            buffer = self._acquirer.try_fetch(timeout=self._timeout_s)
            if buffer is None and time.monotonic() - asked < self._timeout_s:
                raise BadFrame(f"GenICam camera {self._serial} sent an incomplete frame")
            if buffer is None:
                raise Unavailable(f"GenICam camera {self._serial} sent no frame in {self._timeout_s:g} s")
            with buffer:
                part = buffer.payload.components[0]
                return np.array(part.data.reshape(part.height, -1)[:, : part.width])

    def expose(self, exposure_ms: float) -> float | None:
        with self._translated():
            exposure_us = self._set_number("ExposureTime", 1000 * exposure_ms)
        return None if exposure_us is None else exposure_us / 1000

    def flash(self, line: int | str, on: bool) -> None:
        name = line if isinstance(line, str) else f"Line{line}"
        with self._translated():
            lines = selector.symbolics if (selector := self._writable("LineSelector")) else ()
            if name not in lines:
                raise InputError(
                    f"GenICam camera {self._serial} has no {name}. Its lines: {', '.join(lines) or 'none'}"
                )
            selector.value = name
            for feature, value in (("LineMode", "Output"), ("LineInverter", False)):
                if node := self._writable(feature):
                    node.value = value
            source = self._features.LineSource
            # Not every camera has the standard's Off. A user output is low unless a program has set it.
            off = next((each for each in source.symbolics if each.startswith(("Off", "UserOutput"))), "Off")
            source.value = "ExposureActive" if on else off

    def close(self) -> None:
        with _opening:
            device = self._acquirer.device
            try:
                self._acquirer.destroy()
            except self._errors:  # it was unplugged; its handle must still be closed before it can be reopened
                self._acquirer._is_valid = False
                with suppress(*self._errors):
                    device.module.close()
