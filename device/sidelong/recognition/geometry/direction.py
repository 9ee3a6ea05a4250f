"""Directions in the camera's frame: x to the picture's right, y up, z towards the camera."""

import math

import numpy as np

from sidelong.arrays import Array


def direction(yaw_deg: float, pitch_deg: float) -> Array:
    yaw, pitch = math.radians(yaw_deg), math.radians(pitch_deg)
    return np.array([math.sin(yaw) * math.cos(pitch), math.sin(pitch), math.cos(yaw) * math.cos(pitch)])


def yaw_and_pitch_deg(axis: Array) -> tuple[float, float]:
    return float(np.degrees(np.arctan2(axis[0], axis[2]))), float(np.degrees(np.arcsin(axis[1])))


def angle_between_deg(first: Array, second: Array) -> float:
    return float(np.degrees(np.arccos(np.clip(first @ second, -1, 1))))


def rotation_onto(axis: Array, roll_deg: float = 0.0) -> Array:
    """Rolls anticlockwise about z, then takes z to `axis` the shortest way, as an eye turns (Listing's law)."""
    x, y, z = map(float, axis)
    k = 1 / (1 + z)
    turn = np.array([[1 - k * x * x, -k * x * y, x], [-k * x * y, 1 - k * y * y, y], [-x, -y, z]])
    cos, sin = math.cos(math.radians(roll_deg)), math.sin(math.radians(roll_deg))
    return turn @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
