"""What a camera, its lamp or its window adds to every picture. Each flaw applies to any grey image, real or simulated.

A flaw's function draws what stays the same in one camera from `camera`, and what changes between frames from `frame`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator.noise import log_uniform

WAVEFORMS: tuple[Callable[[Array], Array], ...] = (  # from turns to values within -1 and 1
    lambda turns: np.sin(2 * np.pi * turns),
    lambda turns: np.clip(4 * np.sin(2 * np.pi * turns), -1, 1),  # a lamp that is switched
    lambda turns: 2 * (turns % 1) - 1,
    lambda turns: 2 * np.abs(np.sin(np.pi * turns)) - 1,  # rectified mains
)


def _along(shape: tuple[int, ...], angle: float) -> Array:
    """Returns each pixel's distance along a direction. At angle 0 that is its row."""
    y, x = (np.arange(size, dtype=np.float32) for size in shape)
    return np.float32(np.cos(angle)) * y[:, None] + np.float32(np.sin(angle)) * x


def _blurred(values: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma)


def _waveform(camera: Generator, turns: Array) -> Array:
    return WAVEFORMS[camera.integers(len(WAVEFORMS))](turns)


def banding(image: Array, camera: Generator, frame: Generator) -> Array:
    """A ripple on the sensor's supply, added to each row."""
    turns = np.arange(len(image))[:, None] / log_uniform(camera, 3, 30) + frame.random()
    return image + camera.uniform(3, 10) * _waveform(camera, turns)


def flicker(image: Array, camera: Generator, frame: Generator) -> Array:
    """A lamp's ripple under a rolling shutter, which scales each row."""
    turns = np.arange(len(image))[:, None] / log_uniform(camera, 5, 50) + frame.random()
    return image * (1 + camera.uniform(0.04, 0.2) * _waveform(camera, turns))


def slow_flicker(image: Array, camera: Generator, frame: Generator) -> Array:
    """Lamp ripple under a fast rolling shutter, so that only a few bands cross the image."""
    turns = np.arange(len(image))[:, None] / log_uniform(camera, 50, 150) + frame.random()
    return image * (1 + camera.uniform(0.08, 0.2) * np.sin(2 * np.pi * turns))


def interference(image: Array, camera: Generator, frame: Generator) -> Array:
    """Stripes at any slant, from a signal that beats with the pixel clock."""
    turns = _along(image.shape, camera.uniform(0, np.pi)) / log_uniform(camera, 3, 24) + frame.random()
    return image + camera.uniform(3, 10) * _waveform(camera, turns)


def chirp(image: Array, camera: Generator, frame: Generator) -> Array:
    """Stripes whose period drifts across the picture."""
    along = _along(image.shape, camera.choice([0, np.pi / 2, camera.uniform(0, np.pi)]))
    along -= along.min()
    first, last = 1 / camera.uniform(4, 8), 1 / camera.uniform(12, 30)
    turns = along * (first + (last - first) * along / (2 * along.max() + 1)) + frame.random()
    return image + camera.uniform(3, 8) * np.sin(2 * np.pi * turns)


def fringes(image: Array, camera: Generator, frame: Generator) -> Array:
    """Curved moire, or Newton's rings in the cover glass."""
    y, x = (np.arange(size, dtype=np.float32) - size * camera.uniform(-0.5, 1.5) for size in image.shape)
    turns = np.hypot(y[:, None], x) / log_uniform(camera, 6, 18) + frame.uniform(0, 0.2)
    return image * (1 + camera.uniform(0.03, 0.08) * np.sin(2 * np.pi * turns))


def interlacing(image: Array, camera: Generator, frame: Generator) -> Array:
    """Two fields, exposed unequally, between which the eye moved."""
    fields = image.copy()
    fields[1::2] = np.roll(image[1::2], frame.integers(-2, 3), axis=1) * camera.uniform(0.8, 0.97)
    return fields


def column_noise(image: Array, camera: Generator, frame: Generator) -> Array:
    """Each column's amplifier has its own offset and gain."""
    offsets, gains = camera.standard_normal((2, image.shape[1]))
    return image * (1 + camera.uniform(0, 0.03) * gains) + camera.uniform(2, 6) * offsets


def row_noise(image: Array, camera: Generator, frame: Generator) -> Array:
    return image + camera.uniform(2, 6) * frame.standard_normal((len(image), 1))


def stuck_columns(image: Array, camera: Generator, frame: Generator) -> Array:
    return np.where(camera.random(image.shape[1]) < camera.uniform(0.01, 0.04), camera.choice([0, 255]), image)


def pixel_noise(image: Array, camera: Generator, frame: Generator) -> Array:
    """Each pixel has its own gain, and a few are stuck."""
    gains = _blurred(camera.standard_normal(image.shape), camera.uniform(0.3, 1))
    stuck = camera.random(image.shape) < camera.uniform(0, 0.002)
    return np.where(stuck, 255, image * (1 + camera.uniform(0.015, 0.04) * gains / (gains.std() + 1e-6)))


def mesh(image: Array, camera: Generator, frame: Generator) -> Array:
    """A wire guard, or its shadow."""
    angle, period = camera.choice([0, camera.uniform(0, np.pi / 2)]), log_uniform(camera, 7, 28)
    width = period * camera.uniform(0.15, 0.3)
    wires = [(_along(image.shape, angle + turn) + frame.uniform(0, period)) % period < width for turn in (0, np.pi / 2)]
    return image * (1 - camera.uniform(0.06, 0.2) * _blurred(wires[0] | wires[1], camera.uniform(0.4, 1.2)))


def jpeg(image: Array, camera: Generator, frame: Generator) -> Array:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(camera.integers(15, 50))]
    return cv2.imdecode(cv2.imencode(".jpg", image.astype(np.uint8), quality)[1], cv2.IMREAD_GRAYSCALE)


def dirt(image: Array, camera: Generator, frame: Generator) -> Array:
    """Dust all over the glass, out of focus."""
    specks = _blurred(camera.standard_normal(image.shape), camera.uniform(1.5, 4))
    return image * (1 + camera.uniform(0.02, 0.05) * specks / (specks.std() + 1e-6))


def shadows(image: Array, camera: Generator, frame: Generator) -> Array:
    """Smears on the lamp or the window, far out of focus."""
    blotches = _blurred(camera.standard_normal(image.shape), camera.uniform(5, 9))
    return image * (1 + camera.uniform(0.04, 0.08) * blotches / (blotches.std() + 1e-6))


def scratches(image: Array, camera: Generator, frame: Generator) -> Array:
    marks = np.zeros(image.shape, np.uint8)
    for _ in range(camera.integers(15, 60)):
        ends = (camera.uniform(-0.1, 1.1, (2, 2)) * image.shape[::-1]).astype(int).tolist()
        cv2.line(marks, *ends, int(camera.integers(100, 256)), int(camera.integers(1, 3)), cv2.LINE_AA)
    return image * (1 + camera.choice([-1, 1]) * camera.uniform(0.08, 0.25) * _blurred(marks / 255, 0.8))


def lettering(image: Array, camera: Generator, frame: Generator) -> Array:
    """A watermark, or the reflection of a label."""
    marks, size = np.zeros(image.shape, np.uint8), camera.uniform(0.5, 1)
    for y in range(0, len(image) + 30, int(size * camera.uniform(30, 60))):
        line = "".join(map(chr, camera.integers(48, 91, image.shape[1] // 5)))
        cv2.putText(marks, line, (0, y), cv2.FONT_HERSHEY_SIMPLEX, size, 255, 1, cv2.LINE_AA)
    return image + camera.uniform(10, 30) * _blurred(marks / 255, 0.6)


FLAWS = {
    flaw.__name__: flaw
    for flaw in (
        *(banding, flicker, slow_flicker, interference, chirp, fringes, interlacing, column_noise, row_noise),
        *(stuck_columns, pixel_noise, mesh, jpeg, dirt, shadows, scratches, lettering),
    )
}


@dataclass(frozen=True)
class CameraFlaw:
    """A flaw of one camera. It is the same in all images of one size."""

    kind: str  # a key of FLAWS
    seed: int = 0
    strength: float = 1.0  # 1 is plain to see; 0 changes nothing

    @classmethod
    def draw(cls, rng: Generator) -> "CameraFlaw":
        return cls(str(rng.choice(list(FLAWS))), int(rng.integers(2**32)), rng.uniform(0.2, 1))

    def __call__(self, image: Array, frame: Generator) -> Array:
        """Applies the flaw to an 8-bit grey image."""
        clean = image.astype(np.float32)
        flawed = FLAWS[self.kind](clean, np.random.default_rng(self.seed), frame)
        return np.rint(np.clip(clean + self.strength * (flawed - clean), 0, 255)).astype(np.uint8)
