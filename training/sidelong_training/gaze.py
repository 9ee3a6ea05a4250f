"""The gaze network: a small crop about the iris in; the optical axis's x and y, and the log of their error, out."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from sidelong.arrays import Array
from sidelong.recognition.segmentation.framing import GAZE_IRIS_PX, GAZE_SIDE, cut
from sidelong_training.augment import jittered_window, random_frame_edge, restyled
from sidelong_training.layers import block

OPEN_SHARE = 0.15  # of the iris's disc; eyes that show less are never read


class GazeNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            block(1, 16, 2, 4), block(16, 32, 2), block(32, 32), block(32, 48, 2), block(48, 48), block(48, 64, 2)
        )
        self.dense = nn.Sequential(nn.Flatten(), nn.Linear(64 * (GAZE_SIDE // 16) ** 2, 96), nn.ReLU())
        self.head = nn.Linear(96, 3)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.dense(self.features(image)))


def example(rng: Generator, data: dict[str, Array]) -> tuple[Array, ...]:
    i = rng.choice(np.flatnonzero(data["shown"] > OPEN_SHARE))
    limbus = data["ellipses"][i, 1]
    scale = GAZE_IRIS_PX / (2 * np.linalg.norm(limbus[:, :2], 2)) * np.exp(rng.normal(0, 0.02))
    to_crop = jittered_window(rng, limbus[:, 2], scale, GAZE_SIDE, 0.4, 8)
    image = random_frame_edge(rng, data["image"][i], data["labels"][i], 0.3)[0]
    y_up = np.array([1, -1])
    axis = y_up * (to_crop[:, :2] @ (y_up * data["axis"][i, :2])) / scale
    return restyled(rng, cut(image, to_crop, GAZE_SIDE)), axis


def loss(network: nn.Module, image: Tensor, axis: Tensor) -> Tensor:
    """The angular error, plus a term that is smallest when the third output is the log of the expected error."""
    output = network(image)
    miss = torch.linalg.vector_norm(output[:, :2] - axis, dim=1)
    return (miss + 0.03 * (miss.detach() * torch.exp(-output[:, 2]) + output[:, 2] + 3)).mean()
