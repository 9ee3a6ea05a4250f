"""The locator: a whole frame in; for each 8 x 8 cell, the probability of an open eye, its offset and its size."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from sidelong.arrays import Array
from sidelong.recognition.segmentation.framing import LOCATOR_SIDE, LOCATOR_STRIDE, cut
from sidelong_training.augment import jittered_window, random_frame_edge, restyled
from sidelong_training.layers import block

OPEN_SHARE = 0.06  # of the iris's disc; with less in view the eye counts as shut


class Locator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(block(1, 8, 2, 4), block(8, 24, 2), block(24, 48, 2), block(48, 48))
        self.coarse = nn.Sequential(block(48, 64, 2), block(64, 64), block(64, 64, dilation=2), block(64, 48, size=1))
        self.head = nn.Sequential(block(48, 48), nn.Conv2d(48, 4, 1))

    def forward(self, image: Tensor) -> Tensor:
        """Channels: logit; x and y to the centre, in radii; log of the radius in cells."""
        fine = self.fine(image)
        return self.head(fine + functional.interpolate(self.coarse(fine), scale_factor=2.0))


def example(rng: Generator, data: dict[str, Array]) -> tuple[Array, ...]:
    i = rng.integers(len(data["image"]))
    limbus, middle = data["ellipses"][i, 1], np.full(2, (LOCATOR_SIDE - 1) / 2)
    to_crop = jittered_window(rng, middle, rng.uniform(0.9, 1.15), LOCATOR_SIDE, 3, 4)
    crop = cut(data["image"][i], to_crop, LOCATOR_SIDE)
    centre, radius = to_crop @ [*limbus[:, 2], 1], np.linalg.norm(to_crop[:, :2] @ limbus[:, :2], 2)
    if np.abs(centre - middle).max() < 0.25 * LOCATOR_SIDE:
        crop = random_frame_edge(rng, crop, crop, 0.2)[0]
    if rng.random() < 0.3:  # finer grain, as a large frame has once it is shrunk
        crop = cv2.GaussianBlur(crop, (0, 0), 0.5)

    cells = (np.arange(LOCATOR_SIDE // LOCATOR_STRIDE) + 0.5) * LOCATOR_STRIDE - 0.5
    offset = centre[:, None, None] - np.stack(np.meshgrid(cells, cells))
    spread = max(0.3 * radius, 0.7 * LOCATOR_STRIDE)
    heat = np.exp(-np.minimum(np.square(offset).sum(0) / (2 * spread**2), 20))
    heat *= (data["shown"][i] > OPEN_SHARE) / max(heat.max(), 0.3)
    size = np.full_like(heat, np.log(radius / LOCATOR_STRIDE))
    return restyled(rng, crop), np.stack([heat, *offset / radius, size])


def loss(network: nn.Module, image: Tensor, target: Tensor) -> Tensor:
    output, heat = network(image), target[:, 0]
    logit = output[:, 0]
    surprise = functional.binary_cross_entropy_with_logits(logit, heat, reduction="none")
    focal = surprise * torch.square(torch.sigmoid(logit) - heat)
    weight = torch.square(heat) / (torch.square(heat).sum((1, 2), keepdim=True) + 0.1)
    placing = (output[:, 1:] - target[:, 1:]).abs().sum(1) * weight
    return (0.5 * focal + 2 * placing).sum() / len(image)
