"""Learns what is fixed in a camera, such as dirt and uneven pixels, as the mean fine detail of many different eyes."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.segmentation.contours import EyeGeometry
from sidelong.recognition.segmentation.segment import Segmentation

LEARNING_RADII = (
    1.9  # iris radii that are learnt from. Further out may be a wall, which is fixed but is not the camera's
)
DETAIL = 0.07  # iris radii: the blur that separates detail from lighting
DARK = 8.0  # grey levels added before taking logarithms, so that noise in the pupil stays small
CLIP = 0.15  # of the logarithm: lashes and glints count for no more
MIN_EYES = 10  # on a pixel, before its mean is trusted. With fewer it would be a picture of somebody
MEMORY = 48  # eyes, after which a pixel's earlier ones fade
SIGNIFICANCE = 2.0  # a patch's mean is kept as far as its power exceeds this many times what chance would give it
MIN_CONTRAST = 0.008  # a fainter pattern is left in: eyes that all lie on the same pixels share 0.005
MIN_STRENGTH = 0.3
WORST_AREA_SHARE = 0.3  # of the area; the lids of people who all stand in one place mark less than this


def _high_pass(logarithms: Array) -> Array:
    return logarithms - cv2.blur(logarithms, (7, 7))


@dataclass(frozen=True, eq=False)
class FlatField:
    gains: Array = field(repr=False)  # the logarithm of each pixel's gain over its neighbours'; 0 where none is known
    contrast: float  # their local root mean square, which WORST_AREA_SHARE of the area exceeds

    def __bool__(self) -> bool:
        """Whether the pattern is strong enough to remove."""
        return self.contrast >= MIN_CONTRAST and self._prepared[1].size > 0

    @cached_property
    def _prepared(self) -> tuple[tuple[slice, slice], Array]:
        left, top, width, height = cv2.boundingRect((self.gains != 0).view(np.uint8))
        window = slice(top, top + height), slice(left, left + width)
        return window, _high_pass(self.gains[window]) if width else self.gains[window]

    def strength_in(self, image: Array) -> float:
        """About 1 if the image shows this pattern, and about 0 once the glass has been wiped."""
        if image.shape != self.gains.shape or not self:
            return 0.0
        window, expected = self._prepared
        seen = _high_pass(cv2.log(image[window] + np.float32(DARK)))
        weighted = expected * ((np.abs(seen) < CLIP) & (image[window] < 250))
        return float(np.vdot(weighted, seen) / (np.vdot(weighted, expected) + 1e-9))

    def removed_from(self, image: Array) -> Array:
        """Removes only as much as the image shows. Removing a pattern that has gone would add its negative."""
        if (strength := min(self.strength_in(image), 1.5)) < MIN_STRENGTH:
            return image
        (window, _), cleaned = self._prepared, image.copy()
        flat = cv2.multiply(image[window] + np.float32(DARK), cv2.exp(self.gains[window] * -strength))
        cleaned[window] = np.where(image[window] == 255, 255, np.rint(np.clip(flat - DARK, 0, 255)))
        return cleaned


class FlatFieldLearner:
    """Averages the detail of many images. Add each eye in each place only once, or its own pattern is learnt."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._count, self._mean, self._square = np.zeros((3, *shape), np.float32)

    def add(self, image: Array, found: Segmentation, eye: EyeGeometry) -> None:
        radius = eye.iris.major
        left, top = np.maximum(eye.iris.centre - LEARNING_RADII * radius, 0).astype(int)
        window = (
            slice(top, int(eye.iris.y + LEARNING_RADII * radius)),
            slice(left, int(eye.iris.x + LEARNING_RADII * radius)),
        )
        pixels = image[window]
        points = (np.indices(pixels.shape)[::-1].transpose(1, 2, 0) + np.array([left, top])).astype(np.float32, "C")
        # People stand in much the same place, so the edges that every eye has would be learnt too. Each region
        # between them is therefore measured against its own lighting.
        opening, iris, pupil = found.sample(found.opening, points), eye.iris.level(points), eye.pupil.level(points)
        within = (opening > 0.9) & (found.sample(found.clear, points) > 0.5)
        margin = 0.05 * radius / eye.pupil.major
        regions = (within & (pupil < 1 - margin), within & (pupil > 1 + margin) & (iris < 0.92))
        logarithms, exposed = cv2.log(pixels + np.float32(DARK)), (pixels > 3) & (pixels < 250)
        detail, used = np.zeros_like(logarithms), np.zeros_like(logarithms)
        skin = cv2.distanceTransform((opening < 0.1).view(np.uint8), cv2.DIST_L2, 3) > 0.12 * radius
        for region in (*regions, within & (iris > 1.08), skin & (iris < LEARNING_RADII)):
            weight = (region & exposed).astype(np.float32)
            total, share = (cv2.GaussianBlur(each, (0, 0), DETAIL * radius) for each in (logarithms * weight, weight))
            weight *= share > 0.6
            detail += weight * np.clip(logarithms - total / (share + 1e-6), -CLIP, CLIP)
            used += weight
        self._count[window] = np.minimum(self._count[window] + used, MEMORY)
        rate = used / np.maximum(self._count[window], 1)
        self._mean[window] += rate * (detail - self._mean[window])
        self._square[window] += rate * (detail * detail - self._square[window])

    def flat_field(self, earlier: FlatField | None = None) -> FlatField | None:
        """Returns None until enough eyes have been seen. Pixels with too few keep the gains of `earlier`."""
        known = (self._count >= MIN_EYES).astype(np.float32)
        if known.sum() < 2000:
            return earlier
        power = self._mean * self._mean
        by_chance = (self._square - power) / np.maximum(self._count - 1, 1)
        power, by_chance = (cv2.blur(each * known, (15, 15)) for each in (power, by_chance))
        gains = known * self._mean * np.maximum(1 - SIGNIFICANCE * by_chance / (power + 1e-12), 0)
        if earlier is not None and earlier.gains.shape == self.shape:
            gains = np.where(known, gains, earlier.gains)
            known = np.maximum(known, earlier.gains != 0)
        contrast = max(float(np.quantile(cv2.blur(gains * gains, (31, 31))[known > 0], 1 - WORST_AREA_SHARE)), 0) ** 0.5
        return FlatField(gains * (contrast >= MIN_CONTRAST), contrast)
