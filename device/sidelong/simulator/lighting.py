"""One lamp at a time on a rendered surface: its shading, and its mirror image in whatever is glossy."""

from typing import NamedTuple

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.geometry.direction import direction
from sidelong.simulator.face import Face
from sidelong.simulator.noise import bump
from sidelong.simulator.tracing import Tracer, dot, rotate

# Tissue is translucent: this share of the light reaches it whichever way it faces, and light spreads this far in it.
SCATTERED, SCATTERED_MM = 0.5, 1.0
SCLERA_GLOSS = 0.3  # of the cornea's
FORWARDS = np.array([0, 0, 1], np.float32)[:, None, None]


class Lamp(NamedTuple):
    """Seen from the eye, in the camera's frame."""

    yaw_deg: float
    pitch_deg: float
    width_deg: float = 5.0
    glint: float = 4.0  # the brightness of its mirror image in a cornea, in units of full scale


class Surface(NamedTuple):
    """What each pixel sees, in the eye's frame."""

    tracer: Tracer
    matt_normals: Array
    glossy_normals: Array
    gloss: Array  # 1 for a cornea, and 0 for what mirrors nothing

    def lit_by(self, lamp: Lamp) -> tuple[Array, Array]:
        """Returns the factor for each pixel's brightness, and the glints to add."""
        to_lamp = (self.tracer.to_camera.T @ direction(lamp.yaw_deg, lamp.pitch_deg)).astype(np.float32)
        halfway = _unit(to_lamp + self.tracer.to_camera[2].astype(np.float32))
        off = self.glossy_normals - halfway[:, None, None]
        glints = lamp.glint * self.gloss * bump(np.sqrt(dot(off, off)), np.radians(lamp.width_deg / 4))
        shading = SCATTERED + (1 - SCATTERED) * np.maximum(dot(self.matt_normals, to_lamp), 0)
        spread_px = SCATTERED_MM * self.tracer.view.px_per_mm
        return cv2.GaussianBlur(shading.astype(np.float32), (0, 0), spread_px), glints.astype(np.float32)


def _unit(vectors: Array) -> Array:
    return vectors / np.sqrt(dot(vectors, vectors))


def cornea_normals(tracer: Tracer, points: Array) -> Array:
    eye, (x, y, z) = tracer.anatomy, points
    return _unit(np.stack([x, y, (1 + eye.asphericity) * z + eye.cornea_radius]))


def eye_surface(face: Face, opening: Array, painted: bool) -> Surface:
    """The lids lie on the globe, the face round it is flat, and so is the iris unless it is painted on the ball."""
    anatomy, (points, _, on_globe) = face.tracer.anatomy, face.surface()
    globe = _unit(points - anatomy.centre_z * FORWARDS)
    on_cornea = opening & (points[2] > anatomy.limbus_z)
    glossy = np.where(on_cornea, cornea_normals(face.tracer, points), globe)
    around = np.where(on_globe, globe, rotate(face.from_eye.T, FORWARDS))
    matt = np.where(on_cornea, glossy if painted else FORWARDS, around)
    return Surface(face.tracer, matt, glossy, np.where(on_cornea, 1, SCLERA_GLOSS * opening))
