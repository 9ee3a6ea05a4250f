"""A model bundle's networks, loaded into the best back end that runs here."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sidelong.errors import InputError
from sidelong.inference import onnx_runtime
from sidelong.inference.calibration import Calibration, Controls
from sidelong.inference.graphs import BundleIndex, EarlierEncoder, read_index
from sidelong.inference.liveness_limits import LivenessLimits
from sidelong.inference.network import BackendError, Network
from sidelong.inference.tensor_rt import open_gpu

SHIPPED = Path(__file__).parents[1] / "models"
BACKENDS = ("auto", "onnxruntime", "tensorrt")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Bundle:
    locator: Network
    segmenter: Network
    gaze: Network
    encoder: Network
    encoder_hash: str  # of its FP32 graph, in whichever precision it runs
    encoding: str  # the one used unless a pipeline names another
    calibration: dict[str, Calibration]  # by pipeline
    controls: Controls
    liveness: LivenessLimits
    earlier_encoders: tuple[tuple[EarlierEncoder, Network], ...]
    folder: Path
    backend: str  # for display: the back end, the device and the precision
    fallback: str | None  # why "auto" did not choose TensorRT


def load_bundle(folder: Path | None = None, backend: str = "auto", precision: str = "auto") -> Bundle:
    """Loads the bundle in `folder`, or the shipped one.

    SIDELONG_BACKEND and SIDELONG_PRECISION replace "auto", which lets worker processes inherit the choice.
    """
    backend, precision = _setting(backend, "SIDELONG_BACKEND"), _setting(precision, "SIDELONG_PRECISION")
    if backend not in BACKENDS:
        raise InputError(f"There is no back end {backend!r}; choose from {', '.join(BACKENDS)}")
    index, fallback = read_index(folder or SHIPPED), None
    if backend != "onnxruntime":
        try:
            return _on_gpu(index, precision)
        except BackendError as error:
            fallback = f"TensorRT cannot run: {error}"
            if backend == "tensorrt":
                raise InputError(fallback) from error
            not_installed = isinstance(error.__cause__, ModuleNotFoundError)
            log.log(logging.DEBUG if not_installed else logging.WARNING, "%s. Using the CPU.", fallback)
    precision = "fp32" if precision == "auto" else precision
    networks = {name: onnx_runtime.OnnxNetwork(graph) for name, graph in index.graphs(precision).items()}
    return _bundle(index, networks, f"{onnx_runtime.NAME}, CPU, {precision.upper()}", fallback)


def _setting(given: str, variable: str) -> str:
    return (os.environ.get(variable) or given).lower() if given == "auto" else given


def _on_gpu(index: BundleIndex, precision: str) -> Bundle:
    gpu = open_gpu()
    from sidelong.inference.tensor_rt import TensorRtNetwork

    if precision == "auto":
        precision = "fp16" if "fp16" in index.precisions else "fp32"
    networks = {name: TensorRtNetwork(gpu, name, graph) for name, graph in index.graphs(precision).items()}
    return _bundle(index, networks, f"TensorRT {gpu.trt.__version__}, {gpu.name}, {precision.upper()}", None)


def _bundle(index: BundleIndex, networks: Mapping[str, Network], backend: str, fallback: str | None) -> Bundle:
    def network_of(entry: EarlierEncoder) -> Network:
        if entry.sha256 == index.networks.encoder.sha256:  # only the encoding has changed
            return networks["encoder"]
        return onnx_runtime.OnnxNetwork(index.graph(entry.file_name, entry.sha256))

    liveness = index.liveness or read_index(SHIPPED).liveness
    assert liveness
    return Bundle(
        **networks,
        encoder_hash=index.hashes["encoder"]["fp32"],
        encoding=index.encoding,
        calibration=index.calibration,
        controls=index.controls,
        liveness=liveness,
        earlier_encoders=tuple((entry, network_of(entry)) for entry in index.earlier_encoders),
        folder=index.folder,
        backend=backend,
        fallback=fallback,
    )
