"""The segmenter: a crop about the iris in; four maps out: whole pupil, whole iris, opening, clear part."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from sidelong.arrays import Array
from sidelong.recognition.segmentation.framing import SEGMENTER_IRIS_PX, SEGMENTER_SIDE, cut
from sidelong_training.augment import jittered_window, random_frame_edge, restyled
from sidelong_training.degrading import degraded
from sidelong_training.layers import block
from sidelong_training.locator import OPEN_SHARE
from sidelong_training.pictures import CLEAR, CLOSE_IRIS_PX, OPENING

MAP_WEIGHTS = (2.0, 1.5, 1.0, 1.0)
PIXELS = np.stack(np.meshgrid(*[np.arange(SEGMENTER_SIDE, dtype=np.float32)] * 2))


class Segmenter(nn.Module):
    """A U-Net that works at half resolution and below, and shuffles channels into pixels at the end."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                block(1, 16, 2, 6),
                nn.Sequential(block(16, 32, 2), block(32, 32)),
                nn.Sequential(block(32, 48, 2), block(48, 48)),
                nn.Sequential(block(48, 80, 2), block(80, 80), block(80, 80, dilation=2)),
            ]
        )
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1, bias=False) for a, b in ((80, 48), (48, 32), (32, 16)))
        self.up = nn.ModuleList(block(width, width) for width in (48, 32, 16))
        self.head = nn.Conv2d(16, 4 * len(MAP_WEIGHTS), 1)

    def forward(self, image: Tensor) -> Tensor:
        levels = [image]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(levels.pop() + functional.interpolate(narrow(features), scale_factor=2.0, mode="bilinear"))
        return 3 * functional.pixel_shuffle(self.head(features), 2)


def _disc(ellipse: Array) -> Array:
    """A soft-edged disc from a 2 x 3 map of the unit circle."""
    inverse = np.linalg.inv(ellipse[:, :2])
    x, y = PIXELS[0] - float(ellipse[0, 2]), PIXELS[1] - float(ellipse[1, 2])
    level = np.sqrt(sum(np.square(float(a) * x + float(b) * y) for a, b in inverse))
    return np.clip(0.5 + (1 - level) * float(abs(np.linalg.det(inverse)) ** -0.5 / 1.5), 0, 1)


def example(rng: Generator, data: dict[str, Array], degrade: bool = False) -> tuple[Array, ...]:
    i = rng.integers(len(data["image"]))
    ellipses = data["ellipses"][i]
    scale = SEGMENTER_IRIS_PX / CLOSE_IRIS_PX * np.exp(rng.normal(0, 0.09))
    to_crop = jittered_window(rng, ellipses[1, :, 2], scale, SEGMENTER_SIDE, 4, 6)
    image, labels = data["image"][i], data["labels"][i]
    if degrade:
        image, labels = degraded(rng, image, labels, ellipses)
    image, labels = random_frame_edge(rng, image, labels, 0.33)
    crop = cut(image, to_crop, SEGMENTER_SIDE)
    is_open = data["shown"][i] > OPEN_SHARE
    discs = [is_open * _disc(to_crop @ np.vstack([ellipse, [0, 0, 1]])) for ellipse in ellipses]
    masks = [cut(((labels & bit) > 0).astype(np.float32), to_crop, SEGMENTER_SIDE) for bit in (OPENING, CLEAR)]
    # Outlines that can be seen must be exact; hidden ones can only be guessed.
    weight = 0.5 + cv2.blur(masks[0], (9, 9))
    return restyled(rng, crop), np.stack(discs + masks), weight[None]


def loss(network: nn.Module, image: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    surprise = functional.binary_cross_entropy_with_logits(network(image), target, weight, reduction="none")
    return surprise.mean((0, 2, 3)) @ torch.tensor(MAP_WEIGHTS, device=image.device)
