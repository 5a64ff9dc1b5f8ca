"""Pixels cross to the GPU in their own type, which is usually small, and become rows there."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from swarmseg.core.blocks import BLOCK_VALUES
from swarmseg.core.threads import spans, thread_map
from swarmseg.cuda import gpu
from swarmseg.cuda.gpu import THREADS, GpuArray, at, cuda, kernel
from swarmseg.features.base import Chain


def scaled_rows(
    values: np.ndarray,
    valid: np.ndarray | None,
    offset: np.ndarray | float,
    factor: np.ndarray | float,
    limit: float,
    real: type,
) -> GpuArray:
    """(n, channels) values as (channels, n) rows of (values - offset) * factor.

    They are held within `limit` of zero, and are NaN where not `valid`.
    """
    count, channels = values.shape
    dtype = values.dtype.newbyteorder("=")
    if dtype.char in "?eg":  # Kernels have no arithmetic for these.
        dtype = np.dtype(np.float64 if dtype.char == "g" else np.float32)
    by_band = abs(values.strides[0]) < abs(values.strides[1])
    rows = gpu.empty(values.size, real)
    _scale[gpu.blocks_for(count), THREADS](
        gpu.to_gpu(values.T if by_band else values, dtype),
        *((1, count) if by_band else (channels, 1)),
        gpu.to_gpu([1] if valid is None else valid, np.uint8),
        gpu.to_gpu([np.broadcast_to(each, channels) for each in (offset, factor)], np.float64),
        float(limit),
        rows,
    )
    return rows


def feature_sender(
    chain: Chain,
    values: np.ndarray,
    valid: np.ndarray | None = None,
    scale: float = 1,
    limit: float = math.inf,
    real: type | None = None,
) -> Callable[[], GpuArray]:
    """Does now what only the CPU can. In a turn, the result gives `Chain.rows` times `scale`."""
    frame = chain.steps[-1].frame
    real = real or frame.dtype
    if len(chain) == 1 and frame.offset.dtype.kind == "f":
        return partial(scaled_rows, values, valid, frame.offset, scale * frame.factors, limit, real)
    rows = np.empty((len(frame.offset), len(values)), frame.dtype)

    def fill(span: slice) -> None:
        with np.errstate(all="ignore"):  # Pixels that do not count may hold anything.
            rows[:, span] = chain.rows(values[span])

    # The GPU's blocks are too large for the cache, and may be too few for the cores.
    thread_map(fill, spans(len(values), BLOCK_VALUES // values.shape[1]))
    return partial(scaled_rows, rows.T, valid, 0, scale, limit, real)


@kernel
def _scale(
    values: GpuArray,
    pixel_step: int,
    channel_step: int,
    valid: GpuArray,
    terms: GpuArray,
    limit: float,
    rows: GpuArray,
) -> None:
    pixel, channels = cuda.grid(1), len(terms) // 2
    count = len(rows) // channels
    if pixel >= count:
        return
    counts = valid[min(pixel, len(valid) - 1)]
    for c in range(channels):
        raw = np.float64(values[at(pixel * pixel_step + c * channel_step)])
        value = min(max((raw - terms[c]) * terms[channels + c], -limit), limit)
        rows[at(c * count + pixel)] = value if counts else math.nan
