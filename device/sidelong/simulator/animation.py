"""Animates a living eye: pupil unrest, saccades and blinks. Tracing each frame is too slow, so one image is warped."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.simulator.behaviour import Moment
from sidelong.simulator.globe import CLEAR_ZONE_MM
from sidelong.simulator.render import Picture, render
from sidelong.simulator.scene import Eye, Scene

LID_STEPS = 2  # from open to shut; each is traced when first needed


class Animation:
    def __init__(self, eye: Eye, scene: Scene) -> None:
        self.eye, self.scene = eye, replace(scene, noise=0.0)
        self.picture: Picture = render(eye, self.scene)
        self._by_lid_step = {0: self.picture.image}

    def light(self, moment: Moment) -> Array:
        """Returns the noise-free image at this moment, in units of full scale."""
        if step := round(moment.closure * LID_STEPS):
            return self._closed(step) * np.float32(1 / 255)
        image = self.picture.image * np.float32(1 / 255)
        if moment != Moment():
            pixels, dilating, turning = self._warp_fields
            shift = np.multiply(moment.shift_mm, self.scene.view.px_per_mm, dtype=np.float32)
            shift[0] *= np.cos(np.radians(self.scene.view.yaw_deg))
            at = pixels - np.float32(moment.dilation) * dilating - turning * shift
            left, top = pixels[0, 0].astype(int)
            image[top : top + at.shape[0], left : left + at.shape[1]] = cv2.remap(image, at, None, cv2.INTER_CUBIC)
        return image

    def _closed(self, step: int) -> Array:
        if step not in self._by_lid_step:
            upper, lower = self.scene.upper_lid_mm, self.scene.lower_lid_mm
            lowered = replace(self.scene, upper_lid_mm=upper - (upper + lower) * step / LID_STEPS)
            self._by_lid_step[step] = render(self.eye, lowered).image
        return self._by_lid_step[step]

    @cached_property
    def _warp_fields(self) -> tuple[Array, Array, Array]:
        """Returns the pixels between the lids, and their displacement per unit of dilation and of gaze shift."""
        left, top, width, height = cv2.boundingRect(self.picture.opening.astype(np.uint8))
        box = np.s_[top : top + height, left : left + width]
        pixels = np.dstack(np.meshgrid(left + np.arange(width), top + np.arange(height))).astype(np.float32)
        pupil, limbus = Ellipse.through(self.picture.pupil), Ellipse.through(self.picture.limbus)
        from_pupil, from_limbus = np.maximum(pupil.level(pixels), 1e-3), limbus.level(pixels)
        root = CLEAR_ZONE_MM / self.eye.anatomy.limbus_radius if self.scene.contact_lens == "patterned" else 1.0
        past_pupil, to_root = np.maximum(from_pupil - 1, 0) * pupil.major, np.maximum(root - from_limbus, 0)
        stretch = 1 - past_pupil / (past_pupil + to_root * limbus.major + 1e-3)
        dilating = (pixels - pupil.centre) * (stretch / np.maximum(from_pupil, 1))[..., None]
        # Lids, lashes and glints stay where they are.
        inner = cv2.erode(self.picture.clear.astype(np.float32), np.ones((5, 5)))
        moving = cv2.GaussianBlur(inner, (0, 0), 1.5)[box][..., None]
        return pixels, (dilating * moving).astype(np.float32), np.repeat(moving, 2, axis=2)
