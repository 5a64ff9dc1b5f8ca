"""The weighted values of a `PixelSample`: one pass, whose result does not depend on chunks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from swarmseg.core import blocks
from swarmseg.core.blocks import Block
from swarmseg.core.errors import InputError
from swarmseg.core.image import Image
from swarmseg.core.levels import BLOCK_LEVELS, has_few_levels, level_counts, levels_of
from swarmseg.core.sample_tiles import Tiles
from swarmseg.core.spread import GOLDEN_BITS, scattered, scattered_values, values_at

EXACT_VALUES = 1 << 16  # One channel is kept as an exact histogram up to 16 bits' worth.
SAMPLE_PIXELS = 1 << 19
_LINE_THINNING = 4  # One channel needs fewer: these place a centre within 1% of its class's spread.
_SAMPLE_VALUES = 1 << 23
_SCAN_VALUES = 1 << 20
_UNSEEN_SHARE = 0.01  # of the variance, that pixels which a sample misses may hold
_PALETTE = 256  # With no more colours than this, each may be a class, however rare.
_GLIMPSED_CHANNELS = 4  # These alone show that most images have more.

Table = tuple[np.ndarray, np.ndarray]  # distinct values, and how many pixels have each
Choice = Callable[[np.ndarray], np.ndarray]  # from (..., channels) values to which are chosen


@dataclass(frozen=True)
class WeightedValues:
    values: np.ndarray  # (n, channels), in the images' own type
    weights: np.ndarray | None  # how many pixels each stands for; None is one each
    count: int  # of valid pixels
    unit: float = 1.0  # the weight of one pixel that was really seen: above 1 for a sample

    @property
    def complete(self) -> bool:
        return self.unit == 1

    def some(self, count: int) -> np.ndarray:
        """At most `count` of the values, that each stand for as many pixels."""
        if self.weights is None:
            return scattered_values(self.values, count)
        ranks = scattered(self.count, count) + 0.5
        return self.values.take(np.cumsum(self.weights).searchsorted(ranks), axis=0, mode="clip")


def weighted_values(images: Sequence[Image], most: int = SAMPLE_PIXELS) -> WeightedValues:
    """Every valid pixel or an exact histogram where those are small, and otherwise a sample."""
    return _pooled([_weighted_values(image, _allowance(images, most)) for image in images])


def tile_values(
    images: Sequence[Image], tiles: Sequence[Tiles], most: int = SAMPLE_PIXELS
) -> WeightedValues:
    """`weighted_values` of images that are laid out as the `pixels` of these tiles."""

    def of(image: Image, tiles: Tiles) -> WeightedValues:
        if tiles.sampling is None or not len(places := np.flatnonzero(image.valid)):
            return _weighted_values(image, _allowance(images, most))
        count = round(tiles.sampling.census.pixels * len(places) / np.count_nonzero(tiles.counted))
        pixels = blocks.picked(image.pixels, None)
        chosen = scattered_values(places, _allowance(images, most))
        values = values_at(pixels, chosen)
        if most >= SAMPLE_PIXELS and len(chosen) < len(places):
            every = values_at(pixels, places)
            if missed := _missed(values, float(every.min()), float(every.max())):
                chosen = np.append(chosen, places[missed(every)])
                values = values_at(pixels, chosen)
        weights = tiles.weights(chosen)
        return WeightedValues(values, weights * (count / weights.sum()), count, count / len(chosen))

    return _pooled([of(*each) for each in zip(images, tiles, strict=True)])


def _allowance(images: Sequence[Image], most: int) -> int:
    """Pixels from each image."""
    limit = max(1 << 15, min(SAMPLE_PIXELS, _SAMPLE_VALUES // images[0].n_channels))
    return max(1024, min(limit, most) // len(images))


def _pooled(parts: list[WeightedValues]) -> WeightedValues:
    parts = [part for part in parts if part.count]
    if not parts:
        raise InputError("no pixel is valid: all are masked, nodata, NaN or infinite")
    if len(parts) == 1:
        return parts[0]
    weights = [np.ones(part.count) if part.weights is None else part.weights for part in parts]
    values, weight = np.concatenate([part.values for part in parts]), np.concatenate(weights)
    if values.shape[1] == 1:
        distinct, weight = _added([(values[:, 0], weight)])
        values = distinct[:, None]
    return WeightedValues(values, weight, sum(p.count for p in parts), max(p.unit for p in parts))


def histogram(image: Image) -> WeightedValues | None:
    """The distinct values of one channel, unless there are more than `EXACT_VALUES`."""
    image = blocks.in_memory_order(image)[0]
    if has_few_levels(image):
        levels = levels_of(image.pixels.dtype)

        def count(block: Block) -> np.ndarray:
            return level_counts(block.values)

        [counts] = blocks.collect(
            count, image, "Reading", block_values=BLOCK_LEVELS, merge=np.add.reduce
        )
        held = counts.nonzero()[0]
        held = held[levels[held].argsort(kind="stable")]  # Signed levels do not rise.
        table: Table | None = (levels[held], counts[held])
    else:
        [table] = blocks.collect(_block_table, image, "Reading", merge=_merged_tables)
    if table is None:
        return None
    return WeightedValues(table[0][:, None], table[1].astype(np.float64), int(table[1].sum()))


def _weighted_values(image: Image, limit: int) -> WeightedValues:
    if (has_few_levels(image) or (image.n_channels == 1 and image.n_pixels <= limit)) and (
        exact := histogram(image)
    ):
        return exact
    if image.n_channels == 1 and image.n_pixels > limit:
        limit //= _LINE_THINNING
    stride = -(-image.n_pixels // limit)
    picks = _scan(image, stride, None)
    if stride > 1 and len(picks.values) < limit // 8:  # Mostly masked: look closer.
        stride = max(1, -(-picks.count // limit))
        picks = _scan(image, stride, None)
    if len(picks.values) == picks.count:
        return WeightedValues(picks.values, None, picks.count)
    values, counts = picks.values, np.ones(len(picks.values), np.intp)
    if image.n_channels == 1:  # In order, which spares the search a far slower sort.
        distinct, counts = np.unique(values, return_counts=True)
        values = distinct[:, None]
        if len(values) <= EXACT_VALUES and (exact := histogram(image)):
            return exact
    missed = _missed(picks.values, picks.low, picks.high)
    beyond = _scan(image, stride, missed).values if missed else picks.values[:0]
    unit = (picks.count - len(beyond)) / len(picks.values)
    weights = np.concatenate([unit * counts, np.ones(len(beyond))])
    return WeightedValues(np.concatenate([values, beyond]), weights, picks.count, unit)


@dataclass(frozen=True)
class _Picks:
    places: np.ndarray  # of the chosen pixels, counted through the whole grid
    values: np.ndarray
    count: int
    low: float
    high: float


def _missed(values: np.ndarray, lowest: float, highest: float) -> Choice | None:
    """The pixels that are too rare to be in this sample and yet matter, if there may be some.

    `lowest` and `highest` are among all the pixels.
    """
    glimpse = values[:: 1 + len(values) // 4096]
    if len(np.unique(_as_bytes(glimpse[::2, :_GLIMPSED_CHANNELS]))) <= _PALETTE:
        palette = np.unique(_as_bytes(values))
        if len(palette) <= _PALETTE:
            return partial(_not_among, palette=palette)
    low, high = float(values.min()), float(values.max())
    spread = np.sqrt(glimpse[:: 1 + (glimpse.size >> 16)].var(axis=0, dtype=float).sum())
    if max(low - lowest, highest - high) > spread * np.sqrt(_UNSEEN_SHARE * len(values)):
        return partial(_outside, low=low, high=high)
    return None


def _as_bytes(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values).view(f"S{values.shape[-1] * values.itemsize}").ravel()


def _not_among(values: np.ndarray, palette: np.ndarray) -> np.ndarray:
    colors = _as_bytes(values)
    starts = np.flatnonzero(np.append(True, colors[1:] != colors[:-1]))  # Look up each run once.
    firsts = colors[starts]
    new = palette.take(palette.searchsorted(firsts), mode="clip") != firsts
    return new.repeat(np.diff(starts, append=len(colors))).reshape(values.shape[:-1])


def _outside(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.logical_or.reduce((values < low) | (values > high), axis=-1)


def _scan(image: Image, stride: int, choice: Choice | None) -> _Picks:
    """One pixel from each run of `stride`, or else all of a `choice`."""
    image = blocks.frames_joined(image)
    if stride == 1 and not image.lazy and image.n_pixels * image.n_channels <= _SAMPLE_VALUES:
        parts = blocks.collect(
            lambda block: block.values, image, "Reading", block_values=_SAMPLE_VALUES
        )
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return _Picks(np.empty(0), values, len(values), 0, 0)
    pick = partial(_pick, shape=image.grid_shape, stride=stride, choice=choice)
    [picks] = blocks.collect(pick, image, "Reading", block_values=_SCAN_VALUES, merge=_joined)
    if (picks.places[1:] > picks.places[:-1]).all():
        return picks
    order = picks.places.argsort(kind="stable")
    return replace(picks, places=picks.places[order], values=picks.values.take(order, axis=0))


def _pick(block: Block, shape: tuple[int, ...], stride: int, choice: Choice | None) -> _Picks:
    depth, height, width, _ = block.pixels.shape
    time, front, top, left = block.origin
    planes = time * shape[1] + front + np.arange(depth)
    starts = ((planes[:, None] * shape[2] + top + np.arange(height)) * shape[3] + left).ravel()
    if starts[-1] - starts[0] == (len(starts) - 1) * width:  # Its rows join up into one line.
        starts, width = starts[:1], len(starts) * width
    skips = starts - np.arange(len(starts)) * width  # from a place in the block to one in the grid
    if choice:
        inside = np.flatnonzero(choice(block.pixels))
    else:
        runs = starts[:, None] // stride + np.arange(width // stride + 2)
        places = runs * stride + _remainders(_scrambled(runs), stride)
        held = (places >= starts[:, None]) & (places < starts[:, None] + width)
        inside = (places - skips[:, None])[held]
    if block.valid is not None:
        inside = inside[block.valid.ravel()[inside]]
    every = block.pixels if block.valid is None else block.values
    low, high = (float(every.min()), float(every.max())) if every.size else (np.inf, -np.inf)
    count = every.size // every.shape[-1]
    return _Picks(inside + skips[inside // width], _at(block.pixels, inside), count, low, high)


def _at(pixels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The (n, channels) values at flat places of (Z, Y, X, C) pixels, with no copy of them all."""
    first = pixels[..., 0]
    if pixels.flags.c_contiguous or first.flags.c_contiguous:
        return values_at(blocks.picked(pixels, None), places)
    return pixels[np.unravel_index(places, first.shape)]


def _remainders(numbers: np.ndarray, divisor: int) -> np.ndarray:
    return numbers - numbers // divisor * divisor  # NumPy vectorises // but not %.


def _scrambled(numbers: np.ndarray) -> np.ndarray:
    mixed = numbers.astype(np.uint64) * GOLDEN_BITS
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (mixed >> np.uint64(24)).astype(np.int64)


def _joined(parts: list[_Picks]) -> _Picks:
    return _Picks(
        np.concatenate([part.places for part in parts]),
        np.concatenate([part.values for part in parts]),
        sum(part.count for part in parts),
        min(part.low for part in parts),
        max(part.high for part in parts),
    )


def _block_table(block: Block) -> Table | None:
    values, counts = np.unique(block.values, return_counts=True)
    return (values, counts) if len(values) <= EXACT_VALUES else None


def _merged_tables(tables: list[Table | None]) -> Table | None:
    whole = [table for table in tables if table is not None]
    if len(whole) < len(tables):
        return None
    merged = _added(whole)
    return merged if len(merged[0]) <= EXACT_VALUES else None


def _added(tables: list[Table]) -> Table:
    values, which = np.unique(np.concatenate([values for values, _ in tables]), return_inverse=True)
    return values, np.bincount(which, np.concatenate([counts for _, counts in tables]), len(values))
