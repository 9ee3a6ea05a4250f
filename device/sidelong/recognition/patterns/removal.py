"""Fits stripes of any period, direction, waveform or curvature to a picture, and takes them out.

A plain notch filter would ring round every lash, glint and edge. Here those count for little in a weighted fit.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.native.filters import median
from sidelong.recognition.patterns.spectrum import curved_stripes, straight_stripes, taper

DETAIL_SHARE = 0.01  # of the picture's side: the blur that separates detail from lighting
MIN_GAIN = 0.15  # slow stripes, of which the detail holds less than this, are removed only in part
TILES_ACROSS = 5
MAX_STUCK_LINES = 3  # lines side by side
MAX_GREY_NEAR_WIRE = 200  # white amid pixels darker than this is a wire, and not overexposure
ROUNDS = 4
OFFSETS = 2.0, 2000.0  # grey levels: for a shadow, and for stripes that are added to the light

StripeFilter = Callable[[Array], Array]  # from detail to its striped part


def without_stuck_lines(pixels: Array) -> Array:
    """Replaces each row or column of one grey level, between others that vary, by interpolating its neighbours."""
    pixels = pixels.copy()
    for lines in (pixels, pixels.T):
        varied = np.flatnonzero(np.ptp(lines, axis=1) > 0)
        for before, after in pairwise(varied):
            if 1 < after - before <= MAX_STUCK_LINES + 1:
                lines[before : after + 1] = np.linspace(lines[before], lines[after], after - before + 1)
    return pixels


def without_straight_stripes(pixels: Array) -> Array:
    return _without_fitted(pixels, lambda: partial(straight_stripes, known=np.zeros(pixels.shape, np.uint8)))


def without_curved_stripes(pixels: Array) -> Array:
    side = 2 * cv2.getOptimalDFTSize(max(max(pixels.shape) // (2 * TILES_ACROSS), 8))
    return _without_fitted(pixels, lambda: partial(curved_stripes, side=side))


def _without_fitted(pixels: Array, new_filter: Callable[[], StripeFilter]) -> Array:
    sigma = max(DETAIL_SHARE * max(pixels.shape), 2.0)
    seen = taper(*pixels.shape, 0.06) * ((pixels > 0.5) & (pixels < 254.5))
    offset = _offset(pixels, seen, sigma, new_filter())
    levels = offset + 100  # scales the logarithm, in which the stripes' height is constant, to about grey levels
    values = cv2.log(np.maximum(pixels, 0) + offset) * levels
    left, stripes, striped = values - cv2.GaussianBlur(values, (0, 0), sigma), np.zeros_like(pixels), new_filter()
    for _ in range(ROUNDS):
        energy = cv2.blur(left * left, (5, 5))
        typical = float(median(energy[::8, ::8].ravel())) + 0.1
        weight = seen * typical / (energy + typical)
        step = striped(weight * left)
        weighted = weight * step
        step *= np.vdot(weighted, left) / (np.vdot(weighted, step) + 1e-6)
        stripes, left = stripes + step, left - step
    cleaned = cv2.exp((values - _inverse_high_pass(stripes, sigma)) / levels) - offset
    return np.where(_opaque(pixels), pixels, cleaned)


def _opaque(pixels: Array) -> Array:
    """Pixels that are black, or white amid far darker ones. They hide the eye, so they are left for the gates."""
    white = pixels > 254.5
    others = (~white).astype(np.float32)
    amid_darker = cv2.blur(pixels * others, (15, 15)) < MAX_GREY_NEAR_WIRE * cv2.blur(others, (15, 15))
    return (pixels < 0.5) | (white & amid_darker)


def _offset(pixels: Array, seen: Array, sigma: float, striped: StripeFilter) -> float:
    """Fits the offset for which the stripes' height is proportional to brightness plus offset."""
    lighting = cv2.GaussianBlur(pixels, (0, 0), sigma)
    detail = pixels - lighting
    stripes = striped(seen * detail / np.sqrt(cv2.blur(detail * detail, (9, 9)) + 0.1))
    lighting, detail, stripes, seen = (each.ravel()[::7] for each in (lighting, detail, stripes, seen))
    parts, weight = np.stack([stripes, stripes * lighting]), seen / (lighting + 20)
    for _ in range(4):  # least absolute deviations
        fit = np.linalg.solve((parts * weight) @ parts.T + 1e-6 * np.eye(2), (parts * weight) @ detail)
        weight = seen / (np.abs(detail - fit @ parts) + 0.5)
    added, scaled = fit.tolist()
    return float(np.clip(added / max(scaled, 1e-9), *OFFSETS))


def _inverse_high_pass(detail: Array, sigma: float) -> Array:
    """Undoes the subtraction of a Gaussian blur."""
    down, across = (np.exp(-2 * (np.pi * sigma * np.fft.fftfreq(n)) ** 2).astype(np.float32) for n in detail.shape)
    passed = np.maximum(1 - np.outer(down, across), MIN_GAIN)[..., None]
    return cv2.idft(cv2.dft(detail, flags=cv2.DFT_COMPLEX_OUTPUT) / passed, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)
