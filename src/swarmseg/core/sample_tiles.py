"""The whole tiles of a `PixelSample`, on which noise, shading and texture are measured.

They are chosen by position and content alone, so they are the same however the image is chunked.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from swarmseg.core.blocks import Block, collect
from swarmseg.core.image import Image
from swarmseg.core.neighbours import REACH, Neighbourhood, bounding_box
from swarmseg.core.spread import scattered
from swarmseg.core.threads import thread_map

_MOST_PIXELS = 1 << 20
_MOST_VALUES = 1 << 23  # pixels x channels
_FEWEST_PIXELS = 1 << 12
_TILES = 256
_SMALLEST_TILE = 512
_CENSUS, _STRATA = 1 << 17, 64  # pixels, and ranges of brightness: each is counted to about 2%
_SHORTEST_SIDE = 32  # of a thinned tile: on less, too many pixels lack neighbours
_EXTREME_SHARE = 32  # one tile in so many is among the brightest, and as many among the darkest
_SCAN_VALUES = 1 << 21
_FLOAT32_WHOLES = 1 << 24  # Up to here, float32 sums whole numbers exactly.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # multiples of it are evenly spread, with no period


class Census(NamedTuple):
    """The rising brightness of valid pixels from all over an image, and how many it has."""

    shades: np.ndarray
    pixels: int


@dataclass(frozen=True, eq=False)
class Tiles:
    """Equal tiles of one image. A small image is one tile for each time point."""

    each: np.ndarray  # (tiles, Z, Y, X, C)
    counted: np.ndarray  # (tiles, Z, Y, X)
    corners: np.ndarray  # (tiles, 3): where each tile starts in the image
    bounds: np.ndarray  # (2, 3): the first and last coordinates of the image's valid pixels
    neighbourhood: Neighbourhood
    # The rest are None where the tiles are the whole image.
    extreme: np.ndarray | None = None  # which tiles were taken for their darkest or brightest pixel
    shades: np.ndarray | None = None  # like `counted`: the brightness, before any transform
    census: "Census | None" = None

    @cached_property
    def pixels(self) -> np.ndarray:
        """The tiles as one (Z, Y, X, C) picture, with gaps between them."""
        return np.ascontiguousarray(_with_gaps(self.each))

    @cached_property
    def valid(self) -> np.ndarray:
        """Which of `pixels` count."""
        return _with_gaps(self.counted)

    @property
    def empty(self) -> bool:
        """Whether the image has no valid pixel."""
        return not self.valid.any()

    def positions(self, z: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Where these `pixels` are in the image, as (n, 3)."""
        tile, row = np.divmod(y, self.each.shape[2] + REACH)
        return self.corners[tile] + np.column_stack([z, row, x])

    def map(self, function: Callable[[Block], np.ndarray]) -> "Tiles":
        """The tiles with other (Z, Y, X, C) pixels."""
        whole = tuple(slice(0, side) for side in self.counted.shape[1:])
        tiles = zip(self.each, self.counted, self.corners.tolist(), strict=True)
        pieces = [Block(pixels, valid, (0, *corner), whole) for pixels, valid, corner in tiles]
        return replace(self, each=np.array(thread_map(function, pieces)))

    def weights(self, places: np.ndarray) -> np.ndarray:
        """How many of the image's pixels each of these stands for, by flat place in `pixels`.

        A few hundred tiles misjudge how common each shade is, and the extreme ones exaggerate
        theirs. So the pixels are post-stratified by brightness.
        """
        assert self.shades is not None and self.census is not None
        shades, (known, pixels) = _with_gaps(self.shades).take(places), self.census
        ordered = np.sort(shades[scattered(len(shades), _STRATA * _STRATA)])
        edges = np.unique(ordered[len(ordered) * np.arange(1, _STRATA) // _STRATA])
        strata = edges.searchsorted(shades)
        found = np.diff(known.searchsorted(edges, "right"), prepend=0, append=len(known))
        sizes = np.bincount(strata, minlength=len(found))
        return np.maximum(1, found * (pixels / max(1, len(known))) / np.maximum(sizes, 1))[strata]

    def thinned(self) -> "Tiles":
        """For dear work on a large picture: a quarter of each tile, but all of the extreme ones.

        What varies from place to place is then seen in as many places.
        """
        count, depth, height, width, _ = self.each.shape
        small = depth > 1 or min(height, width) < 2 * _SHORTEST_SIDE or height % 2 or width % 2
        if self.extreme is None or small or 2 * np.count_nonzero(self.counted) < self.counted.size:
            return self
        tile, quarter = np.nonzero(
            self.extreme[:, None] | (np.arange(count)[:, None] % 4 == range(4))
        )
        down, across = np.divmod(quarter, 2)

        def quarters(whole: np.ndarray) -> np.ndarray:
            split = whole.reshape(count, 1, 2, height // 2, 2, width // 2, *whole.shape[4:])
            return split[tile, :, down, :, across]

        shifts = np.column_stack([0 * down, down * height // 2, across * width // 2])
        each, counted, shades = map(quarters, (self.each, self.counted, self.shades))
        corners, extreme = self.corners[tile] + shifts, self.extreme[tile]
        return replace(
            self, each=each, counted=counted, corners=corners, extreme=extreme, shades=shades
        )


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
            census = Census(np.sort(np.concatenate(found.shades)), found.pixels)
            sampling = found.extreme, _brightness(each, counted), census
            return Tiles(each, counted, corners[:, 1:], found.bounds, neighbourhood, *sampling)
    pixels, origin = np.zeros((1, 1, 1, 1, image.n_channels)), np.zeros((2, 3), int)
    return Tiles(pixels, pixels[..., 0] > 0, origin[:1], origin, neighbourhood)


def _with_gaps(tiles: np.ndarray) -> np.ndarray:
    """(tiles, Z, Y, ...) laid out along Y, with zeros between so that none touches another."""
    if len(tiles) == 1:
        return tiles[0]
    count, depth, height, *rest = tiles.shape
    spaced = np.zeros((depth, count, height + REACH, *rest), tiles.dtype)
    spaced[:, :, :height] = tiles.swapaxes(0, 1)
    return np.ascontiguousarray(spaced.reshape(depth, -1, *rest)[:, :-REACH])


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
    bounds: np.ndarray
    pixels: int  # that count, in all the tiles that were candidates
    shades: list[np.ndarray]  # of their pixels that are in the census
    extreme: np.ndarray  # which of these are among the darkest or the brightest


def _choose_tiles(
    image: Image, shape: tuple[int, ...], count: int
) -> tuple[np.ndarray, _Candidates] | None:
    """(n, 4) corners of evenly spread tiles, and of extreme ones for the sake of rare classes."""
    sides = np.array([1, *shape])
    counts = tuple(-(-np.array(image.grid_shape) // sides))
    extremes, stride = max(1, count // _EXTREME_SHARE), 1 + image.n_pixels // _CENSUS

    def candidates(block: Block) -> _Candidates | None:
        valid = block.counted
        if not valid.any():
            return None
        darkest = brightest = shades = _brightness(block.pixels, block.valid)
        indices = []
        for axis, start in enumerate(block.origin[1:]):
            tiles = (start + np.arange(valid.shape[axis])) // shape[axis]
            index, starts = np.unique(tiles, return_index=True)
            darkest = _reduced(np.fmin, darkest, starts, axis)
            brightest = _reduced(np.fmax, brightest, starts, axis)
            indices.append(index)
        darkest, brightest = darkest.astype(np.float64), brightest.astype(np.float64)
        z, y, x = np.ix_(*indices)
        numbers = ((block.origin[0] * counts[1] + z) * counts[2] + y) * counts[3] + x
        held = ~np.isnan(darkest)
        bounds = _bounds(bounding_box(valid)) + block.origin[1:]
        found = numbers[held], darkest[held], brightest[held], bounds, np.count_nonzero(valid)
        return _Candidates(
            *found, [_on_lattice(shades, block, stride)], np.zeros(np.count_nonzero(held), bool)
        )

    def merge(parts: list[_Candidates | None]) -> _Candidates | None:
        found = [part for part in parts if part is not None]
        if not found:
            return None
        numbers, slots = np.unique(np.concatenate([c.numbers for c in found]), return_inverse=True)
        darkest, brightest = np.full(len(numbers), np.inf), np.full(len(numbers), -np.inf)
        np.minimum.at(darkest, slots, np.concatenate([c.darkest for c in found]))
        np.maximum.at(brightest, slots, np.concatenate([c.brightest for c in found]))
        lot = numbers.astype(np.uint64) * _GOLDEN
        ends = [np.lexsort((lot, key))[:extremes] for key in (darkest, -brightest)]
        kept = np.unique(np.concatenate([np.argsort(lot)[:count], *ends]))
        edges = np.concatenate([c.bounds for c in found])
        bounds = np.array([edges.min(axis=0), edges.max(axis=0)])
        pixels, extreme = sum(c.pixels for c in found), np.isin(kept, ends)
        shades = [part for c in found for part in c.shades]
        return _Candidates(
            numbers[kept], darkest[kept], brightest[kept], bounds, pixels, shades, extreme
        )

    chosen = merge(collect(candidates, image, "Sampling", block_values=_SCAN_VALUES, merge=merge))
    if chosen is None:
        return None
    return np.column_stack(np.unravel_index(chosen.numbers, counts)) * sides, chosen


def _on_lattice(shades: np.ndarray, block: Block, stride: int) -> np.ndarray:
    """The valid ones of every `stride`-th pixel along each row, from a start that varies."""
    depth, height, width = shades.shape
    time, front, top, left = block.origin
    planes = time + front + np.arange(depth, dtype=np.uint64)[:, None]
    lots = (planes * _GOLDEN + np.arange(top, top + height, dtype=np.uint64)) * _GOLDEN
    starts = ((lots >> np.uint64(32)) * np.uint64(stride) >> np.uint64(32)).astype(np.int64)
    x = (starts[..., None] - left) % stride + np.arange(0, width, stride)
    z, y, _ = inside = np.nonzero(x < width)
    found = shades[z, y, x[inside]]
    return found[~np.isnan(found)]


def _brightness(pixels: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """The sum of the channels; NaN where a pixel does not count."""
    first, *others = np.moveaxis(pixels, -1, 0)
    valid = None if valid is None or valid.all() else valid
    if valid is None and not others:
        return first
    small = first.dtype.kind != "f" and (1 + len(others)) << 8 * first.itemsize <= _FLOAT32_WHOLES
    total = first.astype(np.float32 if small else np.float64)
    if valid is not None:
        total[~valid] = np.nan
    for channel in others:
        np.add(total, channel, out=total, where=True if valid is None else valid)
    return total


def _reduced(extreme: np.ufunc, values: np.ndarray, starts: np.ndarray, axis: int) -> np.ndarray:
    # Several times quicker than `reduceat`.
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
