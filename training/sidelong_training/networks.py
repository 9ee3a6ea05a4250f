"""Every network of a bundle, with the shape of its input."""

import onnx
import torch
from torch import nn

from sidelong.recognition.geometry.unwrap import COLUMNS, ROWS
from sidelong.recognition.segmentation.framing import GAZE_SIDE, LOCATOR_SIDE, SEGMENTER_SIDE
from sidelong_training.encoder import Embedding
from sidelong_training.gaze import GazeNetwork
from sidelong_training.layers import WholeBatchNorm
from sidelong_training.locator import Locator
from sidelong_training.segmenter import Segmenter

NETWORKS: dict[str, tuple[type[nn.Module], tuple[int, int]]] = {
    "locator": (Locator, (LOCATOR_SIDE, LOCATOR_SIDE)),
    "segmenter": (Segmenter, (SEGMENTER_SIDE, SEGMENTER_SIDE)),
    "gaze": (GazeNetwork, (GAZE_SIDE, GAZE_SIDE)),
    "encoder": (Embedding, (ROWS, COLUMNS)),
}


def take_weights(network: nn.Module, graph: bytes) -> None:
    """Gives a new network the weights of an exported one.

    Export folds batch normalisation into each convolution. Here it is frozen to add that convolution's bias only.
    """
    stored = {
        t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in onnx.load_from_string(graph).graph.initializer
    }
    state = network.state_dict()
    for name, module in network.named_modules():
        if name.startswith("lash_") and "lash_head.weight" not in stored:
            continue  # the graph has no lash branch
        if isinstance(module, WholeBatchNorm):
            module.frozen = True
            state[f"{name}.running_var"] -= module.eps
            state[f"{name}.bias"] = stored[f"{name.removesuffix('.1')}.0.weight_bias"]
        elif isinstance(module, nn.Conv2d | nn.Linear):
            state |= {key: stored[key] for key, _ in module.named_parameters(name)}
    network.load_state_dict(state)
