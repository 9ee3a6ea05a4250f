"""Opens the camera or stage driver that the rig file names."""

from sidelong.rig.cameras.camera import Camera, UprightCamera
from sidelong.rig.cameras.settings import CameraConfig, VirtualConfig
from sidelong.rig.cameras.virtual import VirtualCamera
from sidelong.rig.seat import Seat
from sidelong.rig.stages.settings import StageConfig, VirtualStageConfig
from sidelong.rig.stages.stage import Stage
from sidelong.rig.stages.virtual import VirtualStage


def open_camera(config: CameraConfig, seat: Seat, frontal: bool = False) -> Camera:
    camera = VirtualCamera(seat, frontal) if isinstance(config, VirtualConfig) else config.open()
    return UprightCamera(camera, config.rotate, config.flip) if config.rotate or config.flip != "none" else camera


def open_stage(config: StageConfig, seat: Seat) -> Stage:
    return VirtualStage(seat, config.speed_deg_s) if isinstance(config, VirtualStageConfig) else config.open()
