"""The rig file's tables for cameras and stages. Each opens its own driver."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sidelong.rig.camera import Camera
from sidelong.rig.genicam import GenicamCamera
from sidelong.rig.grbl import GrblStage
from sidelong.rig.manual import ManualStage
from sidelong.rig.replay import FolderCamera, VideoCamera
from sidelong.rig.stage import Stage
from sidelong.rig.ueye import UeyeCamera
from sidelong.rig.v4l2 import V4l2Camera, device_with_serial
from sidelong.rig.virtual import NOMINAL_EXPOSURE_MS, Seat, Sitting, VirtualCamera, VirtualStage
from sidelong.rig.zaber import ZaberStage
from sidelong.validation import Angle, Place, Strict


def _not_zero(scale: float) -> float:
    if not scale:
        raise ValueError("this scale cannot be 0")
    return scale


Serial = Annotated[str, BeforeValidator(lambda given: str(given).strip()), Field(min_length=1)]
Scale = Annotated[float, AfterValidator(_not_zero)]


class ExposureConfig(Strict):
    auto: bool = True
    ms: float = Field(NOMINAL_EXPOSURE_MS, ge=0.01, le=1000, description="To start from, or to keep")
    most_ms: float = Field(12, ge=0.01, le=1000, description="Longer ones blur a moving eye")
    iris_level: float = Field(100, ge=20, le=220, description="The iris's median grey")

    @model_validator(mode="after")
    def _starts_in_range(self) -> "ExposureConfig":
        if self.auto and self.ms > self.most_ms:
            raise ValueError(f"ms must be at most most_ms, which is {self.most_ms:g}")
        return self


class _CameraConfig(Strict):
    fps: float = Field(10, gt=0, le=1000)
    exposure: ExposureConfig = ExposureConfig()

    @property
    def timeout_s(self) -> float:
        return 1 + 2 / self.fps


class VirtualConfig(_CameraConfig, Sitting):
    driver: Literal["virtual"] = "virtual"

    def open(self, seat: Seat, frontal: bool) -> Camera:
        return VirtualCamera(seat, frontal)


class ReplayConfig(_CameraConfig):
    driver: Literal["replay"]
    folder: Place | None = None
    video: Place | None = None

    @model_validator(mode="after")
    def _one_source(self) -> "ReplayConfig":
        if (self.folder is None) == (self.video is None):
            raise ValueError("give either folder or video")
        return self

    def open(self, seat: Seat, frontal: bool) -> Camera:
        if self.video:
            return VideoCamera(self.video)
        assert self.folder
        return FolderCamera(self.folder)


class UeyeConfig(_CameraConfig):
    driver: Literal["ueye"]
    serial: Serial
    ini: Place | None = None
    fps: float = Field(60, gt=0, le=1000)

    def open(self, seat: Seat, frontal: bool) -> Camera:
        return UeyeCamera(self.serial, self.ini, self.fps, self.timeout_s)


class GenicamConfig(_CameraConfig):
    driver: Literal["genicam"]
    serial: Serial
    producer: Place
    fps: float = Field(60, gt=0, le=1000)

    def open(self, seat: Seat, frontal: bool) -> Camera:
        return GenicamCamera(self.serial, self.producer, self.fps, self.timeout_s)


class V4l2Config(_CameraConfig):
    driver: Literal["v4l2"]
    serial: Serial | None = None
    device: Place | None = None  # for cameras that share a serial number, or have none
    size: tuple[Annotated[int, Field(ge=80)], Annotated[int, Field(ge=80)]] | None = None
    fps: float = Field(30, gt=0, le=1000)

    @model_validator(mode="after")
    def _one_name(self) -> "V4l2Config":
        if (self.serial is None) == (self.device is None):
            raise ValueError("give either serial or device")
        return self

    def open(self, seat: Seat, frontal: bool) -> Camera:
        return V4l2Camera(self.device or device_with_serial(self.serial or ""), self.size, self.fps)


class _StageConfig(Strict):
    limits_deg: tuple[Angle, Angle] = (-55, 55)
    speed_deg_s: float = Field(15, gt=0, le=60)
    settle_s: float = Field(0.5, ge=0, le=60)
    move_s: float = Field(60, gt=0, le=600, description="The longest that a move or homing may take")
    reply_s: float = Field(1, gt=0, le=10)

    @model_validator(mode="after")
    def _limits_in_order(self) -> "_StageConfig":
        if self.limits_deg[0] >= self.limits_deg[1]:
            raise ValueError("limits_deg must give the lower limit first")
        return self


class VirtualStageConfig(_StageConfig):
    driver: Literal["virtual"] = "virtual"
    limits_deg: tuple[Annotated[float, Field(ge=-60)], Annotated[float, Field(le=60)]] = (-60, 60)
    speed_deg_s: float = Field(120, gt=0)
    settle_s: float = Field(0, ge=0, le=60)

    def open(self, seat: Seat) -> Stage:
        return VirtualStage(seat, self.speed_deg_s)


class ManualConfig(_StageConfig):
    driver: Literal["manual"] = "manual"
    limits_deg: tuple[Angle, Angle] = (-90, 90)

    def open(self, seat: Seat) -> Stage:
        return ManualStage()


class ZaberConfig(_StageConfig):
    driver: Literal["zaber"]
    port: Place
    steps_per_deg: Scale
    frontal: float = Field(description="The position, in microsteps, from which the camera faces the eye")
    device: int = Field(1, ge=1, le=99)
    axis: int = Field(1, ge=1, le=9)

    def open(self, seat: Seat) -> Stage:
        address = self.device, self.axis
        return ZaberStage(self.port, address, self.steps_per_deg, self.frontal, self.speed_deg_s, self.reply_s)


class GrblConfig(_StageConfig):
    driver: Literal["grbl"]
    port: Place
    mm_per_deg: Scale
    frontal: float = Field(description="The machine position from which the camera faces the eye")
    axis: Literal["X", "Y", "Z"] = "X"

    def open(self, seat: Seat) -> Stage:
        return GrblStage(self.port, self.axis, self.mm_per_deg, self.frontal, self.speed_deg_s, self.reply_s)


CameraConfig = Annotated[
    VirtualConfig | ReplayConfig | UeyeConfig | GenicamConfig | V4l2Config, Field(discriminator="driver")
]
StageConfig = Annotated[VirtualStageConfig | ManualConfig | ZaberConfig | GrblConfig, Field(discriminator="driver")]
