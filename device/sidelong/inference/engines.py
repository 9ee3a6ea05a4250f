"""Builds TensorRT engines, and keeps them for the machine that built them."""

import fcntl
import json
import logging
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from sidelong.inference.gpu import Gpu
from sidelong.inference.graphs import digest
from sidelong.inference.network import BackendError

FORMAT = 1  # raise it with any change to `build_plan`
SIDES = (16, 128, 768)  # least, usual and most, for an input whose size varies; a 1280 x 1024 frame needs 384
WORKSPACE_BYTES = 256 << 20  # a Jetson's GPU shares its memory with everything else
log = logging.getLogger(__name__)


def build_plan(trt: Any, logger: Any, graph: bytes) -> bytes:
    """A serialised engine. Its precision is the graph's own, as TensorRT 11 has no flags to choose another."""
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        faults = "; ".join(parser.get_error(i).desc() for i in range(parser.num_errors))
        raise BackendError(f"its parser refuses the graph: {faults}")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    config.clear_flag(trt.BuilderFlag.TF32)  # on by default, it would round FP32 products to 10 bits
    config.max_aux_streams = 0
    image = network.get_input(0)
    if -1 in (shape := tuple(image.shape)):
        profile = builder.create_optimization_profile()
        profile.set_shape(image.name, *(tuple(side if n == -1 else n for n in shape) for side in SIDES))
        config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise BackendError(f"the engine does not build: {logger.last_error}")
    return bytes(plan)


def engine_folder() -> Path:
    return user_cache_path("sidelong") / "engines"


class EngineFile:
    """One line of JSON that says what the plan was built from and for, then the plan."""

    def __init__(self, gpu: Gpu, graph: bytes) -> None:
        machine = f"{gpu.name}, {gpu.capability}, {platform.machine()}"
        self._origin = {"format": FORMAT, "graph": digest(graph), "gpu": machine, "tensorrt": gpu.trt.__version__}
        # The version is not in the name, so an upgrade replaces old engines and does not pile up new ones.
        self.path = engine_folder() / f"{digest(graph)[:16]}-{digest(machine.encode())[:8]}.engine"

    def _header(self, plan: bytes) -> bytes:
        return json.dumps(self._origin | {"plan": digest(plan)}).encode()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other processes waiting, so that workers which start together build an engine only once."""
        with ExitStack() as stack:
            try:
                # An engine is code that the GPU runs: nobody else may put one here.
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                fcntl.flock(stack.enter_context(self.path.open("ab")), fcntl.LOCK_EX)
            except OSError as error:
                log.debug("Cannot lock %s: %s", self.path, error.strerror)
            yield

    def read(self) -> bytes | None:
        """The plan, unless it is missing, cut short, or built from or for something else."""
        try:
            header, _, plan = self.path.read_bytes().partition(b"\n")
        except OSError:
            return None
        return plan if header == self._header(plan) else None

    def write(self, plan: bytes) -> None:
        try:
            self.path.write_bytes(self._header(plan) + b"\n" + plan)
        except OSError as error:
            log.warning("Cannot keep %s: %s. It will be built again at the next start.", self.path, error.strerror)
