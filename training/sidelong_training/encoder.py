"""The learnt embedding: normalised contrast in; four features for each cell of the code out. Their signs are kept."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from sidelong.arrays import Array
from sidelong.recognition.encoding.encode import covered_cells
from sidelong.recognition.encoding.template import CELL_BITS, CODE_COLUMNS
from sidelong.recognition.native.constants import MAX_STEP, SECTORS
from sidelong_training.distributed import gathered

REACH = 7  # columns to each side that a feature depends on
MEAN_COLUMNS = 12  # columns to each side over which its mean is removed
MARGIN, SOFTNESS = 12.0, 4.0  # in spreads of impostors' scores


class Embedding(nn.Module):
    """Sees only a patch at a time, so it can learn texture but not faces. A linear filter runs beside it.

    With no biases and odd activations, an inverted pattern gives inverted features. So no bit leans one way, and the
    shape of the mask, which impostors may share, sets no bit by itself.
    """

    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Conv2d(1, CELL_BITS, (6, 2 * REACH + 1), (2, 1), (2, 0), bias=False)
        self.deep = nn.Sequential(
            nn.Conv2d(1, 16, (4, 9), (2, 1), (1, 0), bias=False),
            nn.Hardtanh(),
            nn.Conv2d(16, 16, 3, padding=(1, 0), bias=False),
            nn.Hardtanh(),
            nn.Conv2d(16, CELL_BITS, (1, 5), bias=False),
        )

    def forward(self, image: Tensor) -> Tensor:
        pad = REACH + MEAN_COLUMNS
        wrapped = torch.cat([image[..., -pad:], image, image[..., :pad]], dim=3)
        features = self.linear(wrapped) + self.deep(wrapped)
        # Rings and lid shadows run round every iris alike.
        return features[..., MEAN_COLUMNS:-MEAN_COLUMNS] - functional.avg_pool2d(features, (1, 2 * MEAN_COLUMNS + 1), 1)


def example(rng: Generator, data: dict[str, Array]) -> tuple[Array, ...]:
    """Two views of one eye: their contrast and covered cells, and the eye's number."""
    eye = rng.choice(data["eye"])
    pair = data["contrast"][rng.choice(np.flatnonzero(data["eye"] == eye), 2, replace=False)].astype(np.float32)
    pair = np.roll(pair[..., :: rng.choice([-1, 1])], rng.integers(-8, 9), axis=3)
    return pair[:, :1], np.stack([covered_cells(usable)[None] for _, usable in pair]), np.array(eye)


def _scores(first: Tensor, second: Tensor, first_mask: Tensor, second_mask: Tensor) -> Tensor:
    """A smooth stand-in for the matcher, for every pair in the batch: each sector takes its best shift."""

    def by_sector(a: Tensor, b: Tensor) -> Tensor:
        a, b = (t.unflatten(3, (SECTORS, CODE_COLUMNS // SECTORS)).permute(3, 0, 1, 2, 4).flatten(2) for t in (a, b))
        return a @ b.mT

    shifted = [by_sector(first, second.roll(shift, 3)) for shift in range(-MAX_STEP, MAX_STEP + 1)]
    return torch.stack(shifted).amax(0).sum(0) / torch.sqrt(by_sector(first_mask, second_mask).sum(0) + 50)


def loss(network: nn.Module, contrast_maps: Tensor, masks: Tensor, eyes: Tensor) -> Tensor:
    """Triplets of an anchor, its other view and each impostor. Only cells that both views show take part."""
    # Impostors come from the whole batch, however many processes share it.
    features, masks, eyes = map(gathered, (network(contrast_maps.flatten(0, 1)), masks.flatten(0, 1), eyes))
    power = (features.square() * masks).sum((2, 3), keepdim=True) / (masks.sum((2, 3), keepdim=True) + 1)
    soft_bits = functional.hardtanh(2.5 * features / torch.sqrt(power + 1e-8)) * masks
    scores = _scores(soft_bits[0::2], soft_bits[1::2], masks[0::2], masks[1::2])
    impostors = eyes[:, None] != eyes
    if not impostors.any():
        return 0 * scores.sum()
    lead = (scores.diagonal()[:, None] - scores)[impostors] / (scores[impostors].std() + 1e-6)
    return functional.softplus((MARGIN - lead) / SOFTNESS).mean()
