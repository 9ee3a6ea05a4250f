"""Log-Gabor filters round the iris: the real and the imaginary part at two wavelengths."""

import cv2
import numpy as np

from sidelong.arrays import Array
from sidelong.recognition.encoding.illumination import NormalisedContrast
from sidelong.recognition.encoding.template import CODE_COLUMNS, CODE_ROWS


def _filters(*bands: tuple[float, float]) -> Array:
    """Each band is a wavelength in columns, and a spread in log frequency.

    The gains are for each frequency from 1 cycle to below Nyquist's: first for the real parts, then the imaginary.
    """
    frequencies = np.fft.rfftfreq(CODE_COLUMNS)[1:-1]
    gains = np.array([np.exp(-0.5 * np.square(np.log(length * frequencies) / spread)) for length, spread in bands])
    return (np.concatenate([gains, -1j * gains]) / (2 * CODE_COLUMNS)).astype(np.complex64)[:, None]


FINE = _filters((5, 0.65), (11, 0.65))
# These lie on either side of the learnt features' band. The coarse one survives in a small or faint iris.
WIDE = _filters((7, 0.65), (48, 0.8))
# Removes most of what runs unchanged from pupil to limbus: reflections of lashes and nose, which impostors share.
_ROWS = np.eye(CODE_ROWS, dtype=np.float32)
_WITHOUT_STREAKS = _ROWS - 0.9 * cv2.GaussianBlur(_ROWS, (1, 0), 1, sigmaY=6)


def gabor_features(contrast_map: NormalisedContrast, filters: Array = FINE) -> Array:
    """4 x CODE_ROWS x CODE_COLUMNS: both bands' real parts, then their imaginary parts."""
    rows = (contrast_map.values[::2] + contrast_map.values[1::2]) * 0.5
    # OpenCV packs a real row's spectrum as the mean, the complex numbers, and the real one at Nyquist's frequency.
    spectra = np.zeros((len(filters), CODE_ROWS, CODE_COLUMNS), np.float32)
    np.multiply(
        cv2.dft(rows, flags=cv2.DFT_ROWS)[:, 1:-1].view(np.complex64),
        filters,
        out=spectra[..., 1:-1].view(np.complex64),
    )
    return cv2.idft(spectra.reshape(-1, CODE_COLUMNS), flags=cv2.DFT_ROWS | cv2.DFT_REAL_OUTPUT).reshape(spectra.shape)


def wideband_features(contrast_map: NormalisedContrast) -> Array:
    features = gabor_features(contrast_map, WIDE)
    features[1::2] = _WITHOUT_STREAKS @ features[1::2]  # the coarse band's
    return features
