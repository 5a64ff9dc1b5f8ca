"""Averages noise away between pixels that look alike, so that edges and thin lines stay."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from swarmseg.core.blocks import Block, collect
from swarmseg.core.image import Image
from swarmseg.core.neighbours import Lattice, Neighbourhood
from swarmseg.core.noise import Noise
from swarmseg.core.sample import PixelSample
from swarmseg.features.base import Transform
from swarmseg.features.local import in_plane, with_planes
from swarmseg.features.similar_means import similar_means

# Widths are in variances of the noise.
_PATCH_WIDTHS = (4.0, 6.0)  # at no strength and at full strength
_GUIDED_WIDTH = 2.0
_FLATTENING_WIDTHS = (4.0,)
_MOTTLE_WIDTHS = (3.0, 1.5, 1.5, 1.5, 1.5)

_BLOCK_VALUES = 1 << 19

_ALIKE = 6.0  # times the median squared difference between pixels two apart, where weights reach 0
_SQUARE = np.array([(0, y, x) for y in range(-2, 3) for x in range(-2, 3) if y or x])


@dataclass(frozen=True, eq=False)
class SimilarMean(Transform):
    """One light pass: the mean of the pixels that look alike within 5 x 5 in the plane."""

    name = "similar-mean"
    width: float  # the squared difference at which a neighbour no longer counts

    @classmethod
    def fit(cls, sample: PixelSample) -> Self:
        first, second = sample.pairs(2).astype(float)
        return cls(_ALIKE * float(np.median(((first - second) ** 2).sum(1))) if len(first) else 0.0)

    @property
    def halo(self) -> np.ndarray:
        return in_plane(2)

    def apply(self, block: Block) -> Block:
        if not self.width > 0:
            return block
        lattice = Lattice(block.counted, self.halo)
        rows = lattice.pack(np.moveaxis(block.pixels, -1, 0))
        window, no_patch = lattice.steps(_SQUARE), lattice.axes[:0]
        out = similar_means(rows, rows, lattice.valid, window, no_patch, 1.0, 0.0, self.width)
        return with_planes(block, lattice.unpack(out))


def denoise_halo(neighbourhood: Neighbourhood, noise: Noise, strength: float) -> np.ndarray:
    passes = 2 + len(_flattening(noise, strength)) if noise.fine.total else 0
    return passes * (neighbourhood.radii + neighbourhood.unit)


def denoised_planes(
    planes: np.ndarray, neighbourhood: Neighbourhood, noise: Noise, strength: float
) -> np.ndarray:
    """`denoised` of whole planes, on every core."""

    quiet = np.empty(planes.shape, np.float32)

    def fill(block: Block) -> None:
        valid, corner = block.pixels[..., 0], block.origin[1:]
        window = [slice(start, start + n) for start, n in zip(corner, valid.shape, strict=True)]
        lattice = Lattice(valid, neighbourhood.radii)
        rows = denoised(lattice.pack(planes[:, *window]), lattice, neighbourhood, noise, strength)
        quiet[:, *window][:, *block.core] = lattice.planes(rows)[:, *block.core]

    halo = denoise_halo(neighbourhood, noise, strength).tolist()
    counted = Image(~np.isnan(planes[0]), "ZYX")
    collect(fill, counted, "Denoising", halo, _BLOCK_VALUES // len(planes))
    return quiet


def denoised(
    rows: np.ndarray, lattice: Lattice, neighbourhood: Neighbourhood, noise: Noise, strength: float
) -> np.ndarray:
    """A lattice's (C, n) rows with less noise. `strength` is 0 for fine structure, 1 for broad."""
    variance, window = noise.blend(strength), lattice.steps(neighbourhood.window)
    if variance.total == 0:
        return rows
    # Over many channels, squared distances spread far less than their mean grows.
    spread = math.sqrt(variance.total * variance.peak)

    def mean(
        values: np.ndarray, guide: np.ndarray, own: float, expected: float, width: float
    ) -> np.ndarray:
        valid, axes = lattice.valid, lattice.axes
        return similar_means(values, guide, valid, window, axes, own, expected, width * spread)

    width = float(np.interp(strength, (0, 1), _PATCH_WIDTHS))
    quiet = mean(rows, rows, 0.1, 2 * variance.total, width)
    # A quieter guide tells the pixels on each side of an edge apart.
    quiet = mean(rows, quiet, 0.5, 0.0, _GUIDED_WIDTH)
    for width in _flattening(noise, strength):
        quiet = mean(quiet, quiet, 0.8, 0.0, width * strength)
    return quiet


def _flattening(noise: Noise, strength: float) -> tuple[float, ...]:
    return () if strength == 0 else _MOTTLE_WIDTHS if noise.mottled else _FLATTENING_WIDTHS
