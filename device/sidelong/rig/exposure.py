"""Sets the exposure by the iris's brightness. Skin, sclera and glints have no say."""

import numpy as np

from sidelong.recognition.pipeline import Reading
from sidelong.recognition.relief import CLEAR_ODDS
from sidelong.rig.settings import ExposureConfig

LEAST_MS = 0.02
CLOSE_ENOUGH = 1.15  # a change costs the frames that are on their way
MOST_STEP = 2.0
PATIENCE_S = 2.0  # longer than a blink


def iris_level(reading: Reading) -> float | None:
    if reading.strip is None or not (clear := reading.strip.clear[::4, ::4] > CLEAR_ODDS).any():
        return None
    return float(np.median(reading.strip.pixels[::4, ::4][clear]))


def next_exposure_ms(config: ExposureConfig, exposure_ms: float, level: float | None, unseen_s: float) -> float:
    """`level` is the iris's median grey at `exposure_ms`; `unseen_s` is the time since an iris was last in view."""
    if not config.auto or (level is None and unseen_s > PATIENCE_S):
        return config.ms
    wanted = 1.0 if level is None else config.iris_level / max(level, 1.0)
    if 1 / CLOSE_ENOUGH < wanted < CLOSE_ENOUGH:
        return exposure_ms
    return float(np.clip(exposure_ms * np.clip(wanted, 1 / MOST_STEP, MOST_STEP), LEAST_MS, config.most_ms))
