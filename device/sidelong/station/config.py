"""A rig's TOML file."""

from collections.abc import Sequence
from ipaddress import IPv4Address
from pathlib import Path
from typing import Literal

from pydantic import Field, IPvAnyAddress, ValidationError, field_validator, model_validator

from sidelong.errors import InputError
from sidelong.recognition.methods import METHODS, require_fit_to_decide
from sidelong.recognition.published.names import RECIPES
from sidelong.recognition.threshold import DEFAULT_FMR, FMR_RANGE
from sidelong.rig.settings import CameraConfig, ManualConfig, StageConfig, VirtualConfig, VirtualStageConfig
from sidelong.store.session import CameraName, Plan
from sidelong.validation import Place, Strict, first_fault, not_one_of, read_toml

DEFAULT_PORT = 8750
CONSENT = "I agree that pictures of my eye are taken and kept for iris research, and I can have them erased."


class AttemptConfig(Strict):
    fmr: float = Field(DEFAULT_FMR, ge=FMR_RANGE[0], le=FMR_RANGE[1])
    frames: int = Field(8, ge=1, le=200, description="Usable frames to enrol from, or to try before rejecting")
    seconds: float = Field(10, gt=0, le=300)
    camera: CameraName = "moving"
    free_failures: int = Field(5, ge=1, description="In a row, before further tries must wait")


class CaptureConfig(Plan):
    consent: str = Field(CONSENT, min_length=1, max_length=4000)
    seconds: float = Field(30, gt=0, le=3600, description="Without a good frame, before the stop is left for later")

    def plan(self, angles: Sequence[float] | None, frames: int | None) -> Plan:
        """This one, but for what is given."""
        try:
            return Plan(
                angles=self.angles if angles is None else tuple(angles),
                frames=self.frames if frames is None else frames,
            )
        except ValidationError as error:
            raise InputError(first_fault(error)) from error


class TlsConfig(Strict):
    certificate: Place
    key: Place
    names: tuple[str, ...] = Field(min_length=1, description="By which browsers reach the station")


class RigConfig(Strict):
    camera: CameraConfig
    frontal: CameraConfig | None = None
    stage: StageConfig | None = None
    attempt: AttemptConfig = AttemptConfig()
    capture: CaptureConfig = CaptureConfig()
    host: IPvAnyAddress = IPv4Address("127.0.0.1")
    port: int = Field(DEFAULT_PORT, ge=1, le=65535)
    tls: TlsConfig | None = None
    data: Place | None = None
    models: Place | None = None
    backend: Literal["auto", "onnxruntime", "tensorrt"] = "auto"
    pipeline: str = "default"

    @field_validator("pipeline")
    @classmethod
    def _fit_to_decide(cls, name: str) -> str:
        if name not in METHODS and name not in RECIPES:
            raise ValueError(not_one_of(name, list(METHODS)))
        require_fit_to_decide(name)
        return name

    @model_validator(mode="after")
    def _parts_agree(self) -> "RigConfig":
        if not (self.host.is_loopback or self.tls):
            raise ValueError(f"host {self.host} can be reached from other machines, so it needs a [tls] table")
        if self.attempt.camera not in self.cameras:
            raise ValueError("attempt.camera is 'frontal', but there is no [frontal] table")
        first, second = ((c and c.driver, getattr(c, "serial", None)) for c in (self.camera, self.frontal))
        if first[1] and first == second:
            raise ValueError(f"camera.serial and frontal.serial are both {first[1]}")
        if isinstance(self.stage, VirtualStageConfig) and not isinstance(self.camera, VirtualConfig):
            raise ValueError("stage.driver 'virtual' moves only a virtual camera; the nearest for this one is 'manual'")
        low, high = self.arm.limits_deg
        if "angles" in self.capture.model_fields_set and (
            past := [a for a in self.capture.angles if not low <= a <= high]
        ):
            valid = min(max(past[0], low), high)
            raise ValueError(f"capture.angles: {past[0]:g} is past stage.limits_deg; the nearest valid is {valid:g}")
        return self

    @property
    def address(self) -> str:
        name = self.tls.names[0] if self.tls else str(self.host)
        return f"{'https' if self.tls else 'http'}://{f'[{name}]' if ':' in name else name}:{self.port}"

    @property
    def cameras(self) -> dict[CameraName, CameraConfig]:
        return {"moving": self.camera, "frontal": self.frontal} if self.frontal else {"moving": self.camera}

    @property
    def arm(self) -> StageConfig:
        return self.stage or (VirtualStageConfig() if isinstance(self.camera, VirtualConfig) else ManualConfig())


def virtual_rig() -> RigConfig:
    return RigConfig(camera=VirtualConfig(), frontal=VirtualConfig())


def read_config(path: Path) -> RigConfig:
    return read_toml(path, RigConfig)
