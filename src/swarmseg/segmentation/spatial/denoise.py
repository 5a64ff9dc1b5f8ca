"""Averages noise away between pixels that look alike, so that edges and thin lines stay."""

import math

import numpy as np

from swarmseg.segmentation.spatial.filter_kernels import similar_means
from swarmseg.segmentation.spatial.lattice import Lattice, Neighbourhood
from swarmseg.segmentation.spatial.noise import Variance

# Widths are in variances of the noise, at no strength and at full strength.
_PATCH_WIDTHS = (4.0, 6.0)
_GUIDED_WIDTHS = (2.0, 2.0)
_FLATTENING_WIDTHS = (0.0, 4.0)


def denoise_halo(neighbourhood: Neighbourhood, strength: float) -> np.ndarray:
    return (3 if strength else 2) * (neighbourhood.radii + neighbourhood.unit)


def denoised(
    rows: np.ndarray,
    lattice: Lattice,
    neighbourhood: Neighbourhood,
    noise: Variance,
    strength: float,
) -> np.ndarray:
    """A lattice's (C, n) rows with less noise. `strength` is 0 for fine structure, 1 for broad."""
    if noise.total == 0:
        return rows
    window = lattice.steps(neighbourhood.window)
    # Over many channels, squared distances spread far less than their mean grows.
    spread = math.sqrt(noise.total * noise.peak)

    def mean(
        values: np.ndarray,
        guide: np.ndarray,
        own: float,
        expected: float,
        widths: tuple[float, ...],
    ) -> np.ndarray:
        out, width = np.empty_like(rows), spread * float(np.interp(strength, (0, 1), widths))
        similar_means(values, guide, lattice.valid, window, lattice.axes, own, expected, width, out)
        return out

    first = mean(rows, rows, 0.1, 2 * noise.total, _PATCH_WIDTHS)
    # A quieter guide tells the pixels on each side of an edge apart.
    second = mean(rows, first, 0.5, 0.0, _GUIDED_WIDTHS)
    return mean(second, second, 0.8, 0.0, _FLATTENING_WIDTHS) if strength else second
