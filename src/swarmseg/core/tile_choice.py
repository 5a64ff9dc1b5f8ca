"""Chooses an image's tiles by position and content alone, so the same however it is chunked."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from swarmseg.core.blocks import Block, collect
from swarmseg.core.census import CENSUS_PIXELS, Census, census_shades, shades_of
from swarmseg.core.image import Image
from swarmseg.core.neighbours import Neighbourhood, bounding_box
from swarmseg.core.sample_tiles import Tiles, TileSampling
from swarmseg.core.spread import GOLDEN_BITS

_MOST_PIXELS = 1 << 20
_MOST_VALUES = 1 << 23  # pixels x channels
_FEWEST_PIXELS = 1 << 12
_TILES = 256
_SMALLEST_TILE = 512
_EXTREME_SHARE = 32  # one tile in so many is among the brightest, and as many among the darkest
_SCAN_VALUES = 1 << 21


def take_tiles(image: Image, share: float = 1.0) -> Tiles:
    """The whole of a small image, or else tiles of it. `share` scales the allowance."""
    budget = max(_FEWEST_PIXELS, int(share * min(_MOST_PIXELS, _MOST_VALUES // image.n_channels)))
    neighbourhood = Neighbourhood.of(image)
    if image.n_pixels <= budget:
        valid = np.asarray(image.to_grid(image.valid))
        if valid.any():
            box = bounding_box(np.logical_or.reduce(valid))
            bounds = _bounds(box)
            corners = np.tile(bounds[0], (len(valid), 1))
            pixels = np.asarray(image.grid)[:, *box]
            return Tiles(pixels, valid[:, *box], corners, bounds, neighbourhood)
    else:
        shape = _tile_shape(image.grid_shape[1:], max(_SMALLEST_TILE, budget // _TILES))
        if chosen := _choose_tiles(image, shape, budget // math.prod(shape)):
            corners, found = chosen
            each, counted = _gather(image, corners, shape)
            sampling = None
            if (held := int(np.count_nonzero(counted))) < found.pixels:
                census = Census(np.sort(np.concatenate(found.shades)), found.pixels)
                certain = int(np.count_nonzero(counted[found.extreme]))
                others = (found.pixels - certain) / max(1, held - certain)
                priors = np.where(found.extreme, 1, others)
                sampling = TileSampling(priors, shades_of(each, counted), census)
            return Tiles(each, counted, corners[:, 1:], found.bounds, neighbourhood, sampling)
    pixels, origin = np.zeros((1, 1, 1, 1, image.n_channels)), np.zeros((2, 3), int)
    return Tiles(pixels, pixels[..., 0] > 0, origin[:1], origin, neighbourhood)


def _bounds(box: tuple[slice, ...]) -> np.ndarray:
    return np.array([(side.start, side.stop - 1) for side in box]).T


def _tile_shape(image_shape: tuple[int, ...], pixels: float) -> tuple[int, ...]:
    """As near a cube of `pixels` as the image allows."""
    sides = [1, 1, 1]
    for done, axis in enumerate(np.argsort(image_shape, kind="stable")):
        sides[axis] = min(image_shape[axis], int(pixels ** (1 / (3 - done)) + 1e-6))
        pixels /= sides[axis]
    return tuple(sides)


@dataclass(frozen=True)
class _Candidates:
    """Tiles that hold a valid pixel, by number, with their extremes of brightness."""

    numbers: np.ndarray
    darkest: np.ndarray
    brightest: np.ndarray
    extreme: np.ndarray  # which are among the darkest or the brightest
    bounds: np.ndarray
    pixels: int  # that count, in all the tiles that were candidates
    shades: list[np.ndarray]  # of their pixels that are in the census


def _choose_tiles(
    image: Image, shape: tuple[int, ...], count: int
) -> tuple[np.ndarray, _Candidates] | None:
    """(n, 4) corners of evenly spread tiles, and of extreme ones for the sake of rare classes."""
    sides = np.array([1, *shape])
    counts = tuple(-(-np.array(image.grid_shape) // sides))
    extremes, stride = max(1, count // _EXTREME_SHARE), 1 + image.n_pixels // CENSUS_PIXELS

    def candidates(block: Block) -> _Candidates | None:
        valid = block.counted
        if not valid.any():
            return None
        darkest = brightest = shades = shades_of(block.pixels, block.valid)
        indices = []
        for axis, start in enumerate(block.origin[1:]):
            along = (start + np.arange(valid.shape[axis])) // shape[axis]
            index, starts = np.unique(along, return_index=True)
            darkest = _reduced(np.fmin, darkest, starts, axis)
            brightest = _reduced(np.fmax, brightest, starts, axis)
            indices.append(index)
        darkest, brightest = darkest.astype(np.float64), brightest.astype(np.float64)
        z, y, x = np.ix_(*indices)
        numbers = ((block.origin[0] * counts[1] + z) * counts[2] + y) * counts[3] + x
        held = ~np.isnan(darkest)
        bounds = _bounds(bounding_box(valid)) + block.origin[1:]
        tiles = numbers[held], darkest[held], brightest[held], np.zeros(held.sum(), bool)
        census = [census_shades(shades, block, stride)]
        return _Candidates(*tiles, bounds, int(np.count_nonzero(valid)), census)

    def merge(parts: list[_Candidates | None]) -> _Candidates | None:
        found = [part for part in parts if part is not None]
        if not found:
            return None
        numbers, slots = np.unique(np.concatenate([c.numbers for c in found]), return_inverse=True)
        darkest, brightest = np.full(len(numbers), np.inf), np.full(len(numbers), -np.inf)
        np.minimum.at(darkest, slots, np.concatenate([c.darkest for c in found]))
        np.maximum.at(brightest, slots, np.concatenate([c.brightest for c in found]))
        lot = numbers.astype(np.uint64) * GOLDEN_BITS
        ends = [np.lexsort((lot, key))[:extremes] for key in (darkest, -brightest)]
        kept = np.unique(np.concatenate([np.argsort(lot)[:count], *ends]))
        edges = np.concatenate([c.bounds for c in found])
        bounds = np.array([edges.min(axis=0), edges.max(axis=0)])
        tiles = numbers[kept], darkest[kept], brightest[kept], np.isin(kept, ends)
        census = [part for c in found for part in c.shades]
        return _Candidates(*tiles, bounds, sum(c.pixels for c in found), census)

    chosen = merge(collect(candidates, image, "Sampling", block_values=_SCAN_VALUES, merge=merge))
    if chosen is None:
        return None
    return np.column_stack(np.unravel_index(chosen.numbers, counts)) * sides, chosen


def _reduced(extreme: np.ufunc, values: np.ndarray, starts: np.ndarray, axis: int) -> np.ndarray:
    if axis == values.ndim - 1:  # Along any other axis, this is several times slower.
        return extreme.reduceat(values, starts, axis)
    if len(starts) == values.shape[axis]:
        return values
    pieces = np.split(values, starts[1:], axis)
    return np.stack([extreme.reduce(piece, axis) for piece in pieces], axis)


def _gather(
    image: Image, corners: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """(n, Z, Y, X, C) tiles and which of their pixels count."""

    def cut(block: Block) -> list[tuple]:
        origin = np.array(block.origin)
        first = np.maximum(corners, origin)
        last = np.minimum(corners + (1, *shape), origin + (1, *block.pixels.shape[:3]))  # noqa: RUF005
        pieces = []
        for tile in np.flatnonzero((first < last).all(axis=1)):
            source, target = (
                tuple(map(slice, first[tile] - start, last[tile] - start))[1:]
                for start in (origin, corners[tile])
            )
            counted = True if block.valid is None else block.valid[source].copy()
            pieces.append(((tile, *target), block.pixels[source].copy(), counted))
        return pieces

    tiles = np.zeros((len(corners), *shape, image.n_channels), image.pixels.dtype)
    valid = np.zeros(tiles.shape[:-1], bool)
    pieces = collect(cut, image, "Sampling", block_values=_SCAN_VALUES)
    for target, pixels, counted in itertools.chain.from_iterable(pieces):
        tiles[target], valid[target] = pixels, counted
    return tiles, valid
