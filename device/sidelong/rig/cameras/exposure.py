"""Auto-exposure from the iris's brightness, ignoring glints and the rest of the frame."""

import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.encoding.illumination import CLEAR_PROBABILITY
from sidelong.recognition.pipeline import Reading
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.rig.cameras.camera import ExposureConfig

MIN_MS = 0.02
SATURATED = 250
DEADBAND = 1.15  # a ratio; each change discards the frames already buffered
MAX_SURROUND = 200
MAX_STEP = 2.0
TIMEOUT_S = 2.0  # longer than a blink


def iris_level(reading: Reading) -> float | None:
    if reading.strip is None or not (clear := reading.strip.clear[::4, ::4] > CLEAR_PROBABILITY).any():
        return None
    return float(np.median(reading.strip.pixels[::4, ::4][clear]))


def surround_level(config: ExposureConfig, image: Array, iris: Ellipse) -> float:
    """Returns the brightness of the sclera and lids, scaled to reach the iris's target before they burn out."""
    x, y = (
        np.clip(iris.centre + 1.5 * (iris.points(64) - iris.centre), 0, np.subtract(image.shape[::-1], 1)).astype(int).T
    )
    return float(np.median(image[y, x])) * config.iris_level / MAX_SURROUND


def _while_searching(config: ExposureConfig, exposure_ms: float, unseen_s: float, frame_level: float) -> float:
    """With no iris in view, uses the whole frame's brightness, as no iris can be found in a saturated frame."""
    if frame_level >= SATURATED:
        return max(exposure_ms / MAX_STEP, MIN_MS)
    may_return = unseen_s > TIMEOUT_S and frame_level * config.ms / exposure_ms < SATURATED / DEADBAND
    return config.ms if may_return else exposure_ms


def next_exposure_ms(
    config: ExposureConfig, exposure_ms: float, level: float | None, unseen_s: float, image: Array
) -> float:
    """`level` is the iris's median grey at `exposure_ms`; `unseen_s` is the time since an iris was last in view."""
    if not config.auto:
        return config.ms
    if level is None:
        return _while_searching(config, exposure_ms, unseen_s, float(np.median(image[::16, ::16])))
    wanted = config.iris_level / max(level, 1.0)
    if 1 / DEADBAND < wanted < DEADBAND:
        return exposure_ms
    return float(np.clip(exposure_ms * np.clip(wanted, 1 / MAX_STEP, MAX_STEP), MIN_MS, config.most_ms))
