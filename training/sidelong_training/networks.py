"""Every network of a bundle, with the shape of its input."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from sidelong.recognition.framing import GAZE_SIDE, LOCATOR_SIDE, SEGMENTER_SIDE
from sidelong.recognition.unwrap import COLUMNS, ROWS
from sidelong_training.encoder import Embedding
from sidelong_training.gaze import GazeNetwork
from sidelong_training.locator import Locator
from sidelong_training.segmenter import Segmenter

NETWORKS: dict[str, tuple[type[nn.Module], tuple[int, int]]] = {
    "locator": (Locator, (LOCATOR_SIDE, LOCATOR_SIDE)),
    "segmenter": (Segmenter, (SEGMENTER_SIDE, SEGMENTER_SIDE)),
    "gaze": (GazeNetwork, (GAZE_SIDE, GAZE_SIDE)),
    "encoder": (Embedding, (ROWS, COLUMNS)),
}


def shipped_weights(model: Path, network: nn.Module) -> dict[str, Tensor]:
    """The weights in an exported graph. Only for a network without batch normalisation, which export folds away."""
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(model).graph.initializer}
    return {name: torch.tensor(stored[name]) for name in network.state_dict()}
