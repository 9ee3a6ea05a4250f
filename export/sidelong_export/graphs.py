"""Exports a checkpoint as an ONNX graph."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from sidelong.arrays import Array
from sidelong.errors import InputError
from sidelong_training.checkpoint import RunSettings, load_checkpoint
from sidelong_training.networks import NETWORKS

OPSET = 18


@dataclass(frozen=True)
class Trained:
    """A finished run's network, which runs in PyTorch behind the back ends' interface."""

    name: str
    network: nn.Module
    run: RunSettings

    @torch.no_grad()
    def __call__(self, image: Array) -> Array:
        return self.network(torch.tensor(image[None]))[0].numpy()


def load_trained(name: str, checkpoint: Path) -> Trained:
    saved = load_checkpoint(checkpoint)
    if saved.step < saved.run.steps:
        raise InputError(f"{checkpoint} stopped at step {saved.step} of {saved.run.steps}: finish the run")
    network = NETWORKS[name][0]().eval()
    try:
        network.load_state_dict(saved.network)
    except RuntimeError as error:
        raise InputError(f"{checkpoint} does not hold the {name} network") from error
    return Trained(name, network, saved.run)


def export_graph(trained: Trained) -> bytes:
    sizes = None
    if trained.name == "locator":
        sizes = [{2: 16 * torch.export.Dim("rows", min=1), 3: 16 * torch.export.Dim("columns", min=1)}]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    program = torch.onnx.export(
        trained.network,
        (torch.zeros(1, 1, *NETWORKS[trained.name][1]),),
        input_names=["image"],
        opset_version=OPSET,
        dynamic_shapes=sizes,
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's source file, which would publish this machine's paths.
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    return model.SerializeToString()
