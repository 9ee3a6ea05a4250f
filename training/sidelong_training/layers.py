"""The building block that the networks share."""

from torch import nn


def block(inputs: int, outputs: int, stride: int = 1, size: int = 3, dilation: int = 1) -> nn.Sequential:
    """An even `size` with stride 2 keeps each output centred on the inputs that it covers."""
    padding = dilation * ((size - 1) // 2)
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
