"""On ARM, ONNX Runtime from 1.21 may abort the whole process when a Jetson's power mode has taken cores offline.

It sizes a table by the number of cores, and indexes it by their Linux ids.
"""

import platform
import subprocess
import sys
from pathlib import Path

from sidelong.errors import Unavailable

CPUS = Path("/sys/devices/system/cpu")
TRIAL = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1], providers=['CPUExecutionProvider'])"
MODEL = Path(__file__).parents[1] / "models/encoder.onnx"


def _cores_are_offline() -> bool:
    return (CPUS / "online").exists() and (CPUS / "online").read_text() != (CPUS / "present").read_text()


def require_onnxruntime_to_load() -> None:
    """Where an abort is possible, tries ONNX Runtime in a child process first, as an abort cannot be caught."""
    if platform.machine() != "aarch64" or not _cores_are_offline():
        return
    if subprocess.run([sys.executable, "-c", TRIAL, MODEL], capture_output=True, check=False).returncode < 0:
        raise Unavailable(
            "This ONNX Runtime aborts while some cores are offline. Choose a power mode with every core "
            "(nvpmodel), or run: pip install 'onnxruntime<1.21'"
        )
