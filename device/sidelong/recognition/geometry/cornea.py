"""Refraction at an average cornea, seen from far away. Cython compiles this module.

Lengths are in millimetres, with the origin at the cornea's centre of curvature. Points are float64 arrays of shape
(count, 2). Apparent points are relative to the middle of the limbus. Both kinds have y down, as images do.
"""

import cython
import numpy as np
from cython.cimports.libc.math import sqrtf
from cython.cimports.sidelong.recognition.native.types import Float32, Matrix, Vector

from sidelong.arrays import Array
from sidelong.recognition.geometry.direction import rotation_onto

LIMBUS_RADIUS = 5.85
# Declared constants are C variables: loops can read them without the GIL, and other modules cannot import them.
RADIUS = cython.declare(Float32, 7.8)  # of the cornea's curvature
INVERSE_RADIUS = cython.declare(Float32, 1 / RADIUS)
INDEX_SQUARED_LESS_ONE = cython.declare(Float32, 1.336**2 - 1)  # of refraction
IRIS_Z = cython.declare(Float32, RADIUS - 3.3)
LIMBUS_Z = cython.declare(Float32, (RADIUS**2 - LIMBUS_RADIUS**2) ** 0.5)
TOLERANCE = cython.declare(Float32, 1e-3)
DAMPING = cython.declare(Float32, 0.8)
MAX_ITERATIONS = cython.declare(cython.int, 30)


def eye_to_image(axis: Array) -> Array:
    """The rotation from the eye's frame to the image's. Its last row points to the camera."""
    return rotation_onto(axis * [1, -1, 1])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _refracted(
    x: Float32, y: Float32, z: Float32, camera_x: Float32, camera_y: Float32, camera_z: Float32
) -> tuple[Float32, Float32]:
    """Where the camera's ray through a point of the cornea meets the iris, by Snell's law."""
    cosine: Float32 = max((camera_x * x + camera_y * y + camera_z * z) * INVERSE_RADIUS, 0)
    bend = (cosine - sqrtf(INDEX_SQUARED_LESS_ONE + cosine * cosine)) * INVERSE_RADIUS
    length = (IRIS_Z - z) / (bend * z - camera_z)
    return x + length * (bend * x - camera_x), y + length * (bend * y - camera_y)


def project(points: Matrix, rotation: Matrix) -> tuple[Array, Array]:
    """Returns where iris points appear, and how far inside the limbus their light leaves the eye (negative: hidden).

    The point of the cornea through which each is seen is found by fixed-point iteration.
    """
    limbus_radius: Float32 = LIMBUS_RADIUS
    camera_x: Float32 = rotation[2, 0]
    camera_y: Float32 = rotation[2, 1]
    camera_z: Float32 = rotation[2, 2]
    apparent: Matrix = np.empty((points.shape[0], 2))
    margin: Vector = np.empty(points.shape[0])
    # Points go 32 at a time: a loop of fixed length over local arrays needs no bounds checks, so it vectorises.
    aim_x = cython.declare(cython.float[32])
    aim_y = cython.declare(cython.float[32])
    x = cython.declare(cython.float[32])
    y = cython.declare(cython.float[32])
    z = cython.declare(cython.float[32])
    with cython.nogil:
        for start in range(0, points.shape[0], 32):
            for i in range(32):
                at = min(start + i, points.shape[0] - 1)
                x[i] = aim_x[i] = points[at, 0]
                y[i] = aim_y[i] = points[at, 1]
            for iteration in range(MAX_ITERATIONS + 1):
                damping: Float32 = DAMPING if iteration < MAX_ITERATIONS else 0
                moved: cython.int = 0
                for i in range(32):
                    z[i] = sqrtf(max(RADIUS * RADIUS - x[i] * x[i] - y[i] * y[i], IRIS_Z * IRIS_Z))
                    landed = _refracted(x[i], y[i], z[i], camera_x, camera_y, camera_z)
                    miss_x, miss_y = aim_x[i] - landed[0], aim_y[i] - landed[1]
                    gain: Float32 = damping if abs(miss_x) + abs(miss_y) >= TOLERANCE else 0
                    x[i], y[i], moved = x[i] + gain * miss_x, y[i] + gain * miss_y, moved + (gain > 0)
                if not moved:
                    break
            for i in range(min(32, points.shape[0] - start)):
                for k in range(2):
                    apparent[start + i, k] = (
                        rotation[k, 0] * x[i] + rotation[k, 1] * y[i] + rotation[k, 2] * (z[i] - LIMBUS_Z)
                    )
                facing = camera_x * x[i] + camera_y * y[i] + camera_z * z[i]
                margin[start + i] = min(limbus_radius - sqrtf(x[i] * x[i] + y[i] * y[i]), facing)
    return apparent.base, margin.base


def back_project(apparent: Matrix, rotation: Matrix) -> Array:
    """Returns the points of the iris that appear at `apparent`."""
    points: Matrix = np.empty((apparent.shape[0], 2))
    with cython.nogil:
        for i in range(apparent.shape[0]):
            u, v = apparent[i, 0] + LIMBUS_Z * rotation[0, 2], apparent[i, 1] + LIMBUS_Z * rotation[1, 2]
            w = sqrtf(max(RADIUS * RADIUS - u * u - v * v, 0.0))
            x = u * rotation[0, 0] + v * rotation[1, 0] + w * rotation[2, 0]
            y = u * rotation[0, 1] + v * rotation[1, 1] + w * rotation[2, 1]
            z = u * rotation[0, 2] + v * rotation[1, 2] + w * rotation[2, 2]
            points[i, 0], points[i, 1] = _refracted(x, y, z, rotation[2, 0], rotation[2, 1], rotation[2, 2])
    return points.base
