"""Reduces each frame of a series to a few hundred cell means, and describes their histogram."""

import math
from typing import NamedTuple

import numpy as np

from swarmseg.core.arrays import Array, is_lazy
from swarmseg.core.image import Image, valid_pixels
from swarmseg.core.jit import exact_kernel, kernel
from swarmseg.core.scheduling import compute_in_turn
from swarmseg.core.spread import scattered
from swarmseg.core.threads import spans, thread_map

FEWEST_CELLS = 64  # with fewer, chance alone makes frames correlate

_CELL_SIDE = 4  # in pixels: leaves a quarter of the noise, and hides a shift of a pixel
_CELLS = (16, 32)  # along a side of a small frame and of a large one
_PLANES = 4  # of a volume
_MASK_FRAMES = 8  # that show where the mask lies
_CLIPPED_CELLS = 0.01  # at each end: twice the share of pixels' squares, since a cell holds more
_QUANTILES = 32
_READ_VALUES = 1 << 20  # at a time


class Cells(NamedTuple):
    """One band of T frames. A frame with too few cells, or no contrast, has a contrast of 0."""

    values: np.ndarray  # (T, n), in each frame's own standard deviations; NaN where there are none
    shapes: np.ndarray  # (T, quantiles) of those values, which no gain or offset changes
    level: np.ndarray  # (T,) means
    contrast: np.ndarray  # (T,) standard deviations


def read_cells(image: Image) -> tuple[list[Cells], tuple[int, ...]]:
    """Each band's cells, and how many lie along Z, Y and X."""
    indices, side = _lattice(image)
    layout = len(indices[0]), len(indices[1]) // side, len(indices[2]) // side
    frames = image.n_channels, image.grid_shape[0]
    arrays = (
        np.empty((*frames, math.prod(layout)), np.float32),
        np.empty((*frames, _QUANTILES), np.float32),
        *np.empty((2, *frames)),
    )
    grid, mask = image.grid, image.mask_grid

    def describe(span: slice, pixels: np.ndarray, inside: np.ndarray | None) -> None:
        means = _means(pixels, valid_pixels(pixels, inside, image.nodata), side)
        for band, cells in enumerate(means):
            _standardise(cells, np.sort(cells), *(array[band, span] for array in arrays))

    if image.lazy:
        pieces = _in_time_order(_picked(grid, indices), _picked(mask, indices))
        start = 0
        for pixels, inside in compute_in_turn(pieces, "Sampling"):
            describe(slice(start, start := start + len(pixels)), pixels, inside)
    else:

        def read(span: slice) -> None:
            inside = None if mask is None else np.asarray(_picked(mask[span], indices))
            describe(span, _picked(grid[span], indices), inside)

        size = math.prod(map(len, indices)) * image.n_channels
        thread_map(read, spans(len(grid), _READ_VALUES // size))
    return [Cells(*band) for band in zip(*arrays, strict=True)], layout


def _lattice(image: Image) -> tuple[list[np.ndarray], int]:
    """The Z, Y and X indices of cells spread over what the mask keeps, and the side of a cell."""
    kept = [np.arange(length) for length in image.grid_shape[1:]]
    if (mask := image.mask_grid) is not None:
        ever = np.asarray(mask[scattered(len(mask), _MASK_FRAMES)].any(0))
        if ever.any():
            kept = [np.flatnonzero(ever.any(others)) for others in ((1, 2), (0, 2), (0, 1))]
    side = min(max(min(map(len, kept[1:])) // _CELLS[0], 1), _CELL_SIDE)
    planes = min(len(kept[0]), _PLANES)
    indices = [kept[0][np.arange(1, planes + 1) * len(kept[0]) // (planes + 1)]]
    for places in kept[1:]:
        count = min(max(len(places) // (2 * side), _CELLS[0]), _CELLS[1], len(places) // side)
        starts = np.arange(count) * (len(places) - side) // max(count - 1, 1)
        indices.append(places[(starts[:, None] + np.arange(side)).ravel()])
    return indices, side


def _picked(grid: Array | None, indices: list[np.ndarray]) -> Array:
    for axis, index in enumerate(indices, 1):
        if grid is not None and len(index) < grid.shape[axis]:
            # `take` is the quicker, but it first copies an array that is not contiguous.
            whole = not is_lazy(grid) and grid.flags.c_contiguous
            grid = grid.take(index, axis) if whole else grid[(slice(None),) * axis + (index,)]
    return grid


def _in_time_order(grid: Array, mask: Array | None) -> list[tuple[Array, Array | None]]:
    """A piece for each chunk along time, so that no chunk is read twice."""
    ends = np.cumsum((0, *grid.chunks[0])).tolist()
    return [(grid[s], None if mask is None else mask[s]) for s in map(slice, ends, ends[1:])]


def _means(pixels: np.ndarray, valid: np.ndarray | None, side: int) -> np.ndarray:
    """The (C, T, n) means of (T, Z, Y, X, C) pixels in squares; NaN where most do not count."""
    if valid is None:
        return _square_means(pixels, side)
    shares = _square_means(valid[..., None].view(np.uint8), side)
    with np.errstate(over="ignore"):
        means = _square_means(np.where(valid[..., None], pixels, pixels.dtype.type(0)), side)
        return np.asarray(means / np.where(shares >= 0.5, shares, np.nan))


def _square_means(pixels: np.ndarray, side: int) -> np.ndarray:
    times, *_, width, bands = pixels.shape
    real = np.result_type(pixels.dtype, np.float32)
    stored = real if pixels.dtype.kind == "f" else pixels.dtype.newbyteorder("=")
    strips = np.ascontiguousarray(pixels, stored).reshape(times, -1, side, width * bands)
    strips.flags.writeable = False  # or each type would be compiled twice
    means = np.empty((bands, times, strips.shape[1] * width // side), real)
    _average(strips, np.array([1 / side**2], real), means)
    return means


@exact_kernel
def _average(strips: np.ndarray, weight: np.ndarray, means: np.ndarray) -> None:
    """Fill (C, T, n) `means` from (T, rows of cells, side, X * C) pixels, times `weight[0]`."""
    bands, side, width = len(means), strips.shape[2], strips.shape[3]
    columns, scale = np.empty((strips.shape[1], width), means.dtype), weight[0]
    flat, step = columns.reshape(-1), side * bands
    for time in range(len(strips)):
        for row in range(len(columns)):
            for x in range(width):
                columns[row, x] = scale * strips[time, row, 0, x]
            for y in range(1, side):
                for x in range(width):
                    columns[row, x] += scale * strips[time, row, y, x]
        for band in range(bands):
            cells = means[band, time]
            cells[:] = 0
            for x in range(side):
                column = flat[x * bands + band :]
                for i in range(len(cells)):
                    cells[i] += column[np.uint64(i * step)]


@kernel
def _standardise(
    cells: np.ndarray,
    ordered: np.ndarray,
    values: np.ndarray,
    shapes: np.ndarray,
    level: np.ndarray,
    contrast: np.ndarray,
) -> None:
    """Fill in the `Cells` of (T, n) `cells`, which `ordered` has sorted, with NaN last."""
    for time in range(len(cells)):
        count = cells.shape[1]
        while count and np.isnan(ordered[time, count - 1]):
            count -= 1
        stray = int(_CLIPPED_CELLS * count)
        low, high = ordered[time, stray], ordered[time, count - 1 - stray]
        if count < FEWEST_CELLS or not 0 < high - low < np.inf:
            values[time], shapes[time], level[time], contrast[time] = np.nan, 0, 0, 0
            continue
        ranked = ordered[time]
        for i in range(stray):
            ranked[i], ranked[count - 1 - i] = low, high
        total = squares = 0.0
        for i in range(count):
            rise = np.float64(ranked[i] - low)
            total, squares = total + rise, squares + rise * rise
        mean = total / count
        spread = math.sqrt(squares / count - mean * mean)
        level[time], contrast[time] = low + mean, spread
        for i in range(cells.shape[1]):
            value = cells[time, i]
            value = low if value < low else high if value > high else value  # NaN stays
            values[time, i] = (value - low - mean) / spread
        for part in range(_QUANTILES):
            start, stop = part * count // _QUANTILES, (part + 1) * count // _QUANTILES
            total = 0.0
            for i in range(start, stop):
                total += ranked[np.uint64(i)]
            shapes[time, part] = (total / (stop - start) - low - mean) / spread
