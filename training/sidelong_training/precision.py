"""Mixed precision. Only the network's forward pass is lowered: weights, losses and updates stay in FP32."""

import torch
from torch import Tensor, nn

from sidelong.errors import InputError

TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def resolve_precision(precision: str, device: torch.device) -> str:
    """Resolves "auto" for this device. Most CPUs only emulate 16 bits, and are slower with them."""
    if device.type != "cuda":
        return "fp32" if precision == "auto" else precision
    if precision == "bf16" and not torch.cuda.is_bf16_supported():
        raise InputError("This GPU has no bf16: set precision to auto, fp16 or fp32")
    best = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return best if precision == "auto" else precision


class Autocast(nn.Module):
    def __init__(self, network: nn.Module, precision: str) -> None:
        super().__init__()
        self.network, self._type = network, TYPES[precision]

    def forward(self, image: Tensor) -> Tensor:
        if self._type == torch.float32:
            return self.network(image)
        with torch.autocast(image.device.type, self._type):
            return self.network(image).float()
