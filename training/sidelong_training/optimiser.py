"""Muon (Jordan et al., 2024) for convolutions, which PyTorch's own version does not take, and Adam for the rest."""

import torch
from torch import Tensor, nn


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Pushes every singular value towards 1 with five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (-4.775 * gram + 2.0315 * gram @ gram) @ matrix
    return matrix


class Optimiser:
    MOMENTUM = 0.92
    DECAY = 0.02

    def __init__(self, network: nn.Module) -> None:
        named = dict(network.named_parameters())
        hidden = {name for name, p in named.items() if p.ndim > 1 and len(p) > 4 and not name.startswith("head.weight")}
        self.matrices = [p for name, p in named.items() if name in hidden]
        self.velocities = [torch.zeros_like(p) for p in self.matrices]
        self.adam = torch.optim.Adam([p for name, p in named.items() if name not in hidden], betas=(0.9, 0.98))

    @property
    def param_groups(self) -> list[dict]:
        """Where PyTorch's loss scaler looks for gradients."""
        return [{"params": self.matrices}, *self.adam.param_groups]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for weights, velocity in zip(self.matrices, self.velocities, strict=True):
            assert weights.grad is not None
            velocity.mul_(self.MOMENTUM).add_(weights.grad)
            ahead = (weights.grad + self.MOMENTUM * velocity).reshape(len(weights), -1)
            weights.mul_(1 - rate * self.DECAY).sub_(_orthogonalised(ahead).reshape(weights.shape), alpha=rate)
        self.adam.param_groups[0]["lr"] = 0.3 * rate
        self.adam.step()

    def state_dict(self) -> dict:
        return {"velocities": self.velocities, "adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict) -> None:
        """Parameters that the network has gained since, which come last, start afresh."""
        for velocity, saved in zip(self.velocities, state["velocities"], strict=False):
            velocity.copy_(saved)
        self.adam.load_state_dict(self.adam.state_dict() | {"state": state["adam"]["state"]})
