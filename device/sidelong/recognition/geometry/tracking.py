"""When a frame of a video may take over the gaze of the frame before."""

import math

from sidelong.recognition.segmentation.contours import EyeGeometry, oblateness

KEY_FRAME_EVERY = 4  # frames. A key frame is unwrapped for both sides, and unless followed has its gaze read afresh
MAX_SHIFT = 0.04  # of the iris's radius: what the eye's rotating by one degree would give
MAX_OBLATENESS = 0.015  # its change; at 50 degrees, that is under one degree too


def has_kept_still(before: EyeGeometry, now: EyeGeometry) -> bool:
    moved = math.dist(before.iris.centre, now.iris.centre) + abs(before.iris.major - now.iris.major)
    return (
        moved < MAX_SHIFT * now.iris.major
        and math.dist(oblateness(before.pupil), oblateness(now.pupil)) < MAX_OBLATENESS
    )
