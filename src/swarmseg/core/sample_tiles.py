"""The whole tiles of a `PixelSample`, on which noise, shading and texture are measured."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from swarmseg.core.blocks import Block
from swarmseg.core.census import Census
from swarmseg.core.neighbours import REACH, Neighbourhood
from swarmseg.core.spread import scattered_values
from swarmseg.core.threads import thread_map

_RARE_SHARE = 4  # For so many tiles, one more quarter is kept for its rare values.
_RARITY_BANDS, _LEVELS, _RANGE_PROBES = 3, 16, 2048
_SHORTEST_SIDE = 32  # of a thinned tile: on less, too many pixels lack neighbours


@dataclass(frozen=True, eq=False)
class TileSampling:
    """How tiles that are only part of an image relate to the whole."""

    priors: np.ndarray  # for each tile, 1 over the chance that it was taken
    shades: np.ndarray  # (tiles, Z, Y, X): their brightness, before any transform
    census: Census


@dataclass(frozen=True, eq=False)
class Tiles:
    """Equal tiles of one image. A small image is one tile for each time point."""

    each: np.ndarray  # (tiles, Z, Y, X, C)
    counted: np.ndarray  # (tiles, Z, Y, X)
    corners: np.ndarray  # (tiles, 3): where each tile starts in the image
    bounds: np.ndarray  # (2, 3): the first and last coordinates of the image's valid pixels
    neighbourhood: Neighbourhood
    sampling: TileSampling | None = None  # None if they hold every valid pixel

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
        """How many of the image's pixels each of these stands for, by flat place in `pixels`."""
        assert self.sampling is not None
        _, _, height, width = self.counted.shape
        tile = places // width % self.valid.shape[1] // (height + REACH)
        shades = _with_gaps(self.sampling.shades).take(places)
        return self.sampling.census.weights(shades, self.sampling.priors[tile])

    def thinned(self) -> "Tiles":
        """For dear work on a large picture: a quarter of each tile, and those with rare values.

        What varies from place to place is then seen in as many places.
        """
        (count, depth, height, width), sampling = self.counted.shape, self.sampling
        small = depth > 1 or min(height, width) < 2 * _SHORTEST_SIDE or height % 2 or width % 2
        if sampling is None or small or 2 * np.count_nonzero(self.counted) < self.counted.size:
            return self
        in_turn = np.arange(count)[:, None] % 4 == np.arange(4)
        rarity = _rarity(self.each[:, 0, ::2, ::2], self.counted[:, 0, ::2, ::2])
        rare = rarity > np.sort(rarity, None)[-1 - count // _RARE_SHARE]
        tile, quarter = np.nonzero(rare | in_turn)
        priors = sampling.priors[tile] * np.where(rare[tile, quarter], 1, 4)
        down, across = np.divmod(quarter, 2)

        def quarters(whole: np.ndarray) -> np.ndarray:
            split = whole.reshape(count, 1, 2, height // 2, 2, width // 2, *whole.shape[4:])
            return split[tile, :, down, :, across]

        shifts = np.column_stack([0 * down, down * height // 2, across * width // 2])
        return replace(
            self,
            each=quarters(self.each),
            counted=quarters(self.counted),
            corners=self.corners[tile] + shifts,
            sampling=TileSampling(priors, quarters(sampling.shades), sampling.census),
        )


def _rarity(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """For each quarter of (tiles, Y, X, C) pixels, the sum of its shares of each cell of values."""
    bands = np.moveaxis(pixels, -1, 0)[:: -(-pixels.shape[-1] // _RARITY_BANDS)]
    cells = np.zeros(valid.shape, np.int32)
    for band in bands if valid.any() else ():
        values = band[valid]
        some = scattered_values(values, _RANGE_PROBES).astype(float)
        low, high = np.quantile(some, [0.01, 0.99])
        span = (high - low) or (float(values.max()) - float(values.min())) or 1
        with np.errstate(all="ignore"):  # The middle half of the levels span the usual values.
            levels = (band - low) * (_LEVELS / 2 / span) + _LEVELS / 4
            cells = cells * _LEVELS + levels.clip(0, _LEVELS - 1).astype(np.int32)
    cells = np.where(valid, cells + 1, 0)
    shares = 1 / np.maximum(np.bincount(cells.ravel()), 1)
    shares[0] = 0
    halves = ([0, side // 2] for side in valid.shape[1:])
    rows = np.add.reduceat(shares[cells], next(halves), axis=1)
    return np.add.reduceat(rows, next(halves), axis=2).reshape(-1, 4)


def _with_gaps(tiles: np.ndarray) -> np.ndarray:
    """(tiles, Z, Y, ...) laid out along Y, with zeros between so that none touches another."""
    if len(tiles) == 1:
        return tiles[0]
    count, depth, height, *rest = tiles.shape
    spaced = np.zeros((depth, count, height + REACH, *rest), tiles.dtype)
    spaced[:, :, :height] = tiles.swapaxes(0, 1)
    return np.ascontiguousarray(spaced.reshape(depth, -1, *rest)[:, :-REACH])
