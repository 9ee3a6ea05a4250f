"""A rig's TOML file."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationError, ValidationInfo

from sidelong.errors import InputError
from sidelong.recognition.threshold import DEFAULT_FMR, FMR_RANGE
from sidelong.rig.camera import Camera
from sidelong.rig.replay import ReplayCamera
from sidelong.rig.virtual import Sitting, VirtualCamera
from sidelong.validation import Strict, first_fault

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

DEFAULT_PORT = 8750


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


Place = Annotated[Path, AfterValidator(_beside_the_file)]


class VirtualConfig(Sitting):
    driver: Literal["virtual"] = "virtual"
    fps: float = Field(10, gt=0, le=1000)

    def open(self) -> Camera:
        return VirtualCamera(Sitting(subject=self.subject, angle_deg=self.angle_deg))


class ReplayConfig(Strict):
    driver: Literal["replay"]
    folder: Place
    fps: float = Field(10, gt=0, le=1000)

    def open(self) -> Camera:
        return ReplayCamera(self.folder)


class AttemptConfig(Strict):
    fmr: float = Field(DEFAULT_FMR, ge=FMR_RANGE[0], le=FMR_RANGE[1])
    frames: int = Field(8, ge=1, le=200, description="Usable frames to enrol from, or to try before rejecting")
    seconds: float = Field(10, gt=0, le=300)


class RigConfig(Strict):
    camera: VirtualConfig | ReplayConfig = Field(discriminator="driver")
    attempt: AttemptConfig = AttemptConfig()
    port: int = Field(DEFAULT_PORT, ge=1, le=65535)
    data: Place | None = None
    models: Place | None = None


def read_config(path: Path) -> RigConfig:
    try:
        return RigConfig.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")), context=path.parent)
    except ValidationError as error:
        raise InputError(f"{path}: {first_fault(error)}") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error
