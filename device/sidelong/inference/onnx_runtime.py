"""The ONNX Runtime back end."""

import platform
import subprocess
import sys
from pathlib import Path

from sidelong.arrays import Array
from sidelong.errors import InputError, Unavailable

CPUS = Path("/sys/devices/system/cpu")
TRIAL = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1], providers=['CPUExecutionProvider'])"
MODEL = Path(__file__).parents[1] / "models/encoder.onnx"


def require_onnxruntime_to_load() -> None:
    """Where an abort is possible, tries ONNX Runtime in a child process first, as an abort cannot be caught.

    On ARM, releases from 1.21 size a table by the number of cores and index it by their Linux ids, so they may abort
    when a Jetson's power mode has taken cores offline.
    """
    online, present = CPUS / "online", CPUS / "present"
    if platform.machine() != "aarch64" or not online.exists() or online.read_text() == present.read_text():
        return
    if subprocess.run([sys.executable, "-c", TRIAL, MODEL], capture_output=True, check=False).returncode < 0:
        raise Unavailable(
            "This ONNX Runtime aborts while some cores are offline. Choose a power mode with every core "
            "(nvpmodel), or run: pip install 'onnxruntime<1.21'"
        )


require_onnxruntime_to_load()

import onnxruntime  # noqa: E402

NAME = f"ONNX Runtime {onnxruntime.__version__}"
onnxruntime.disable_telemetry_events()  # for a program that imported it before Sidelong


class OnnxNetwork:
    def __init__(self, model: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # The networks are too small to gain from threads, and one thread gives the same result on every run.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors share no base class
            raise InputError(f"ONNX Runtime cannot load one of the models: {' '.join(str(error).split())}") from error

    def __call__(self, image: Array) -> Array:
        try:
            return self._session.run(None, {"image": image[None]})[0][0]
        except Exception as error:
            raise InputError(f"ONNX Runtime cannot run one of the models: {' '.join(str(error).split())}") from error
