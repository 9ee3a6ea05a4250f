"""A checkpoint as an ONNX graph, checked against PyTorch."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sidelong.errors import InputError
from sidelong.inference.onnx_runtime import OnnxNetwork
from sidelong_training.networks import NETWORKS

OPSET = 18
TOLERANCE = 1e-3  # of the largest output


def export_graph(name: str, checkpoint: Path) -> tuple[bytes, dict[str, Any]]:
    """The graph, and the settings of the run that trained it."""
    saved = torch.load(checkpoint, map_location="cpu")
    if saved["step"] < saved["run"]["steps"]:
        raise InputError(f"{checkpoint} stopped at step {saved['step']} of {saved['run']['steps']}: finish the run")
    build, shape = NETWORKS[name]
    network = build().eval()
    network.load_state_dict(saved["network"])

    any_size = name == "locator"
    sizes = (
        [{2: 16 * torch.export.Dim("rows", min=1), 3: 16 * torch.export.Dim("columns", min=1)}] if any_size else None
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    example = (torch.zeros(1, 1, *shape),)
    program = torch.onnx.export(
        network, example, input_names=["image"], opset_version=OPSET, dynamic_shapes=sizes, dynamo=True, verbose=False
    )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's source file, which would publish this machine's paths.
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    content = model.SerializeToString()

    probe = np.random.default_rng(0).standard_normal((1, *((96, 208) if any_size else shape)), dtype=np.float32)
    with torch.no_grad():
        expected = network(torch.from_numpy(probe[None]))[0].numpy()
    if not (miss := np.abs(OnnxNetwork(content)(probe) - expected).max() / np.abs(expected).max()) < TOLERANCE:
        raise InputError(f"The graph from {checkpoint} differs from PyTorch by {miss:.2g}; the limit is {TOLERANCE}")
    return content, saved["run"]
