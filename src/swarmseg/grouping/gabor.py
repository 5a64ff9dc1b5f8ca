"""A bank of Gabor filters, 4 scales by 6 orientations, applied by FFT."""

from functools import lru_cache

import numpy as np
from scipy import fft

SCALES = 4
ORIENTATIONS = 6

_FINEST = 0.35  # cycles per pixel; each scale halves it
# Widths, as shares of the frequency, at which neighbouring filters meet at half their height.
_RADIAL_WIDTH = 0.283
_ANGULAR_WIDTH = 0.22


@lru_cache(maxsize=64)
def _scale_filters(shape: tuple[int, int], scale: int) -> tuple[np.ndarray, np.ndarray]:
    """Each filter's window of the spectrum, as flat indices, and its gain there.

    Moving a band to frequency 0 leaves its response's magnitude unchanged, so a small window round
    the filter gives that magnitude on a coarser grid, for a fraction of the work.
    """
    height, width = shape
    frequency = _FINEST / 2**scale
    angles = (np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS)[:, None, None]
    tall, wide = (side >> max(scale, 1) for side in shape)
    rows = np.rint(frequency * np.sin(angles) * height) + np.arange(tall)[:, None] - tall // 2
    columns = np.rint(frequency * np.cos(angles) * width) + np.arange(wide) - wide // 2
    down, across = rows / height, columns / width
    along = (across * np.cos(angles) + down * np.sin(angles)) / frequency - 1
    aside = (down * np.cos(angles) - across * np.sin(angles)) / frequency
    gains = np.exp(-0.5 * ((along / _RADIAL_WIDTH) ** 2 + (aside / _ANGULAR_WIDTH) ** 2))
    window = (rows % height * width + columns % width).astype(np.intp)
    gains[(window == 0) | (gains < 1e-6)] = 0  # No answer to brightness, and no slow denormals.
    return window, gains.astype(np.float32)


def gabor_statistics(grey: np.ndarray) -> np.ndarray:
    """The mean and standard deviation of each response's magnitude: (2, scales, orientations)."""
    spectrum = fft.fft2(grey.astype(np.float32), norm="forward")
    statistics = np.empty((2, SCALES, ORIENTATIONS))
    for scale in range(SCALES):
        window, gains = _scale_filters(grey.shape, scale)
        responses = fft.ifft2(spectrum.take(window) * gains, norm="forward", overwrite_x=True)
        magnitudes = np.abs(responses).reshape(ORIENTATIONS, -1)
        mean = magnitudes.mean(1)
        power = np.einsum("ij,ij->i", magnitudes, magnitudes) / magnitudes.shape[1]
        statistics[:, scale] = mean, np.sqrt(np.maximum(power - mean * mean, 0))
    return statistics
