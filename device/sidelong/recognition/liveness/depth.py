"""Measures depth from two cameras' views of one iris, without calibrating them.

Both views are drawn so that the limbus is the same circle. Whatever lies in its plane then coincides, and the rest is
displaced in proportion to its height. The cornea's refraction makes a real iris appear almost in that plane.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.geometry.cornea import LIMBUS_RADIUS
from sidelong.recognition.liveness.crop import RADIUS_PX, Crop, detail, polynomial
from sidelong.recognition.native.filters import quantile

SIDE, STEP, WINDOW = 4 * RADIUS_PX, 4, (15, 15)  # every STEP-th pixel is fitted and counted
PIXELS = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))).astype(np.float32)
PLACES = (PIXELS - (SIDE - 1) / 2) / RADIUS_PX
COUNTED = np.s_[::STEP, ::STEP]
QUADRATIC_BASIS, CUBIC_BASIS = polynomial(PLACES[COUNTED], 2), polynomial(PLACES[COUNTED], 3)
RADIUS = np.linalg.norm(PLACES[COUNTED], axis=2)
SECTORS = 8
SECTOR = (np.arctan2(PLACES[..., 1], PLACES[..., 0])[COUNTED] * (SECTORS / (2 * np.pi)) % SECTORS).astype(int)
MATCHED, UNRELATED = 0.7, 0.4  # correlations
MIN_CONTRAST, OVER_NOISE = 0.008, 1.6
OFF_SHEET_PX, MIN_POINTS = 0.6, 12


@dataclass(frozen=True)
class Depth:
    relief: float  # the share of lids, lashes and skin off the best bent sheet, on two opposite sides of the iris
    pupil_height_mm: float  # from the limbus's plane, either way
    pattern_height_mm: float  # of the iris's pattern, from the pupil


def measure_depth(first: Crop, second: Crop, rotation_deg: float, parallax: float) -> Depth | None:
    """None if too little shows round the iris. The second iris is turned clockwise by `rotation_deg`, and a point
    is displaced between the views by `parallax` times its height."""
    points = first.in_image(PLACES), second.in_image(PLACES, rotation_deg)
    (a, contrast), (b, _) = _even(first.sample(first.pixels, points[0])), _even(second.sample(second.pixels, points[1]))
    optical_flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    optical_flow.setFinestScale(1)
    flow = optical_flow.calc(*(cv2.convertScaleAbs(np.maximum(v, -2.6), alpha=48, beta=128) for v in (a, b)), None)
    inside = first.inside(points[0]) & (_moved(second.inside(points[1]).astype(np.float32), flow) > 0.99)
    inside = cv2.erode(inside.astype(np.uint8), np.ones(WINDOW, np.uint8), borderValue=0)[COUNTED] > 0
    if not inside.any():
        return None
    # Noise and smooth skin match nothing in the other view either, and must not pass for depth.
    floor = max(MIN_CONTRAST, OVER_NOISE * float(quantile(contrast[inside], 0.1)))
    around = inside & (RADIUS > 1.05) & (contrast > floor)
    matched = inside & (_correlation(a, _moved(b, flow)) > MATCHED)
    if (around & matched).sum() < 4 * MIN_POINTS:
        return None

    slopes = np.dstack([cv2.Sobel(a, cv2.CV_32F, *order)[COUNTED] for order in ((1, 0), (0, 1))])
    slopes /= np.linalg.norm(slopes, axis=2, keepdims=True) + 1e-6
    counts = np.bincount(SECTOR[around], minlength=SECTORS)

    def relief(terms: Array, fitted: Array) -> float:
        sheet = (terms @ _fit(terms[fitted], flow[COUNTED][fitted], slopes[fitted])).astype(np.float32)
        everywhere = cv2.remap(sheet, PIXELS / STEP, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        displaced = np.abs(((flow[COUNTED] - sheet) * slopes).sum(2)) > OFF_SHEET_PX
        off = np.where(matched, displaced, _correlation(a, _moved(b, everywhere)) < UNRELATED)
        shares = np.bincount(SECTOR[around], off[around], SECTORS) / np.maximum(counts, 1) * (counts >= MIN_POINTS)
        return float(shares.reshape(2, -1).min(0).max())

    # The supple sheet leaves out the iris, which may lie under a dome. The stiff one cannot be led astray by a finger.
    min_relief = min(relief(CUBIC_BASIS, matched & (RADIUS > 1.05)), relief(QUADRATIC_BASIS, matched))
    middle = first.place_of(first.eye.pupil.centre)
    pattern = pupil = second.place_of(second.eye.pupil.centre, rotation_deg) - middle
    ring = matched & _iris_tissue(first, points[0][COUNTED].copy())
    if ring.sum() >= 2 * MIN_POINTS:
        # A plane through the pattern, taken at the pupil, is free of any error in either limbus.
        pattern = _fit(polynomial(PLACES[COUNTED][ring] - middle, 1), flow[COUNTED][ring], slopes[ring])[0] / RADIUS_PX
    heights = np.linalg.norm([pupil, pattern - pupil], axis=1) * LIMBUS_RADIUS / parallax
    return Depth(min_relief, *map(float, heights))


def _iris_tissue(crop: Crop, points: Array) -> Array:
    """Away from the pupil's edge, the limbus, lashes and glints, whose own displacement would count."""
    past_pupil = crop.eye.pupil.level(points) > 1 + 0.14 * crop.eye.iris.major / crop.eye.pupil.major
    clear = cv2.erode(crop.found.sample(crop.found.clear, points), np.ones((5, 5), np.uint8))
    return past_pupil & (RADIUS < 0.85) & (clear > 0.5)


def _even(pixels: Array) -> tuple[Array, Array]:
    """Detail of about unit contrast everywhere, so that skin counts as much as lashes; and the contrast it had."""
    values = detail(pixels, 1.0, 3.0)
    power = cv2.blur(values * values, WINDOW)
    return values / cv2.sqrt(power + 0.005**2), np.sqrt(np.abs(power[COUNTED]))


def _moved(values: Array, flow: Array) -> Array:
    return cv2.remap(values, PIXELS + flow, None, cv2.INTER_LINEAR)


def _correlation(a: Array, b: Array) -> Array:
    both, first, second = (cv2.blur(product, WINDOW)[COUNTED] for product in (a * b, a * a, b * b))
    return both / np.sqrt(np.maximum(first * second, 1e-6))


def _fit(terms: Array, flow: Array, slopes: Array) -> Array:
    """The polynomial nearest the flow, ignoring outliers. An edge tells only the flow across it."""
    design = np.concatenate([terms * slopes[:, :1], terms * slopes[:, 1:]], axis=1, dtype=float)
    across, fitted = (flow * slopes).sum(1), np.zeros(design.shape[1])
    for slack_px in (1.5, 1, 0.7, 0.5, 0.5):
        weighted = design.T / (1 + np.square((design @ fitted - across) / slack_px)) ** 2
        fitted = np.linalg.solve(weighted @ design + 1e-3 * np.eye(len(weighted)), weighted @ across)
    return fitted.reshape(2, -1).T
