"""The triplet paper's loss, its choice of hard triplets, and its rule on angles (section 3.1)."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from sidelong.arrays import Array

MARGIN = 1.0
MAX_APART_DEG = 10.0
IMAGES_EACH = 4  # of an eye in a batch, at most


def allowed_triplets(eyes: Tensor, angles_deg: Tensor) -> Tensor:
    """Anchor x positive x negative: true where the eyes are right, and no two of the three are too far apart."""
    same, near = eyes[:, None] == eyes, (angles_deg[:, None] - angles_deg).abs() <= MAX_APART_DEG
    positive = same & near & ~torch.eye(len(eyes), dtype=torch.bool, device=eyes.device)
    return positive[:, :, None] & (~same & near)[:, None] & near


def _gaps(embeddings: Tensor, eyes: Tensor, angles_deg: Tensor) -> Tensor:
    """For each allowed triplet, the squared distance to the positive less that to the negative."""
    squared = (embeddings[:, None] - embeddings).square().sum(2)
    return (squared[:, :, None] - squared[:, None])[allowed_triplets(eyes, angles_deg)]


def triplet_loss(embeddings: Tensor, eyes: Tensor, angles_deg: Tensor) -> Tensor:
    """The mean over the batch's hard triplets: those that still break the margin."""
    losses = (_gaps(embeddings, eyes, angles_deg) + MARGIN).relu()
    return losses.sum() / torch.count_nonzero(losses).clamp(min=1)


def misordered(embeddings: Tensor, eyes: Tensor, angles_deg: Tensor) -> Tensor:
    """The share of triplets with the negative as near as the positive. The loss stays near MARGIN while any is hard."""
    gaps = _gaps(embeddings, eyes, angles_deg)
    return (gaps >= 0).sum() / max(len(gaps), 1)


def windows(eyes: Array, angles_deg: Array) -> list[Array]:
    """The images within each span of ten degrees that holds a triplet. A batch comes from one span."""
    stops = np.unique(angles_deg)
    spans = [np.flatnonzero((angles_deg >= stop) & (angles_deg <= stop + MAX_APART_DEG)) for stop in stops]
    return [span for span in spans if 2 <= len(set(eyes[span])) < len(span)]


def draw_batch(spans: list[Array], eyes: Array, count: int, rng: Generator) -> Array:
    """Up to `count` image numbers: a few of each of several eyes."""
    span = spans[rng.integers(len(spans))]
    groups = [rng.permutation(span[eyes[span] == eye])[:IMAGES_EACH] for eye in rng.permutation(np.unique(eyes[span]))]
    # An eye with one image here can only be a negative, so it comes last.
    return np.concatenate(sorted(groups, key=lambda group: len(group) < 2))[:count]
