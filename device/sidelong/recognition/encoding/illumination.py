"""Normalises a strip's illumination, leaving the pattern that the encoders read.

1. Mask the cells that are hidden or have no texture.
2. From the log of the brightness, subtract its local mean and the shadows of the lids.
3. Mask outliers, repeat step 2 without them, and divide by a robust standard deviation.
"""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.encoding.loops import subtract_fitted
from sidelong.recognition.geometry.unwrap import Strip
from sidelong.recognition.native.filters import gaussian_taps, median, quantile, symmetric_filter

CLEAR_PROBABILITY = 0.65
LIGHTING_BLUR = 7.0, 2.5  # the blur that gives the illumination. Each blur here is a sigma in columns, and one in rows
MIN_TEXTURE, MIN_TEXTURE_SHARE = 0.25, 0.08  # in grey levels, and of this iris's own
SATURATED = 254.5
MEDIAN_TO_SIGMA = 1.48  # a normal's standard deviation over its median absolute value
# In robust standard deviations. Where shadows are left in, the outlier limit must also catch their darkest part.
OUTLIER, OUTLIER_WITH_SHADOWS, CLIP = 5.0, 3.5, 2.0

SHADOW_BLURS = (6.0, 3.0), (2.5, 1.1)  # a shadow is modelled as the blurred occlusions: a wide part, and a narrow rim
SHADOW_COLUMNS = 10.0  # the sigma over which a shadow's depth is fitted
SHADOW_RIDGE = 0.003  # regularises that depth towards 0 far from any occlusion
MAX_RIM_SHADOW = 0.22  # a cell deeper in the narrow rim is masked
RAY_ROWS = 6.0  # the sigma along the radius over which a ray is estimated


@dataclass(frozen=True)
class NormalisedContrast:
    values: Array = field(repr=False)  # local contrast in robust standard deviations; 0 where not usable
    usable: Array = field(repr=False)  # 1 or 0
    contrast: float  # that standard deviation, as a share of the brightness


def blurred_around(values: Array, across: float, down: float) -> Array:
    """Gaussian blur that wraps from the strip's last column to its first."""
    return symmetric_filter(values, gaussian_taps(across), gaussian_taps(down), True)


def normalised_contrast(strip: Strip, without_shadows: bool = True) -> NormalisedContrast:
    """The lids' shadows lie alike on everyone's iris, so impostors agree on them unless they are removed."""
    usable = strip.clear > CLEAR_PROBABILITY
    shadows = [blurred_around(~usable, *blur) for blur in SHADOW_BLURS] if without_shadows else []
    usable &= ~_textureless(strip.pixels, usable)
    if shadows:
        usable &= shadows[-1] < MAX_RIM_SHADOW
    brightness, local = np.log(strip.pixels + 10), _MaskedFit(usable)
    shadows = [local.without_mean(shadow) for shadow in shadows]
    sizes = np.abs(local.without_lighting(brightness, shadows))
    contrast = MEDIAN_TO_SIGMA * (typical := median(sizes, usable)) + 1e-6
    usable &= sizes < (OUTLIER if shadows else OUTLIER_WITH_SHADOWS) * contrast  # fine lashes and glints
    local = _MaskedFit(usable)
    values = (local.without_lighting(brightness, shadows) * (local.mask / contrast)).clip(-CLIP, CLIP)
    return NormalisedContrast(values, local.mask, contrast if typical else 0.0)


def _textureless(pixels: Array, usable: Array) -> Array:
    """Saturated, smeared or painted patches and their surroundings, whose shading would give any iris the same bits."""
    wrapped = cv2.copyMakeBorder(pixels, 0, 0, 2, 2, cv2.BORDER_WRAP)
    texture = blurred_around(cv2.absdiff(2 * pixels, wrapped[:, 4:] + wrapped[:, :-4]), 3.0, 1.0)
    floor = max(MIN_TEXTURE_SHARE * quantile(texture, 0.8, usable), MIN_TEXTURE)
    flat = usable & ((texture < floor) | (pixels > SATURATED))
    return blurred_around(flat, 4.0, 1.5) >= 0.1 if flat.any() else flat


class _MaskedFit:
    """Fits the lighting to the usable cells alone."""

    def __init__(self, usable: Array) -> None:
        self.mask = usable.astype(np.float32)
        self._weight = blurred_around(self.mask, *LIGHTING_BLUR) + 1e-4

    def without_mean(self, values: Array) -> Array:
        return values - blurred_around(values * self.mask, *LIGHTING_BLUR) / self._weight

    def without_lighting(self, brightness: Array, shadows: list[Array]) -> Array:
        """Each shadow is fitted by least squares, with a depth that changes slowly round the iris."""
        detail = self.without_mean(brightness)
        for shadow in shadows:
            subtract_fitted(detail, shadow, self.mask, gaussian_taps(SHADOW_COLUMNS), SHADOW_RIDGE)
        return detail


def without_rays(strip: Strip) -> Strip:
    """Divides out whatever runs unchanged from the pupil to the limbus. That includes the iris's own long furrows."""
    for _ in range(2):  # strong rays are clipped in the contrast map, so one pass leaves some
        found = normalised_contrast(strip)
        values, weight = (cv2.GaussianBlur(each, (1, 0), 1, sigmaY=RAY_ROWS) for each in (found.values, found.usable))
        strip = replace(strip, pixels=(strip.pixels + 10) * np.exp(-found.contrast * values / (weight + 1e-3)) - 10)
    return strip
