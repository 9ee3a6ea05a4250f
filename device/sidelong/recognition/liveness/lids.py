"""The lids against the iris: lashes that come down over it, and an iris that moves between them."""

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.liveness.crop import RADIUS_PX, SIDE, Crop, detail
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.recognition.segmentation.framing import cut

STEPS = (np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2) / RADIUS_PX  # each row's or column's place, in iris radii
TUFTS = np.linspace(-1.25, 1.25, 11)  # where along the lid its lashes are followed, in the iris's half widths
TUFT_WIDTH_PX, TUFT_HEIGHT_PX, SIDEWAYS_PX, UPWARDS_PX = 12, 28, 12, 12
DROPS_PX = np.arange(-UPWARDS_PX, round(2.3 * RADIUS_PX))
SAME_LASHES, BETTER_FIT, SAME_LID = 0.35, 0.015, 0.6  # correlations
SKIN_FIT = 0.1  # the skin behind the lashes stays, and may fit that much better where it was
# In iris radii. A lid hangs between the eye's corners, so its middle sags below its ends as it closes.
MIN_DROP, SAGS, SLANTS = 0.3, (0.0, 0.07, 0.14, 0.22, 0.3, 0.4, 0.5, 0.62), np.linspace(-0.45, 0.45, 9)
BENT_PRINT = 2  # so many of the sags are within a bent print's reach
_ALONG = TUFTS / TUFTS[-1]
SHAPES_PX = np.rint([[RADIUS_PX * (t * _ALONG - sag * _ALONG**2) for t in SLANTS] for sag in SAGS]).astype(int)
REACH = 0.45  # how far a lid is looked for between two frames of a turn


def lid_margins(crop: Crop) -> tuple[float, float]:
    """The top and bottom of the opening, in iris radii below the middle of the limbus."""
    down = crop.eye.iris.centre + crop.eye.iris.major * np.dstack(np.meshgrid(np.linspace(-0.5, 0.5, 5), STEPS))
    rows = STEPS[crop.found.sample(crop.found.opening, down).mean(1) > 0.5]
    return (float(rows[0]), float(rows[-1])) if len(rows) else (0.0, 0.0)


def lid_drop(open_eye: Crop, image: Array, pupil: Ellipse | None) -> float:
    """How many iris radii lower `image` shows this eye's own upper lashes, which no card or hand brings along; or 0.

    Jerking a print down moves them too. So they must have come nearer the `pupil`, if one was found, or have gone
    further in the middle of the lid than at its ends.
    """
    fits = _lash_fits(open_eye, cut(image, open_eye.to_pixels, SIDE))
    lowered = fits * (DROPS_PX >= MIN_DROP * RADIUS_PX)
    sag, at = np.unravel_index(lowered.argmax(), fits.shape)
    drop = float(DROPS_PX[at] / RADIUS_PX)
    if lowered.max() < max(SAME_LASHES, fits.max() - SKIN_FIT):
        return 0.0
    if pupil:
        was = open_eye.eye.pupil
        shrunk = max(1 - pupil.matrix[1, 1] / was.matrix[1, 1], 0)  # as a print does that leans or backs away
        if drop - (pupil.y - was.y) / open_eye.eye.iris.major - shrunk > MIN_DROP:
            return drop
    return drop if lowered.max() > lowered[:BENT_PRINT].max() + BETTER_FIT and SAGS[sag] < drop / 2 else 0.0


def _lash_fits(open_eye: Crop, now: Array) -> Array:
    """The mean correlation with which the upper lashes are found in `now`, for each of `SAGS` and `DROPS_PX`."""
    before, after = _upright_lines(open_eye.pixels), _upright_lines(now)
    iris, top = open_eye.eye.iris, lid_margins(open_eye)[0]
    busy = cv2.blur(np.minimum(np.abs(before), 0.1), (2 * TUFT_WIDTH_PX, TUFT_HEIGHT_PX))
    near_lid = (np.abs(STEPS - (top - 0.15)) < 0.5) & (iris.y + iris.major * (STEPS - 0.15) > 0)
    margin = np.abs(SHAPES_PX).max()
    fits = np.zeros((len(TUFTS), SIDE + 2 * margin, 2 * SIDEWAYS_PX + 1), np.float32)
    for tuft, fit in zip(TUFTS, fits, strict=True):
        middle = round(SIDE / 2 + tuft * RADIUS_PX * iris.matrix[0, 0] / iris.major)
        left, right = middle - TUFT_WIDTH_PX // 2, middle + TUFT_WIDTH_PX // 2
        row = max(int((busy[:, middle] * near_lid).argmax()) - TUFT_HEIGHT_PX // 2, UPWARDS_PX)
        lashes = before[row : row + TUFT_HEIGHT_PX, left:right]
        if lashes.std() > 0.003:
            searched = after[row - UPWARDS_PX :, left - SIDEWAYS_PX : right + SIDEWAYS_PX]
            found = cv2.matchTemplate(searched, lashes, cv2.TM_CCOEFF_NORMED)
            fit[margin : margin + len(found)] = cv2.dilate(found, np.ones((3, 3)))  # lashes sway as the lid moves
    rows = margin + SHAPES_PX[..., None] + np.arange(len(DROPS_PX))
    return fits[np.arange(len(TUFTS))[:, None], rows].mean(2).max((1, 3))


def _upright_lines(pixels: Array) -> Array:
    """Lashes, without the level edge that a lid shares with any cover."""
    logs = cv2.GaussianBlur(cv2.log(pixels.astype(np.float32) + 8), (0, 0), 0.3, sigmaY=0.7)
    return logs - cv2.blur(logs, (5, 1))


def slip(first: Crop, last: Crop) -> tuple[Array, Array] | None:
    """How far the upper and the lower lid have moved against the pupil, in iris radii. None if either is lost."""
    before, after = _coarse(first.pixels), _coarse(last.pixels)
    top, bottom = lid_margins(first)
    first_pupil, last_pupil = ((c.eye.pupil.centre - c.eye.iris.centre) / c.eye.iris.major for c in (first, last))
    (upper_fit, upper), (lower_fit, lower) = (_found(before, after, y, REACH) for y in (top - 0.3, bottom + 0.3))
    if min(upper_fit, lower_fit) < SAME_LID:
        return None
    return upper + first_pupil - last_pupil, lower + first_pupil - last_pupil


def _coarse(pixels: Array) -> Array:
    return detail(cv2.pyrDown(pixels), 0.5, 2.5)


def _found(before: Array, after: Array, y: float, reach: float) -> tuple[float, Array]:
    """The correlation and the shift, in iris radii, with which a band of `before` about `y` is best found again."""
    radius, middle = RADIUS_PX / 2, len(before) // 2
    row, tall, wide, slack = (
        round(middle + y * radius),
        round(0.28 * radius),
        round(0.9 * radius),
        round(reach * radius),
    )
    top, left = max(row - tall - slack, 0), max(middle - wide - slack, 0)
    band = before[row - tall : row + tall, middle - wide : middle + wide]
    fits = cv2.matchTemplate(after[top : row + tall + slack, left : middle + wide + slack], band, cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, down) = cv2.minMaxLoc(fits)
    return best, np.array([left + x - (middle - wide), top + down - (row - tall)]) / radius
