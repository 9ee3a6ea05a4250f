"""Pictures with no eye in them, which the networks must learn to turn down."""

import cv2
import numpy as np
from numpy.random import Generator

from sidelong.arrays import Array
from sidelong.simulator.noise import field, log_uniform
from sidelong.simulator.sensor import expose


def eyeless_frame(rng: Generator, width: int, height: int) -> Array:
    """Draws clouds, discs, boxes, strokes and lettering, as negative examples for the networks."""
    light = np.full((height, width), rng.uniform(0.1, 0.9), np.float32)
    for cells in (3, 8, 24, 64):
        light += rng.uniform(0, 0.15) * rng.integers(2) * field(rng, light.shape, cells, cells)
    for _ in range(int(log_uniform(rng, 1, 60)) - 1):
        a, b = (tuple(int(c) for c in rng.integers(0, [width, height])) for _ in range(2))
        tone, size, kind = rng.uniform(0, 1.1), int(log_uniform(rng, 2, width / 3)), rng.integers(4)
        if kind == 0:
            cv2.ellipse(light, a, (size, int(size * rng.uniform(0.4, 1))), rng.uniform(0, 180), 0, 360, tone, -1)
        elif kind == 1:
            cv2.rectangle(light, a, (a[0] + size, a[1] + int(size * rng.uniform(0.2, 3))), tone, -1)
        elif kind == 2:
            cv2.line(light, a, b, tone, 1 + size // 8)
        else:
            letters = np.zeros(light.shape, np.uint8)
            cv2.putText(letters, "".join(rng.choice(list("O0o@8QeAx"), 4)), a, 0, size / 20, 255, 1 + size // 12)
            light[letters > 127] = tone
    return expose(rng, light, log_uniform(rng, 0.3, 3), log_uniform(rng, 0.002, 0.1))
