"""Means and extremes of each pixel's surroundings. Only valid pixels add to a mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from swarmseg.core.blocks import Block
from swarmseg.core.errors import check_integer
from swarmseg.core.jit import exact_kernel
from swarmseg.core.sample import PixelSample
from swarmseg.features.base import Transform

_WIDEST = 64


@dataclass(frozen=True, eq=False)
class LocalMean(Transform):
    name = "blur"
    radius: int = 1  # of `local_means`

    def __post_init__(self) -> None:
        check_integer("the radius of a blur", self.radius, 1, _WIDEST)

    @classmethod
    def fit(cls, sample: PixelSample, radius: int = 1) -> "LocalMean":
        return cls(radius)

    @property
    def halo(self) -> np.ndarray:
        return in_plane(2 * self.radius)

    def apply(self, block: Block) -> Block:
        return with_planes(block, local_means(planes_of(block), block.valid, self.radius))


def in_plane(reach: int) -> np.ndarray:
    return np.array([0, reach, reach])


def planes_of(block: Block) -> np.ndarray:
    """New (C, Z, Y, X) floats, which are 0 where a pixel does not count."""
    planes = np.moveaxis(block.pixels, -1, 0)
    planes = np.array(planes, np.result_type(planes.dtype, np.float32), order="C")
    if block.valid is not None:
        np.copyto(planes, 0, where=~block.valid)
    return planes


def with_planes(block: Block, planes: np.ndarray) -> Block:
    return replace(block, pixels=np.moveaxis(planes, 0, -1))


def local_means(planes: np.ndarray, valid: np.ndarray | None, radius: int) -> np.ndarray:
    """(..., Z, Y, X) means under a tent: a box of this radius, twice. It reaches twice as far."""
    if valid is None:
        down, across = (_tent_sums(np.ones((1, n), "f4"), radius) for n in planes.shape[-2:])
        sums = _tent_sums(planes, radius)
        sums /= (down.T / (2 * radius + 1)) * (across / (2 * radius + 1))
        return sums
    weights = _tent_sums(valid.astype(np.float32), radius)
    return _tent_sums(np.where(valid, planes, 0), radius) / np.maximum(weights, 1)


def local_extreme(values: np.ndarray, reaches: Sequence[int], pick: np.ufunc) -> np.ndarray:
    """`np.minimum` or `np.maximum` of the box that reaches so far each way along each axis."""
    for axis, reach in enumerate(reaches):
        covered, lines = 0, values.swapaxes(0, axis)
        while covered < min(reach, len(lines) - 1):
            step = min(covered + 1, reach - covered)
            wider = lines.copy("K")
            pick(wider[:-step], lines[step:], out=wider[:-step])
            pick(wider[step:], lines[:-step], out=wider[step:])
            lines, covered = wider, covered + step
        values = lines.swapaxes(0, axis)
    return values


def _tent_sums(planes: np.ndarray, radius: int) -> np.ndarray:
    flat = np.ascontiguousarray(planes).reshape(-1, *planes.shape[-2:])
    out = np.empty_like(flat)
    _tent_kernel(flat, radius, out)
    return out.reshape(planes.shape)


@exact_kernel
def _tent_kernel(planes: np.ndarray, radius: int, out: np.ndarray) -> None:
    """Each sum is taken afresh, so that it does not depend on where a block starts."""
    _, height, width = planes.shape
    reach = 2 * radius
    line = np.zeros(width + 2 * reach, planes.dtype)
    middle = line[reach:]
    for index in range(len(planes)):
        for y in range(height):
            target = out[index, y]
            for x in range(width):
                middle[x] = target[x] = 0
            for row in range(max(0, y - reach), min(height, y + reach + 1)):
                source, weight = planes[index, row], planes.dtype.type(reach + 1 - abs(row - y))
                for x in range(width):
                    middle[x] += weight * source[x]
            for step in range(2 * reach + 1):
                source, weight = line[step:], planes.dtype.type(reach + 1 - abs(step - reach))
                for x in range(width):
                    target[x] += weight * source[x]
