"""Absorbs patches of fewer than `min_size` pixels into the class around them."""

import math
from dataclasses import dataclass

import numpy as np

from swarmseg.core.blocks import BLOCK_VALUES, Block, map_blocks
from swarmseg.core.errors import InputError, check_integer
from swarmseg.core.image import Array, Image
from swarmseg.segmentation.filters.base import LabelFilter
from swarmseg.segmentation.filters.speck_kernels import LASTS, absorb, mark_large

_SPRAWL = 4  # how many times longer than a cube of its size a speck in a lazy volume may be
_SURE_REACH = {1: 1024, 2: 256, 3: 16}  # by the number of axes: a halo that costs little
_MOST_REACH = {1: 1 << 20, 2: 512, 3: 48}
_BYTES_PER_PIXEL = 16


@dataclass(frozen=True)
class SpeckRemoval(LabelFilter):
    name = "specks"
    reads_values = False
    min_size: int = 2

    def __post_init__(self) -> None:
        check_integer("min_size", self.min_size, 0)

    def check(self, image: Image) -> None:
        _speck_halo(image, self.min_size)

    def relabel(self, labels: Array, image: Image, top: int) -> Array:
        return _without_specks(labels, image, min(self.min_size, image.n_pixels + 1), top)


def _speck_halo(image: Image, min_size: int) -> tuple[int, ...]:
    """How far past a block to look for the rest of a patch. In memory, that is to the border."""
    sides = image.grid_shape[1:]
    if not image.lazy:
        return sides
    rank = max(1, sum(side > 1 for side in sides))
    # Twice the size, since what absorbs a speck depends on the specks beside it.
    sprawl = math.ceil(_SPRAWL * min_size ** (1 / rank))
    reach = min(2 * min_size, max(sprawl, _SURE_REACH[rank]))
    if reach > _MOST_REACH[rank] and max(sides) > _MOST_REACH[rank]:
        raise InputError(
            f"min_size above {(_MOST_REACH[rank] // _SPRAWL) ** rank} cannot run block by block; "
            f"in memory it would need about {_BYTES_PER_PIXEL * math.prod(sides) / 1e9:.2g} GB"
        )
    return tuple(min(reach, side - 1) for side in sides)


def _without_specks(labels: Array, image: Image, min_size: int, k: int) -> Array:
    """(T, Z, Y, X) labels of `image`, from 1 to `k`. Pixels of a patch share faces."""
    sides = image.grid_shape[1:]

    def absorbed(block: Block) -> np.ndarray:
        values = block.pixels[..., 0]
        pads = [(min(side - 1, 1),) * 2 for side in sides]
        inside = tuple(
            slice(pad, pad + size) for (pad, _), size in zip(pads, values.shape, strict=True)
        )
        grid = np.ascontiguousarray(np.pad(values, pads))
        states: np.ndarray = np.zeros(grid.shape, np.uint8)
        axes = np.array(
            [step for step, (pad, _) in zip(states.strides, pads, strict=True) if pad], int
        )
        # A patch that leaves the block is too long to be a speck of its core.
        for axis, (start, side) in enumerate(zip(block.origin[1:], sides, strict=True)):
            faces = np.moveaxis(states[inside], axis, 0)
            if start > 0:
                faces[0] = LASTS
            if start + len(faces) < side:
                faces[-1] = LASTS
        classes, states, limit = grid.ravel(), states.ravel(), 1
        mark_large(classes, states, axes, min_size)
        seeds = np.flatnonzero(states != LASTS)
        changed = 0
        # The smallest go first, and may add up to a patch that stays.
        while limit < min_size or changed:
            limit = min(2 * limit, min_size)
            changed = absorb(classes, states, seeds, axes, limit, min_size, k)
            seeds = seeds[states[seeds] != LASTS]
        return grid[inside]

    halo = _speck_halo(image, min_size)
    source = Image(labels, "TZYX")
    return map_blocks(
        absorbed, source, "Absorbing specks", labels.dtype, (), halo, 4 * BLOCK_VALUES
    )
