"""U-Net (Ronneberger et al., 2015), with padded and batch-normalised convolutions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sidelong_training.layers import block

LEVELS = 4


def _twice(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(block(inputs, outputs), block(outputs, outputs))


class UNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(LEVELS)]
        self.top = _twice(1, width)
        self.down = nn.ModuleList(_twice(w, 2 * w) for w in widths)
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in reversed(widths))
        self.merge = nn.ModuleList(_twice(2 * w, w) for w in reversed(widths))
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, image: Tensor) -> Tensor:
        maps, skipped = self.top(image), []
        for down in self.down:
            skipped.append(maps)
            maps = down(functional.max_pool2d(maps, 2))
        for up, merge in zip(self.up, self.merge, strict=True):
            maps = merge(torch.cat([skipped.pop(), up(maps)], 1))
        return self.head(maps)
