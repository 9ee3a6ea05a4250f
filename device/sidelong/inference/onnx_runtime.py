"""The ONNX Runtime back end."""

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong.inference.offline_cores import require_onnxruntime_to_load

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
