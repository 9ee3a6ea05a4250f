"""The TensorRT back end."""

import logging
import math
import weakref
from functools import cached_property

import numpy as np

from sidelong.arrays import Array
from sidelong.inference.engines import SIDES, EngineFile, build_plan
from sidelong.inference.gpu import Gpu
from sidelong.inference.network import BackendError, relative_miss
from sidelong.inference.onnx_runtime import OnnxNetwork

MAX_MISS = 0.1  # against ONNX Runtime: far above any precision's rounding, and far below a wrong engine's miss
log = logging.getLogger(__name__)


class _Engine:
    """An engine with buffers for its largest input. Make, run and close it only while the GPU's context is current."""

    def __init__(self, gpu: Gpu, plan: bytes) -> None:
        self._gpu = gpu
        self._engine = gpu.runtime.deserialize_cuda_engine(plan)
        self._require(self._engine is not None, "load")
        self._context = self._engine.create_execution_context()
        self._require(self._context is not None, "start")
        names = [self._engine.get_tensor_name(i) for i in range(self._engine.num_io_tensors)]
        names.sort(key=lambda name: self._engine.get_tensor_mode(name) != gpu.trt.TensorIOMode.INPUT)
        self._input, self._output = names
        declared = tuple(self._engine.get_tensor_shape(self._input))
        self.least, self.usual, self.most = (tuple(side if n == -1 else n for n in declared) for side in SIDES)
        self._resize(self.most)
        self._host = [gpu.cuda.pagelocked_empty(math.prod(shape), np.float32) for shape in self._shapes]
        self._device = [gpu.cuda.mem_alloc(buffer.nbytes) for buffer in self._host]
        for name, memory in zip(names, self._device, strict=True):
            self._require(self._context.set_tensor_address(name, int(memory)), "take its buffers")

    def _require(self, done: bool, action: str) -> None:
        if not done:
            raise BackendError(f"the engine does not {action}: {self._gpu.logger.last_error}")

    def _resize(self, shape: tuple[int, ...]) -> None:
        self._require(self._context.set_input_shape(self._input, shape), f"take the shape {shape}")
        self._shapes = shape, tuple(self._context.get_tensor_shape(self._output))

    def takes(self, shape: tuple[int, ...]) -> bool:
        return all(least <= n <= most for least, n, most in zip(self.least, shape, self.most, strict=True))

    def run(self, batch: Array) -> Array:
        if batch.shape != self._shapes[0]:
            self._resize(batch.shape)
        cuda, stream = self._gpu.cuda, self._gpu.stream
        given, result = (self._host[i][: math.prod(shape)].reshape(shape) for i, shape in enumerate(self._shapes))
        given[...] = batch
        try:
            cuda.memcpy_htod_async(self._device[0], given, stream)
            self._require(self._context.execute_async_v3(stream.handle), "run")
            cuda.memcpy_dtoh_async(result, self._device[1], stream)
        finally:
            stream.synchronize()
        return result.copy()  # the next call overwrites the pinned buffer

    def close(self) -> None:
        """In this order: an execution context must go before its engine."""
        self._context = None
        self._engine = None
        self._host, self._device = [], []


def _release(gpu: Gpu, engine: _Engine) -> None:
    # The collector may call this in any thread, where pycuda frees nothing unless the context is current.
    with gpu.current():
        engine.close()


class TensorRtNetwork:
    def __init__(self, gpu: Gpu, name: str, graph: bytes) -> None:
        self._gpu, self._graph = gpu, graph
        file = EngineFile(gpu, graph)
        with file.held(), gpu.lock, gpu.current():
            self._engine = self._stored(file) or self._built(name, file)
        weakref.finalize(self, _release, gpu, self._engine)

    def _stored(self, file: EngineFile) -> _Engine | None:
        try:
            return _Engine(self._gpu, plan) if (plan := file.read()) else None
        except BackendError as error:
            log.info("%s is of no use here: %s", file.path, error)
            return None

    def _built(self, name: str, file: EngineFile) -> _Engine:
        """An engine is kept only once it has given the answer that the CPU gives."""
        log.warning("Building the %s's TensorRT engine for %s. This can take minutes, once.", name, self._gpu.name)
        plan = build_plan(self._gpu.trt, self._gpu.logger, self._graph)
        engine = _Engine(self._gpu, plan)
        probe = np.random.default_rng(0).standard_normal(engine.usual, dtype=np.float32)
        if (miss := relative_miss(engine.run(probe)[0], OnnxNetwork(self._graph)(probe[0]))) > MAX_MISS:
            engine.close()
            raise BackendError(f"the {name}'s engine differs from ONNX Runtime by {miss:.0%}")
        file.write(plan)
        return engine

    @cached_property
    def _on_cpu(self) -> OnnxNetwork:
        return OnnxNetwork(self._graph)

    def __call__(self, image: Array) -> Array:
        if not self._engine.takes((1, *image.shape)):  # a close look at a photograph of many megapixels
            return self._on_cpu(image)
        with self._gpu.lock, self._gpu.current():
            return self._engine.run(image[None])[0]
