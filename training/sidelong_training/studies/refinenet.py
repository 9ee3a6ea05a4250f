"""RefineNet (Lin et al., 2017) as the segmentation paper describes it in section 7: four units on a ResNet."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from sidelong_training.layers import block

EXPANSION = 4  # a bottleneck's outputs over its inner width
POOLINGS = 2


def _three_by_three(inputs: int, outputs: int) -> nn.Module:
    """Batch-normalised, unlike the original's, as training can collapse without it and a pretrained backbone."""
    return block(inputs, outputs)[:2]


def enlarged(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[2:], mode="bilinear")


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = EXPANSION * width
        # `[:2]` leaves out a block's ReLU, which here comes after the sum.
        self.branch = nn.Sequential(
            block(inputs, width, size=1), block(width, width, stride), block(width, outputs, size=1)[:2]
        )
        self.shortcut = nn.Identity() if inputs == outputs else block(inputs, outputs, stride, size=1)[:2]

    def forward(self, maps: Tensor) -> Tensor:
        return (self.branch(maps) + self.shortcut(maps)).relu()


class ResidualConvolutionUnit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = _three_by_three(width, width), _three_by_three(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.second(self.first(maps.relu()).relu())


class RefiningUnit(nn.Module):
    """Adapts one stage's maps, fuses them with the coarser unit's, and adds a chain of poolings."""

    def __init__(self, inputs: int, width: int, fuses: bool) -> None:
        super().__init__()

        def path() -> nn.Sequential:
            units = ResidualConvolutionUnit(width), ResidualConvolutionUnit(width)
            return nn.Sequential(*units, _three_by_three(width, width) if fuses else nn.Identity())

        self.own = nn.Sequential(_three_by_three(inputs, width), path())
        self.coarser = path() if fuses else None
        self.chain = nn.ModuleList(_three_by_three(width, width) for _ in range(POOLINGS))
        self.output = ResidualConvolutionUnit(width)

    def forward(self, maps: Tensor, coarser: Tensor | None) -> Tensor:
        fused = self.own(maps)
        if self.coarser is not None:
            fused = fused + enlarged(self.coarser(coarser), fused)
        total = pooled = fused.relu()
        for convolution in self.chain:
            pooled = convolution(functional.max_pool2d(pooled, 5, 1, 2))
            total = total + pooled
        return self.output(total)


class RefineNet(nn.Module):
    """With `width` 64 and `blocks` (3, 4, 6, 3): ResNet-50, refined at 256 channels."""

    def __init__(self, width: int, blocks: Sequence[int]) -> None:
        super().__init__()
        self.stem = nn.Sequential(block(1, width, 2, size=7), nn.MaxPool2d(3, 2, 1))
        self.stages, self.units = nn.ModuleList(), nn.ModuleList()
        inputs, refined = width, max(width * width // 16, 2 * width)
        for level, count in enumerate(blocks):
            inner = width * 2**level
            first, inputs = Bottleneck(inputs, inner, 2 if level else 1), EXPANSION * inner
            self.stages.append(nn.Sequential(first, *(Bottleneck(inputs, inner, 1) for _ in range(count - 1))))
            self.units.append(RefiningUnit(inputs, refined, fuses=level < len(blocks) - 1))
        self.head = nn.Conv2d(refined, 1, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        levels = [self.stem(image)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        refined = None
        for unit in reversed(self.units):
            refined = unit(levels.pop(), refined)
        return enlarged(self.head(refined), image)
