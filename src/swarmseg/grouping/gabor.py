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
def _scale_filters(shape: tuple[int, int], scale: int) -> tuple[np.ndarray, ...]:
    """The rows and columns of the spectrum that one scale needs, and its filters on them.

    A coarse filter passes only low frequencies, so its response is rebuilt on a smaller grid.
    """
    kept = [side >> max(scale - 1, 0) for side in shape]
    rows, columns = (np.rint(fft.fftfreq(side) * side).astype(int) for side in kept)
    down, across = rows[:, None] / shape[0], columns / shape[1]
    angles = (np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS)[:, None, None]
    frequency = _FINEST / 2**scale
    along = (across * np.cos(angles) + down * np.sin(angles)) / frequency - 1
    aside = (down * np.cos(angles) - across * np.sin(angles)) / frequency
    filters = np.exp(-0.5 * ((along / _RADIAL_WIDTH) ** 2 + (aside / _ANGULAR_WIDTH) ** 2))
    filters[:, 0, 0] = 0
    return rows[:, None], columns, filters.astype(np.float32)


def gabor_statistics(grey: np.ndarray) -> np.ndarray:
    """The mean and standard deviation of each response's magnitude: (2, scales, orientations)."""
    spectrum = fft.fft2(grey.astype(np.float32), norm="forward")
    statistics = np.empty((2, SCALES, ORIENTATIONS))
    for scale in range(SCALES):
        rows, columns, filters = _scale_filters(grey.shape, scale)
        responses = fft.ifft2(spectrum[rows, columns] * filters, norm="forward", overwrite_x=True)
        magnitudes = np.abs(responses).reshape(ORIENTATIONS, -1)
        mean = magnitudes.mean(1)
        power = np.einsum("ij,ij->i", magnitudes, magnitudes) / magnitudes.shape[1]
        statistics[:, scale] = mean, np.sqrt(np.maximum(power - mean * mean, 0))
    return statistics
