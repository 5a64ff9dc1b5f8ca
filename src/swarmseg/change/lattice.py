"""Reduces each frame of a series to a few hundred cell means, and describes their histogram."""

import math
from collections.abc import Iterator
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
# Times the root of their count, the cells clipped at each end: 2 of 256. That keeps hot pixels out
# of the contrast, but not sparse objects, which cover a smaller share of a larger frame.
_CLIPPED_CELLS = 1 / 8
_QUANTILES = 32  # 64 tell light from movement no better
_READ_VALUES = 1 << 20  # at a time


class BandCells(NamedTuple):
    """One band of T frames. A frame with too few cells, or no contrast, has a contrast of 0."""

    values: np.ndarray  # (T, n), in each frame's own standard deviations; NaN where there are none
    shapes: np.ndarray  # (T, quantiles) of those values, which no gain or offset changes
    level: np.ndarray  # (T,) means
    contrast: np.ndarray  # (T,) standard deviations


def read_cells(image: Image) -> tuple[list[BandCells], tuple[int, ...]]:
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

    def describe(span: slice, pixels: np.ndarray, inside: np.ndarray | None = None) -> None:
        means = _means(pixels, valid_pixels(pixels, inside, image.nodata), side)
        for band, cells in enumerate(means):
            _standardise(cells, np.sort(cells), *(array[band, span] for array in arrays))

    step = max(1, _READ_VALUES // (len(indices[0]) * math.prod(grid.shape[2:])))
    if image.lazy:
        start = 0
        for pixels, *inside in _read_lazily(grid, mask, indices, step):
            describe(slice(start, start + len(pixels)), pixels, *inside)
            start += len(pixels)
    else:
        whole = [grid] if mask is None else [grid, np.asarray(mask)]
        thread_map(
            lambda span: describe(span, *(_picked(each[span], indices) for each in whole)),
            spans(len(grid), step),
        )
    return [BandCells(*band) for band in zip(*arrays, strict=True)], layout


def _lattice(image: Image) -> tuple[list[np.ndarray], int]:
    """The Z, Y and X indices of cells spread over what the mask keeps, and the side of a cell."""
    kept = [np.arange(length) for length in image.grid_shape[1:]]
    if (mask := image.mask_grid) is not None:
        some = mask[scattered(len(mask), _MASK_FRAMES)]
        ever = [np.asarray(some.any(others)) for others in ((0, 2, 3), (0, 1, 3), (0, 1, 2))]
        kept = list(map(np.flatnonzero, ever)) if ever[0].any() else kept
    side = min(max(min(map(len, kept[1:])) // _CELLS[0], 1), _CELL_SIDE)
    planes = min(len(kept[0]), _PLANES)
    indices = [kept[0][np.arange(1, planes + 1) * len(kept[0]) // (planes + 1)]]
    for places in kept[1:]:
        count = min(max(len(places) // (2 * side), _CELLS[0]), _CELLS[1], len(places) // side)
        starts = np.arange(count) * (len(places) - side) // max(count - 1, 1)
        indices.append(places[(starts[:, None] + np.arange(side)).ravel()])
    return indices, side


def _picked(grid: Array, indices: list[np.ndarray]) -> Array:
    for axis, index in enumerate(indices, 1):
        if len(index) < grid.shape[axis]:
            # `take` is the quicker, but it first copies an array that is not contiguous.
            whole = not is_lazy(grid) and grid.flags.c_contiguous
            grid = grid.take(index, axis) if whole else grid[(slice(None),) * axis + (index,)]
    return grid


def _read_lazily(
    grid: Array, mask: Array | None, indices: list[np.ndarray], step: int
) -> Iterator[tuple[np.ndarray, ...]]:
    """The picked pixels, and any mask, of about `step` frames in turn. No chunk is read twice."""
    import dask.array

    ends = np.cumsum(grid.chunks[0])
    ends = ends[np.diff(ends // step, append=-1) != 0]
    chunks = tuple(np.diff(ends, prepend=0).tolist())
    whole = [grid] if mask is None else [grid, dask.array.asarray(mask)]
    joined = [_picked(each, indices).rechunk((chunks, *[-1] * (each.ndim - 1))) for each in whole]
    pieces = zip(*(each.to_delayed().ravel() for each in joined), strict=True)
    return compute_in_turn(list(pieces), "Sampling", per_thread=1)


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
    real = np.dtype(np.float32 if np.can_cast(pixels.dtype, np.float32) else np.float64)
    stored = real if pixels.dtype.kind == "f" else pixels.dtype.newbyteorder("=")
    strips = np.ascontiguousarray(pixels, stored).reshape(times, -1, side, width * bands)
    strips.flags.writeable = False  # or each type would be compiled twice
    means = np.empty((bands, times, strips.shape[1] * width // side), real)
    _average(strips, ((np.arange(_CELL_SIDE) < side) / side).astype(real), means)
    return means


@exact_kernel
def _average(strips: np.ndarray, weights: np.ndarray, means: np.ndarray) -> None:
    """Fill (C, T, n) `means` from (T, rows of cells, side, X * C) pixels.

    A sum of four written out is twice as quick as a loop, so a smaller side ends in `weights` of 0.
    """
    bands, side = len(means), strips.shape[2]
    w0, w1, w2, w3 = weights[0], weights[1], weights[2], weights[3]
    second, third, last = min(1, side - 1), min(2, side - 1), side - 1
    columns = np.empty((strips.shape[1], strips.shape[3]), means.dtype)
    flat = columns.reshape(-1)
    for time in range(len(strips)):
        for row in range(len(columns)):
            for x in range(columns.shape[1]):
                upper = w0 * strips[time, row, 0, x] + w1 * strips[time, row, second, x]
                lower = w2 * strips[time, row, third, x] + w3 * strips[time, row, last, x]
                columns[row, x] = upper + lower
        for band in range(bands):
            a, b = flat[band:], flat[band + second * bands :]
            c, d = flat[band + third * bands :], flat[band + last * bands :]
            for i in range(means.shape[2]):
                at = np.uint64(i * side * bands)
                means[band, time, i] = (w0 * a[at] + w1 * b[at]) + (w2 * c[at] + w3 * d[at])


@kernel
def _standardise(
    cells: np.ndarray,
    ordered: np.ndarray,
    values: np.ndarray,
    shapes: np.ndarray,
    level: np.ndarray,
    contrast: np.ndarray,
) -> None:
    """Fill in the `BandCells` of (T, n) `cells`, which `ordered` has sorted, with NaN last."""
    rises, starts = np.empty(cells.shape[1], np.float32), np.empty(_QUANTILES, np.uint64)
    for time in range(len(cells)):
        count = cells.shape[1]
        while count and np.isnan(ordered[time, count - 1]):
            count -= 1
        stray = int(_CLIPPED_CELLS * math.sqrt(count))
        low, high = ordered[time, stray], ordered[time, count - 1 - stray]
        if count < FEWEST_CELLS or not 0 < high - low < np.inf:
            values[time], shapes[time], level[time], contrast[time] = np.nan, 0, 0, 0
            continue
        ranked = ordered[time]
        for i in range(stray):
            ranked[i], ranked[count - 1 - i] = low, high
        # From 0 to 1, so that the sums need no more than single precision.
        scale, total, squares = cells.dtype.type(1) / (high - low), np.float32(0), np.float32(0)
        for i in range(count):
            rises[i] = (ranked[i] - low) * scale
            total, squares = total + rises[i], squares + rises[i] * rises[i]
        mean = total / np.float32(count)
        spread = np.sqrt(squares / np.float32(count) - mean * mean)
        level[time] = low + np.float64(mean) * (high - low)
        contrast[time] = np.float64(spread) * (high - low)
        for i in range(cells.shape[1]):
            value = cells[time, i]
            value = low if value < low else high if value > high else value  # NaN stays
            values[time, i] = (np.float32((value - low) * scale) - mean) / spread
        size, shape = count // _QUANTILES, shapes[time]
        for part in range(_QUANTILES):
            shape[part], starts[part] = 0, part * (count - size) // (_QUANTILES - 1)
        for i in range(size):
            for part in range(_QUANTILES):
                shape[part] += rises[starts[part] + np.uint64(i)]
        for part in range(_QUANTILES):
            shape[part] = (shape[part] / np.float32(size) - mean) / spread
