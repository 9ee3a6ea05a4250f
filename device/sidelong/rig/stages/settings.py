"""The rig file's `stage` table. Each real stage's table can open its driver."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sidelong.rig.stages.grbl import GrblStage
from sidelong.rig.stages.manual import ManualStage
from sidelong.rig.stages.stage import Stage, StageSettings
from sidelong.rig.stages.zaber import ZaberStage
from sidelong.validation import Angle, Place


def _not_zero(scale: float) -> float:
    if not scale:
        raise ValueError("this scale cannot be 0")
    return scale


Scale = Annotated[float, AfterValidator(_not_zero)]


class VirtualStageConfig(StageSettings):
    driver: Literal["virtual"] = "virtual"
    limits_deg: tuple[Annotated[float, Field(ge=-60)], Annotated[float, Field(le=60)]] = (-60, 60)
    speed_deg_s: float = Field(120, gt=0)
    settle_s: float = Field(0, ge=0, le=60)


class ManualConfig(StageSettings):
    driver: Literal["manual"] = "manual"
    limits_deg: tuple[Angle, Angle] = (-90, 90)

    def open(self) -> Stage:
        return ManualStage()


class ZaberConfig(StageSettings):
    driver: Literal["zaber"]
    port: Place
    steps_per_deg: Scale
    frontal: float = Field(description="The position, in microsteps, from which the camera faces the eye")
    device: int = Field(1, ge=1, le=99)
    axis: int = Field(1, ge=1, le=9)

    def open(self) -> Stage:
        address = self.device, self.axis
        return ZaberStage(self.port, address, self.steps_per_deg, self.frontal, self.speed_deg_s, self.reply_s)


class GrblConfig(StageSettings):
    driver: Literal["grbl"]
    port: Place
    mm_per_deg: Scale
    frontal: float = Field(description="The machine position from which the camera faces the eye")
    axis: Literal["X", "Y", "Z"] = "X"

    def open(self) -> Stage:
        return GrblStage(self.port, self.axis, self.mm_per_deg, self.frontal, self.speed_deg_s, self.reply_s)


StageConfig = Annotated[VirtualStageConfig | ManualConfig | ZaberConfig | GrblConfig, Field(discriminator="driver")]
