"""How much each study trains. Only sizes, lengths and rates differ between budgets: the experiments are the same."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """One network's size and schedule."""

    side: int  # of its input, in pixels; for a segmenter, the longer one
    width: int  # channels of the first layer, which the others follow
    length: int  # steps for a segmenter; epochs for the others
    batch: int
    rate: float
    decays: bool = True  # whether the rate falls to nothing over the last half of the run


@dataclass(frozen=True)
class Budget:
    residual_blocks: tuple[int, int, int, int]  # in each stage of RefineNet's backbone
    one_angle: Schedule  # each RefineNet that learns from a single angle
    all_angles: Schedule  # the RefineNet, and the U-Net, that learn from all
    alexnet: Schedule
    squeezenet: Schedule


_PAPERS_SEGMENTER = Schedule(side=640, width=64, length=40_000, batch=2, rate=1e-4, decays=False)
BUDGETS = {
    "paper": Budget(
        residual_blocks=(3, 4, 6, 3),
        one_angle=_PAPERS_SEGMENTER,
        all_angles=_PAPERS_SEGMENTER,
        alexnet=Schedule(side=224, width=64, length=100, batch=32, rate=1e-4),
        squeezenet=Schedule(side=224, width=64, length=400, batch=32, rate=1e-3),
    ),
    "small": Budget(
        residual_blocks=(1, 1, 1, 1),
        one_angle=Schedule(side=192, width=8, length=550, batch=4, rate=4e-3),
        all_angles=Schedule(side=192, width=8, length=1500, batch=4, rate=4e-3),
        alexnet=Schedule(side=96, width=16, length=60, batch=32, rate=1e-3),
        squeezenet=Schedule(side=96, width=24, length=40, batch=32, rate=1e-3),
    ),
    "tiny": Budget(
        residual_blocks=(1, 1, 1, 1),
        one_angle=Schedule(side=96, width=4, length=50, batch=4, rate=1e-2),
        all_angles=Schedule(side=96, width=4, length=70, batch=4, rate=1e-2),
        alexnet=Schedule(side=64, width=8, length=100, batch=16, rate=2e-3),
        squeezenet=Schedule(side=48, width=16, length=35, batch=16, rate=1e-3),
    ),
}
