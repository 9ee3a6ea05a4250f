"""Moves the segmenter's outlines onto the edges of the full-resolution image."""

import math
from dataclasses import dataclass, field

import numpy as np

from sidelong.arrays import Array
from sidelong.kernels import ArrayOf, kernel
from sidelong.recognition.segmentation.ellipse import Ellipse
from sidelong.recognition.segmentation.sampling import Layer, Sampler
from sidelong.recognition.segmentation.segment import Segmentation

RAYS = 128
ANGLES = np.arange(RAYS) * (2 * np.pi / RAYS)
HARMONICS = np.array([np.ones(RAYS), *(wave(lobes * ANGLES) for lobes in range(1, 9) for wave in (np.cos, np.sin))])
PROFILE_STEPS = 41

# Oblateness from the front: a limbus is wider than tall, and a pupil taller than wide.
FRONTAL_LIMBUS, FRONTAL_PUPIL = np.array([0.031, 0]), np.array([-0.013, 0])
PUPIL_SLANT = 0.78  # the cornea makes the pupil look less turned than the limbus
PUPIL_WEIGHT = 0.7  # in the limbus's shape, against the segmenter's

_GIVEN, _OUTLINE = (
    (ArrayOf(np.float64, HARMONICS.shape), Layer, Layer, ArrayOf(np.float64, (2, 3))),
    ArrayOf(np.float64, (RAYS, 2)),
)
_refine_pupil = kernel(
    "refine_pupil", *_GIVEN, float, float, _OUTLINE, ArrayOf(np.float64, (PROFILE_STEPS,)), returns=float
)
_refine_limbus = kernel("refine_limbus", *_GIVEN, ArrayOf(np.float64, (2,)), _OUTLINE, returns=float)


@dataclass(frozen=True)
class EyeGeometry:
    pupil: Ellipse
    iris: Ellipse
    pupil_outline: Array = field(repr=False)  # RAYS x 2: real pupils are not quite ellipses
    pupil_seen: float = 1.0  # the share of each outline that is in view
    limbus_seen: float = 1.0
    pupil_edge: float = 0.0  # the width of the pupil's edge, in iris radii


def refine(sampler: Sampler, found: Segmentation) -> EyeGeometry:
    layers = HARMONICS, sampler.layer, Layer(found.clear, found.to_maps)
    (outline, limbus), profile = np.empty((2, RAYS, 2)), np.empty(PROFILE_STEPS)
    iris_radius = found.iris.major / found.pupil.major  # in the pupil's radii, as is the search's reach
    reach = min(0.1 * iris_radius, 0.6)
    pupil_seen = _refine_pupil(*layers, found.pupil.affine, iris_radius, reach, outline, profile)
    pupil, edge = Ellipse.through(outline), _rise_length(profile) * 3 * reach / (PROFILE_STEPS - 1) / iris_radius
    # Lids hide half of most limbi, and that leaves their shape loose. The pupil shows what it should be.
    expected = (oblateness(pupil) - FRONTAL_PUPIL) / PUPIL_SLANT + FRONTAL_LIMBUS
    limbus_seen = _refine_limbus(
        *layers, found.iris.affine, PUPIL_WEIGHT * (expected - oblateness(found.iris)) / 2, limbus
    )
    return EyeGeometry(pupil, Ellipse.through(limbus), outline, pupil_seen, limbus_seen, edge)


def _rise_length(profile: Array) -> float:
    """The samples that an edge would take to rise at its steepest slope."""
    steepest = (profile[1:] - profile[:-1]).max()
    return float((profile.max() - profile.min()) / (steepest + 1e-6)) if steepest > 0 else len(profile)


def oblateness(ellipse: Ellipse) -> Array:
    """The log of the axes' ratio, as a vector at twice the major axis's angle. Small stretches add in this form."""
    size, doubled = math.log(ellipse.major / ellipse.minor), math.radians(2 * ellipse.angle_deg)
    return np.array([size * math.cos(doubled), size * math.sin(doubled)])
