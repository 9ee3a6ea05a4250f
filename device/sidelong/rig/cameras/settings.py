"""The rig file's camera tables. Each real camera's table can open its driver."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from sidelong.rig.cameras.camera import Camera, CameraSettings
from sidelong.rig.cameras.genicam import GenicamCamera
from sidelong.rig.cameras.replay import ReplayCamera
from sidelong.rig.cameras.ueye import UeyeCamera
from sidelong.rig.cameras.v4l2 import V4l2Camera, device_with_serial
from sidelong.rig.seat import Sitting
from sidelong.validation import Place

Serial = Annotated[str, BeforeValidator(lambda given: str(given).strip()), Field(min_length=1)]


class VirtualConfig(CameraSettings, Sitting):
    driver: Literal["virtual"] = "virtual"


class ReplayConfig(CameraSettings):
    driver: Literal["replay"]
    folder: Place | None = None
    video: Place | None = None

    @model_validator(mode="after")
    def _one_source(self) -> "ReplayConfig":
        if (self.folder is None) == (self.video is None):
            raise ValueError("give either folder or video")
        return self

    def open(self) -> Camera:
        source = self.video or self.folder
        assert source
        return ReplayCamera(source, self.fps if "fps" in self.model_fields_set else None)


class UeyeConfig(CameraSettings):
    driver: Literal["ueye"]
    serial: Serial
    ini: Place | None = None
    fps: float = Field(60, gt=0, le=1000)

    def open(self) -> Camera:
        return UeyeCamera(self.serial, self.ini, self.fps)


class GenicamConfig(CameraSettings):
    driver: Literal["genicam"]
    serial: Serial
    producer: Place
    fps: float = Field(60, gt=0, le=1000)

    @property
    def is_usb(self) -> bool:
        """Vendors name their producers for the transport."""
        return any(word in self.producer.name.lower() for word in ("u3v", "usb"))

    def open(self) -> Camera:
        return GenicamCamera(self.serial, self.producer, self.fps)


class V4l2Config(CameraSettings):
    driver: Literal["v4l2"]
    serial: Serial | None = None
    device: Place | None = None  # for cameras that share a serial number, or have none
    size: tuple[Annotated[int, Field(ge=80)], Annotated[int, Field(ge=80)]] | None = None
    format: str | None = Field(None, pattern="^[A-Z0-9 ]{3,4}$", description="A FOURCC, such as MJPG")
    fps: float = Field(30, gt=0, le=1000)

    @model_validator(mode="after")
    def _one_name(self) -> "V4l2Config":
        if (self.serial is None) == (self.device is None):
            raise ValueError("give either serial or device")
        return self

    def open(self) -> Camera:
        return V4l2Camera(self.device or device_with_serial(self.serial or ""), self.size, self.format, self.fps)


CameraConfig = Annotated[
    VirtualConfig | ReplayConfig | UeyeConfig | GenicamConfig | V4l2Config, Field(discriminator="driver")
]
