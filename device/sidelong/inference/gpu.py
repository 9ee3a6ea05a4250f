"""This process's hold on the GPU: one context, one stream and one TensorRT runtime, shared by every network."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from sidelong.inference.network import BackendError

MIN_VERSION = 10
log = logging.getLogger(__name__)


def logger_for(trt: Any) -> Any:
    """A TensorRT logger that keeps the last error, because a failed call returns None and says no more."""

    class Logger(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.last_error = "TensorRT gave no reason"

        def log(self, severity: Any, message: str) -> None:
            log.debug("TensorRT: %s", message)
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.last_error = " ".join(message.split())

    return Logger()


class Gpu:
    def __init__(self, trt: Any, cuda: Any) -> None:
        self.trt, self.cuda = trt, cuda
        # CUDA comes first: without a driver, TensorRT's runtime crashes the process instead of raising.
        cuda.init()
        if not cuda.Device.count():
            raise BackendError("CUDA finds no GPU")
        device = cuda.Device(0)
        self.name: str = device.name()
        self.capability = "{}.{}".format(*device.compute_capability())
        # TensorRT works in the primary context. `pycuda.autoinit` would make another, tied to one thread.
        self._context = device.retain_primary_context()
        self.lock = threading.Lock()  # for the stream, and the buffers and engines that it works on
        self.logger = logger_for(trt)
        with self.current():
            self.stream = cuda.Stream()
            self.runtime = trt.Runtime(self.logger)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Makes the context current in this thread. pycuda aborts the process if a thread ends with one left so."""
        try:
            self._context.push()
            try:
                yield
            finally:
                self.cuda.Context.pop()
        except self.cuda.Error as error:
            raise BackendError(f"CUDA failed: {error}") from error


@cache
def open_gpu() -> Gpu:
    try:
        trt, cuda = import_module("tensorrt"), import_module("pycuda.driver")
    except (ImportError, OSError) as error:
        raise BackendError(f"it needs the packages tensorrt and pycuda ({error})") from error
    if int(trt.__version__.split(".")[0]) < MIN_VERSION:
        raise BackendError(f"version {trt.__version__} is installed, and {MIN_VERSION} or later is needed")
    try:
        return Gpu(trt, cuda)
    except cuda.Error as error:
        raise BackendError(f"CUDA does not start: {error}") from error
