"""The segmenter takes a crop about the iris, and gives five maps.

Four are logits: the whole pupil, the whole iris, the opening between the lids, and its clear part. The fifth is the
light that lashes and their shadows took from each pixel, in standard deviations of the crop.
"""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from sidelong.arrays import Array
from sidelong.recognition.segmentation.framing import SEGMENTER_IRIS_PX, SEGMENTER_SIDE, cut, standardised
from sidelong_training.augment import jittered_window, random_frame_edge, restyled_alike
from sidelong_training.degrading import degraded
from sidelong_training.layers import block
from sidelong_training.locator import OPEN_SHARE
from sidelong_training.pictures import CLEAR, CLOSE_IRIS_PX, OPENING

MAP_WEIGHTS = (2.0, 1.5, 1.0, 1.0)
LASH_WEIGHT = 15.0
MIN_PAST_LASHES = 50  # of 255: dividing by less would only amplify the noise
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
        self.lash_stem, self.lash_body = block(1, 16, 2, 6), block(16, 16)
        self.lash_context, self.lash_head = nn.Conv2d(16, 16, 1), nn.Conv2d(16, 4, 3, padding=1)
        # Untrained, the lash branch restores nothing. So weights that lack it load with the branch as it starts.
        for weights in (self.lash_context.weight, *self.lash_head.parameters()):
            nn.init.zeros_(weights)

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        branch = {key: value for key, value in self.state_dict().items() if key.startswith("lash_")}
        return super().load_state_dict({**branch, **state_dict}, strict, assign)

    def forward(self, image: Tensor) -> Tensor:
        levels = [image]
        for down in self.down:
            levels.append(down(levels[-1]))
        features = levels.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            features = up(levels.pop() + functional.interpolate(narrow(features), scale_factor=2.0, mode="bilinear"))
        lashes = self.lash_head(self.lash_body(self.lash_stem(image) + self.lash_context(features)))
        return functional.pixel_shuffle(torch.cat([3 * self.head(features), 0.2 * lashes], 1), 2)


def _disc(ellipse: Array) -> Array:
    """A soft-edged disc from a 2 x 3 map of the unit circle."""
    inverse = np.linalg.inv(ellipse[:, :2])
    x, y = PIXELS[0] - float(ellipse[0, 2]), PIXELS[1] - float(ellipse[1, 2])
    level = np.sqrt(sum(np.square(float(a) * x + float(b) * y) for a, b in inverse))
    return np.clip(0.5 + (1 - level) * float(abs(np.linalg.det(inverse)) ** -0.5 / 1.5), 0, 1)


def example(rng: Generator, data: dict[str, Array], degrade: bool = False) -> tuple[Array, ...]:
    i = rng.integers(len(data["image"]))
    ellipses = data["ellipses"][i]
    # A crop is now and then far too tight, as when the locator takes the collarette for the limbus.
    zoom = rng.uniform(0.15, 0.5) if rng.random() < 0.1 else rng.normal(0, 0.09)
    to_crop = jittered_window(
        rng, ellipses[1, :, 2], SEGMENTER_IRIS_PX / CLOSE_IRIS_PX * np.exp(zoom), SEGMENTER_SIDE, 4, 6
    )
    if rng.random() < 0.06:  # upside down; and seen from below, an upper lid has a rim like a lower one's
        to_crop[1] = [0, 0, SEGMENTER_SIDE - 1] - to_crop[1]
    image, labels = data["image"][i], data["labels"][i]
    lashes = image * (data["lashes"][i] / np.maximum(255 - data["lashes"][i].astype(np.float32), MIN_PAST_LASHES))
    if degrade:
        image, labels, lashes = degraded(rng, image, labels, ellipses, lashes)
    pair, labels = random_frame_edge(
        rng, cv2.merge([image.astype(np.float32), np.clip(image + lashes, 0, 255)]), labels, 0.33
    )
    crop, without_lashes = cv2.split(restyled_alike(rng, cut(pair, to_crop, SEGMENTER_SIDE)))
    is_open = data["shown"][i] > OPEN_SHARE
    discs = [is_open * _disc(to_crop @ np.vstack([ellipse, [0, 0, 1]])) for ellipse in ellipses]
    masks = [cut(((labels & bit) > 0).astype(np.float32), to_crop, SEGMENTER_SIDE) for bit in (OPENING, CLEAR)]
    # Outlines that can be seen must be exact; hidden ones can only be guessed.
    weight = 0.5 + cv2.blur(masks[0], (9, 9))
    lash_weight = masks[0] * (0.3 + 0.7 * discs[1]) * (0.15 + cv2.blur(masks[1], (5, 5)))
    targets = [*discs, *masks, (without_lashes - crop) / (crop.std() + 1e-3)]
    return standardised(crop), np.stack(targets), np.stack([weight, lash_weight])


def loss(network: nn.Module, image: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    output = network(image)
    surprise = functional.binary_cross_entropy_with_logits(
        output[:, :4], target[:, :4], weight[:, :1], reduction="none"
    )
    # The encoders are blind to smooth shading, so an error of that kind costs little.
    error = (output[:, 4:] - target[:, 4:]) * weight[:, 1:]
    smooth = functional.interpolate(functional.avg_pool2d(error, 8), scale_factor=8.0, mode="bilinear")
    lashes = functional.smooth_l1_loss(error - 0.7 * smooth, torch.zeros_like(error), beta=0.1)
    return surprise.mean((0, 2, 3)) @ torch.tensor(MAP_WEIGHTS, device=image.device) + LASH_WEIGHT * lashes
