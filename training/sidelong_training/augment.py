"""Random augmentation, which stands in for the cameras that the simulator does not model."""

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.recognition.segmentation.framing import standardised
from sidelong.simulator.noise import log_uniform


def jittered_window(rng: Generator, centre: Array, scale: float, side: int, shift_px: float, turn_deg: float) -> Array:
    """Like `framing.window`, shifted, turned and, half of the time, mirrored."""
    angle = np.radians(rng.normal(0, turn_deg))
    linear = scale * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear[0] *= rng.choice([-1, 1])
    return np.column_stack([linear, (side - 1) / 2 + rng.normal(0, shift_px, 2) - linear @ centre])


def random_frame_edge(rng: Generator, image: Array, labels: Array, reach: float) -> tuple[Array, Array]:
    """Sometimes ends the frame early, up to `reach` of the way in, and fills the rest as `framing.cut` would."""
    if rng.random() > 0.25:
        return image, labels
    side = len(image)
    top, bottom, left, right = (int(side * reach * rng.random() * (rng.random() < 0.5)) for _ in range(4))
    kept = np.s_[top : side - bottom, left : side - right]
    fill = cv2.BORDER_REPLICATE if rng.random() < 0.75 else cv2.BORDER_CONSTANT
    return (
        cv2.copyMakeBorder(image[kept], top, bottom, left, right, fill, value=[int(rng.choice([0, 0, 128]))] * 4),
        cv2.copyMakeBorder(labels[kept], top, bottom, left, right, cv2.BORDER_CONSTANT, value=0),
    )


def restyled(rng: Generator, crop: Array) -> Array:
    """Applies a random tone curve, shading, sharpness and noise, and standardises the result for a network."""
    return standardised(restyled_alike(rng, crop[..., None])[..., 0])


def restyled_alike(rng: Generator, crops: Array) -> Array:
    """Applies the same random changes, noise included, to each crop along the last axis."""
    size, shape = crops.shape[1::-1], crops.shape  # OpenCV drops a last axis of length 1
    image = (crops.astype(np.float32) / 255 + 0.004) ** log_uniform(rng, 0.55, 1.7)
    shading = np.exp(rng.normal(0, rng.uniform(0, 0.16), (3, 3))).astype(np.float32)
    image *= cv2.resize(shading, size, interpolation=cv2.INTER_CUBIC)[..., None]
    if rng.random() < 0.25:  # highlights roll off
        image = np.tanh(image * float(rng.uniform(0.6, 1.6) / image.mean()))
    if rng.random() < 0.12:  # the eye moved during the exposure
        image = cv2.blur(image, (3, 1) if rng.random() < 0.5 else (1, 3)).reshape(shape)
    if rng.random() < 0.5:
        image += rng.uniform(-1, 0.8) * (image - cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 1.5)).reshape(shape))
    return image + float(image.std() * rng.uniform(0, 0.07)) * rng.standard_normal((*shape[:2], 1), dtype=np.float32)
