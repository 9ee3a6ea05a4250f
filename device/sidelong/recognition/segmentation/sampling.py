"""Interpolates an image around one iris."""

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.native.filters import Layer
from sidelong.recognition.segmentation.ellipse import Ellipse

MAX_SHARP_RADIUS_PX = 140  # a larger iris is blurred first, as it has detail that would alias in the strip


class Sampler(Layer):
    def __init__(self, image: Array, iris: Ellipse) -> None:
        rows, columns = iris.box(1.35, image.shape)
        patch, self.image_shape = image[rows, columns], image.shape
        if iris.major > MAX_SHARP_RADIUS_PX:
            sigma = 0.6 * ((iris.major / MAX_SHARP_RADIUS_PX) ** 2 - 1) ** 0.5
            taps = cv2.getGaussianKernel(2 * round(3 * sigma) + 1, sigma, cv2.CV_32F)
            patch = cv2.sepFilter2D(patch, cv2.CV_32F, taps, taps)
        super().__init__(patch, np.array([[1, 0, -columns.start], [0, 1, -rows.start]]))
