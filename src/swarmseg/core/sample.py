"""What a job learns from: the same pixels of its images, however they are chunked."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from swarmseg.core.blocks import Block
from swarmseg.core.image import Image, valid_pixels
from swarmseg.core.sample_tiles import Tiles
from swarmseg.core.sample_values import SAMPLE_PIXELS, WeightedValues, tile_values, weighted_values
from swarmseg.core.scheduling import computed
from swarmseg.core.spread import scattered, scattered_values, sorted_channels
from swarmseg.core.tile_choice import take_tiles

STRAY_SHARE = 0.004  # of the pixels, at each end, lie outside the robust range
_FEW = 8192  # values or pairs: enough for a covariance or a quantile to within a few percent
_FEW_VALUES, _FEWEST = 1 << 21, 1024  # Very many bands get fewer.
_FEWEST_PAIRS = 256  # with fewer, the windows have missed a small mask
_DRAWN_FROM = 8  # times as many weighted values as are wanted
_WINDOW = 512  # the side of the windows in which a large image's neighbours are drawn
_PAIRED_IMAGES, _PAIRED_PLANES = 8, 5

Window = tuple[np.ndarray, np.ndarray | None, Image]  # (Y, X, C) pixels, their mask, their image


class PixelSample:
    """Weighted values, neighbour pairs and whole tiles of images that have the same channels.

    Each part is computed once, on demand. `share` scales the allowance of tiles, and `most`
    limits the weighted values.
    """

    def __init__(
        self, images: Sequence[Image], share: float = 1.0, most: int = SAMPLE_PIXELS
    ) -> None:
        self.images, self._share, self._most = images, share, most
        self.applied: tuple[str, ...] = ()  # the names of the transforms that made it
        self._pairs: dict[int, np.ndarray] = {}

    @staticmethod
    def of_tiles(tiles: Sequence[Tiles], like: Image) -> "PixelSample":
        """A sample that is these tiles. If they have its channels, they mean what `like`'s do."""
        images = [Image(each.pixels, "ZYXC", each.valid) for each in tiles]
        if images[0].n_channels == like.n_channels:
            meaning: dict[str, Any] = {
                name: getattr(like, name) for name in ("rgb", "bands", "band_info")
            }
            images = [replace(each, **meaning) for each in images]
        return TileSample(images, tiles)

    @cached_property
    def weighted(self) -> WeightedValues:
        return weighted_values(self.images, self._most)

    @cached_property
    def tiles(self) -> list[Tiles]:
        """One set for each image."""
        return [take_tiles(image, self._share / len(self.images)) for image in self.images]

    @property
    def n_channels(self) -> int:
        return self.images[0].n_channels

    @cached_property
    def thinned(self) -> np.ndarray:
        """A few thousand (n, channels) values that each stand for as many pixels."""
        return self.some(_few(self.images[0]))

    def some(self, count: int) -> np.ndarray:
        """At most `count` (n, channels) values that each stand for as many pixels."""
        return self.weighted.some(count)

    @cached_property
    def robust_range(self) -> np.ndarray:
        """The low end, median and high end of each channel, whatever stray pixels there are."""
        shares = np.array([STRAY_SHARE, 0.5, 1 - STRAY_SHARE])
        if self.n_channels == 1:
            values, weights = self.weighted.values.astype(float), self.weighted.weights
            return np.quantile(values, shares, 0, weights=weights, method="inverted_cdf")
        ordered = sorted_channels(self.thinned)  # Many times sooner than `np.quantile`.
        return ordered[:, np.ceil(shares * ordered.shape[1]).astype(int) - 1].T.astype(float)

    def pairs(self, lag: int = 1) -> np.ndarray:
        """(2, n, channels): valid pixels, and the valid pixel `lag` to the right or below."""
        if lag not in self._pairs:
            self._pairs[lag] = self._find_pairs(lag)
        return self._pairs[lag]

    def with_images(self, images: Sequence[Image]) -> "PixelSample":
        """A sample of the same kind, of these images with other masks."""
        return PixelSample(images, most=self._most)

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "PixelSample":
        """The same pixels, after a function of their (n, channels) values."""
        return _MappedSample(self, function)

    def _find_pairs(self, lag: int) -> np.ndarray:
        pairs = _pairs(self._windows, lag)
        if pairs.shape[1] >= _FEWEST_PAIRS or self.weighted.count < _FEWEST_PAIRS:
            return pairs
        tiled = PixelSample.of_tiles(self.tiles, self.images[0])
        return max(pairs, _pairs(tiled._windows, lag), key=np.size)

    @cached_property
    def _windows(self) -> list[Window]:
        images = [self.images[i] for i in scattered(len(self.images), _PAIRED_IMAGES)]
        return [window for image in images for window in _windows(image)]


class TileSample(PixelSample):
    """A sample whose images are laid out as the `pixels` of these tiles."""

    def __init__(self, images: Sequence[Image], tiles: Sequence[Tiles]) -> None:
        super().__init__(images)
        self.tiles = list(tiles)

    @cached_property
    def weighted(self) -> WeightedValues:
        return tile_values(self.images, self.tiles)

    def some(self, count: int) -> np.ndarray:
        if all(tiles.sampling is None for tiles in self.tiles):
            return super().some(count)
        return tile_values(self.images, self.tiles, _DRAWN_FROM * count).some(count)

    def with_images(self, images: Sequence[Image]) -> PixelSample:
        return TileSample(images, self.tiles)


class _MappedSample(PixelSample):
    def __init__(self, source: PixelSample, function: Callable[[np.ndarray], np.ndarray]) -> None:
        super().__init__(source.images)
        self._source, self._function = source, function

    @cached_property
    def weighted(self) -> WeightedValues:
        return replace(self._source.weighted, values=self._function(self._source.weighted.values))

    @cached_property
    def thinned(self) -> np.ndarray:
        return self._function(self._source.thinned)

    @property
    def n_channels(self) -> int:
        return self.thinned.shape[1]

    @cached_property
    def tiles(self) -> list[Tiles]:
        def mapped(block: Block) -> np.ndarray:
            return block.mapped(self._function).pixels

        return [tiles.map(mapped) for tiles in self._source.tiles]

    def _find_pairs(self, lag: int) -> np.ndarray:
        return np.array([self._function(side) for side in self._source.pairs(lag)])


def _windows(image: Image) -> list[Window]:
    """Up to nine windows, placed by the image's shape alone, so that few chunks are read."""
    times, depth, height, width = image.grid_shape
    planes = [divmod(plane, depth) for plane in _middles(times * depth, _PAIRED_PLANES)]
    across = 1 if len(planes) > 1 else 3
    tops, lefts = (
        [
            max(0, middle - _WINDOW // 2)
            for middle in _middles(size, min(across, -(-size // _WINDOW)))
        ]
        for size in (height, width)
    )
    places = [
        (*plane, slice(top, top + _WINDOW), slice(left, left + _WINDOW))
        for plane, top, left in itertools.product(planes, tops, lefts)
    ]
    grid, mask = image.grid, image.mask_grid
    cuts = [(grid[place], None if mask is None else mask[place]) for place in places]
    return [(pixels, mask, image) for pixels, mask in (computed(cuts) if image.lazy else cuts)]


def _few(image: Image) -> int:
    return min(_FEW, max(_FEWEST, _FEW_VALUES // image.n_channels))


def _middles(length: int, count: int) -> list[int]:
    return sorted({(2 * part + 1) * length // (2 * count) for part in range(count)})


def _pairs(windows: list[Window], lag: int) -> np.ndarray:
    count, found = _few(windows[0][2]) // len(windows), []
    for pixels, mask, image in windows:
        height, width = pixels.shape[:2]
        valid = valid_pixels(pixels, mask, image.nodata)
        valid = None if valid is None or valid.all() else valid
        places = scattered(height * width, count) if valid is None else np.flatnonzero(valid)
        y, x = np.divmod(scattered_values(places, count), width)
        below = np.arange(len(y)) % 2
        ys, xs = np.stack([y, y + lag * below]), np.stack([x, x + lag * (1 - below)])
        inside = (ys[1] < height) & (xs[1] < width)
        ys, xs = ys[:, inside], xs[:, inside]
        kept = slice(None) if valid is None else valid[ys[1], xs[1]]
        found.append(pixels[ys[:, kept], xs[:, kept]])
    return np.hstack(found)
