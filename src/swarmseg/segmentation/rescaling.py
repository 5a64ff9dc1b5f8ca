"""An image on another scale."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from swarmseg.change.matching import Correction
from swarmseg.core.arrays import Array
from swarmseg.core.blocks import BLOCK_VALUES
from swarmseg.core.image import Image
from swarmseg.core.jit import exact_kernel
from swarmseg.core.levels import BLOCK_LEVELS, has_few_levels
from swarmseg.core.threads import single_threaded, spans, thread_map


def rescaled(image: Image, gain: ArrayLike, offset: ArrayLike = 0) -> Image:
    """`gain * value + offset`, each one number or (T, C). It is lazy if the image is."""
    grid = image.grid if image.nodata is None else with_nan(image)
    real = np.result_type(grid.dtype, np.float32)
    lines = np.array(np.broadcast_arrays(np.atleast_2d(gain), offset), real)[:, :, None, None, None]
    if image.lazy:
        return with_values(image, grid * lines[0] + lines[1])
    values = np.empty_like(grid, real)
    # NumPy is slow to broadcast along a few channels, so the lines span a whole row.
    row = grid.shape[3] if lines.shape[-1] > 1 else 1

    def fill(times: slice) -> None:
        gains, offsets = (lines[:, times] if lines.shape[1] > 1 else lines).repeat(row, axis=4)
        part = values[times]
        part[...] = grid[times]
        with np.errstate(over="ignore", invalid="ignore"):  # in pixels that do not count
            part *= gains
            part += offsets

    thread_map(fill, spans(len(grid), BLOCK_VALUES // grid[0].size))
    return with_values(image, values)


def corrected(image: Image, correction: Correction) -> Image:
    """`rescaled`, but in whole numbers if it allows: those are counted and labelled by a table."""
    if correction.whole_type is None or image.nodata or not has_few_levels(image):
        return rescaled(image, correction.gain, correction.offset)
    grid, dtype = image.grid, np.dtype(correction.whole_type)
    lines = np.hstack([correction.gain, correction.offset], dtype=np.float32)

    def of_chunk(chunk: np.ndarray, block_id: tuple[int, ...] = ()) -> np.ndarray:
        with single_threaded():
            return _in_whole_numbers(chunk, lines[sum(grid.chunks[0][: block_id[0]]) :], dtype)

    if image.lazy:
        return with_values(image, grid.map_blocks(of_chunk, meta=np.empty((0,) * 5, dtype)))
    return with_values(image, _in_whole_numbers(grid, lines, dtype))


def _in_whole_numbers(grid: np.ndarray, lines: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Each time point by its row of (gain, offset), rounded to the nearest value of `dtype`."""
    values, limits = np.empty(grid.shape, dtype), np.iinfo(dtype)
    rows, low, high = values.reshape(len(grid), -1), np.float32(limits.min), np.float32(limits.max)

    def fill(times: slice) -> None:
        frames = np.ascontiguousarray(grid[times], grid.dtype.name).reshape(rows[times].shape)
        frames.flags.writeable = False  # or each type would be compiled twice
        _round_lines(frames, lines[times], low, high, rows[times])

    thread_map(fill, spans(len(grid), BLOCK_LEVELS // rows.shape[1]))
    return values


@exact_kernel
def _round_lines(
    frames: np.ndarray, lines: np.ndarray, low: float, high: float, out: np.ndarray
) -> None:
    for time in range(len(frames)):
        gain, offset = lines[time, 0], lines[time, 1]
        for i in range(frames.shape[1]):
            value = np.float32(frames[time, i]) * gain + offset
            value = value if value > low else low
            out[time, i] = np.int32(np.rint(value if value < high else high))


def with_nan(image: Image) -> Array:
    """The (T, Z, Y, X, C) pixels as floats, with NaN for each band's nodata."""
    grid = image.grid.astype(np.result_type(image.pixels.dtype, np.float32), copy=False)
    if image.nodata is None:
        return grid
    nodata = np.array([np.nan if value is None else value for value in image.nodata], grid.dtype)
    return np.where(grid == nodata, grid.dtype.type(np.nan), grid)


def with_values(image: Image, grid: Array) -> Image:
    """The same bands with other values, which are NaN where there are none."""
    pixels = image.from_grid(grid if image.axes.endswith("C") else grid[..., 0])
    info = tuple(replace(band, nodata=None, white=None) for band in image.band_info)
    return replace(image, pixels=pixels, nodata=None, band_info=info, read_stored=None)
