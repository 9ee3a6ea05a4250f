"""Carries a segmentation over to a later frame of a video, if the eye has only shifted."""

from dataclasses import replace

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.segmentation.framing import SEGMENTER_SIDE, cut
from sidelong.recognition.segmentation.segment import Segmentation

SIDE = SEGMENTER_SIDE // 2  # crops are compared at half size, which has less noise
MAX_SHIFT = 2.0  # in those pixels, from where the segmenter looked: about a twelfth of the iris's radius
BLOCKS = 15  # along each side of what both show
# In any block, as a share of the crop's spread. A lid or a pupil's edge that moves by 2% of the radius exceeds it.
MAX_CHANGE = 0.1
_MIDDLE = np.full((1, 2), (SIDE - 1) / 2, np.float32)


def followed(found: Segmentation, image: Array) -> Segmentation | None:
    """Every frame is held against the one that was segmented, so small changes cannot add up unseen."""
    if found.crop is None:
        return None
    before, now = cv2.pyrDown(found.crop.pixels), cv2.pyrDown(cut(image, found.crop.from_image, SEGMENTER_SIDE))
    middle, tracked, _ = cv2.calcOpticalFlowPyrLK(before, now, _MIDDLE, None, winSize=(SIDE - 16,) * 2, maxLevel=0)
    if not tracked.all() or np.abs(shift := (middle - _MIDDLE)[0]).max() > MAX_SHIFT:
        return None
    # Each moves half of the way, so that interpolation blurs both alike.
    halfway = (
        cv2.getRectSubPix(crop, (SIDE - 4,) * 2, (_MIDDLE[0] + by).tolist())
        for crop, by in ((before, -shift / 2), (now, shift / 2))
    )
    change = cv2.resize(cv2.absdiff(*halfway), (BLOCKS,) * 2, interpolation=cv2.INTER_AREA)
    if change.max() > MAX_CHANGE * cv2.meanStdDev(before)[1].item():
        return None
    to_maps = found.crop.from_image.copy()
    to_maps[:, 2] -= 2 * shift
    x, y = ((found.to_maps[:, 2] - to_maps[:, 2]) / to_maps[0, 0]).tolist()
    pupil, iris = (replace(each, x=each.x + x, y=each.y + y) for each in (found.pupil, found.iris))
    return replace(found, pupil=pupil, iris=iris, to_maps=to_maps, followed=True)
