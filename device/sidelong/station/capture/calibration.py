"""Calibrates the stage against estimated gaze: `yaw = offset + sign * scale * stage angle`."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from statistics import median

from sidelong.errors import InputError
from sidelong.rig.stages.arm import Arm
from sidelong.rig.stages.settings import GrblConfig, ZaberConfig
from sidelong.rig.stages.stage import StageSettings
from sidelong.station.live.frame_loop import FrameLoop
from sidelong.store.datasets.session import Session

FRAMES = 7  # at each stop
MIN_STOPS, MIN_SPAN_DEG = 3, 30.0
MIN_SCALE = 0.2  # below this, gaze does not follow at all
GOOD_SCALE, GOOD_OFFSET_DEG = 0.1, 7.0  # an eye's optical axis is some 5 degrees from where it looks


@dataclass(frozen=True)
class StageCalibration:
    offset_deg: float
    scale: float
    sign: int
    residual_deg: float  # the median stop's distance from the line
    stops: list[dict[str, float]]  # each with its `stage_deg` and median `yaw_deg`
    advice: str
    settings: dict[str, float]  # for the rig file's `stage` table, if that should change


def sweep(
    arm: Arm, moving: FrameLoop, angles: Sequence[float], seconds: float, halt: threading.Event
) -> dict[float, list[float]]:
    """The estimated yaws at each angle that the stage reports. No frame is kept."""
    for angle_deg in angles:
        arm.check(angle_deg)
    yaws = {}
    for angle_deg in angles:
        stage_deg = arm.move_to(angle_deg, halt)
        readings = (observation.reading for observation in moving.observations(seconds, halt))
        yaws[stage_deg] = list(islice((each.gaze.yaw_deg for each in readings if each.gaze and each.template), FRAMES))
    return yaws


def recorded_yaws(session: Session) -> dict[float, list[float]]:
    moving = [[take[0] for take in stop.takes] for stop in session.stops if stop.takes]
    return {shots[0].stage_deg: [shot.yaw_deg for shot in shots if shot.yaw_deg is not None] for shots in moving}


def calibrate(yaws: Mapping[float, Sequence[float]], stage: StageSettings | None = None) -> StageCalibration:
    """Fits a Theil-Sen line, which tolerates the large gaze errors near the front."""
    points = sorted((stage_deg, median(seen)) for stage_deg, seen in yaws.items() if seen)
    if len(points) < MIN_STOPS or points[-1][0] - points[0][0] < MIN_SPAN_DEG:
        raise InputError(f"Calibrating needs an eye at {MIN_STOPS} stops or more, over {MIN_SPAN_DEG:g} degrees")
    slope = median((y2 - y1) / (x2 - x1) for (x1, y1), (x2, y2) in combinations(points, 2))
    offset = median(y - slope * x for x, y in points)
    faults = _faults(slope, offset)
    return StageCalibration(
        offset_deg=round(offset, 2),
        scale=round(abs(slope), 3),
        sign=-1 if slope < 0 else 1,
        residual_deg=round(median(abs(offset + slope * x - y) for x, y in points), 2),
        stops=[{"stage_deg": x, "yaw_deg": round(y, 2)} for x, y in points],
        advice=" ".join(faults) or "Gaze follows the stage.",
        settings=_corrected(stage, slope, offset) if faults and abs(slope) >= MIN_SCALE else {},
    )


def _faults(slope: float, offset: float) -> list[str]:
    if abs(slope) < MIN_SCALE:
        return ["Gaze does not follow the stage: the camera does not move, or the subject's eye follows it."]
    found = {
        "The stage turns the other way, or the picture is mirrored.": slope < 0,
        f"The camera turns {abs(slope):.2f} degrees for each of the stage's.": abs(abs(slope) - 1) > GOOD_SCALE,
        f"At the stage's zero, the eye is seen from {offset:+.0f} degrees.": abs(offset) > GOOD_OFFSET_DEG,
    }
    return [fault for fault, holds in found.items() if holds]


def _corrected(stage: StageSettings | None, slope: float, offset: float) -> dict[str, float]:
    if not isinstance(stage, (ZaberConfig, GrblConfig)):
        return {}
    key = "steps_per_deg" if isinstance(stage, ZaberConfig) else "mm_per_deg"
    per_deg = getattr(stage, key) / slope
    return {key: round(per_deg, 4), "frontal": round(stage.frontal - offset * per_deg, 3)}
