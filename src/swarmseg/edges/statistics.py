"""One pass over the whole image for its range and noise, so that every block is scaled alike."""

import math
from dataclasses import dataclass

import numpy as np

from swarmseg.core import blocks
from swarmseg.core.blocks import Block
from swarmseg.core.errors import InputError
from swarmseg.core.image import Image

# Saved templates depend on the range, so these constants and the lattice must not change.
SAMPLES = 1 << 13
_LEAST_SEEN = 8  # if a mask leaves under one sample in this many, the lattice is made finer
_TAIL = 0.005  # the share at each end that may be outliers
_MARGIN_DEVIATIONS = 25  # of the noise, by which the range may pass a bulk that is only noise


@dataclass(frozen=True)
class BandStatistics:
    """Each band's statistics, in its own units."""

    samples: np.ndarray  # (bands, n)
    low: np.ndarray  # the extremes, short of any far outliers
    high: np.ndarray
    centre: np.ndarray  # the middle and the width of the bulk of the values
    spread: np.ndarray
    roughness: np.ndarray  # (bands, n) 2x2 differences: zero on a ramp, and as large as white noise
    valid_count: int

    @property
    def flat(self) -> bool:
        return not self.spread.any()

    def noise(self, mixture: np.ndarray) -> np.ndarray:
        """The standard deviation of the noise in each row's mixture of bands."""
        return _deviation(mixture @ self.roughness)


def measure_bands(image: Image) -> BandStatistics:
    """Measure each band's range and noise, with the same answer for any chunking."""
    squares, lowest, highest, count = _scan(image, image.n_pixels)
    if not count:
        raise InputError("no pixel is valid: all are masked, nodata, NaN or infinite")
    if squares.shape[-1] < min(count, SAMPLES) // _LEAST_SEEN:
        squares = _scan(image, count)[0]
    if not squares.size:
        squares = np.tile(lowest[:, None], (4, 1, 1))
    ordered, ranks = np.sort(squares[0]), np.arange(squares.shape[-1])  # Sooner than `np.quantile`.
    ends = np.array([_TAIL, 1 - _TAIL]) * ranks[-1]
    bottom, top = np.transpose([np.interp(ends, ranks, band) for band in ordered])
    sparse = bottom == top
    bottom, top = np.where(sparse, lowest, bottom), np.where(sparse, highest, top)
    bulk = top - bottom
    a, b, c, d = np.clip(squares, (bottom - bulk)[:, None], (top + bulk)[:, None])
    roughness = (a - b - c + d) / 2
    if not np.isfinite(roughness).all():  # beside a mask
        roughness = np.nan_to_num(roughness)
    # Where the bulk is only noise, the rare values far beyond it are the objects.
    margin = np.maximum(bulk / 2, _MARGIN_DEVIATIONS * _deviation(roughness))
    low, high = np.maximum(lowest, bottom - margin), np.minimum(highest, top + margin)
    spread = np.maximum(bulk, np.minimum((highest - lowest) / 3, margin))
    return BandStatistics(a, low, high, (bottom + top) / 2, spread, roughness, count)


def lattice_stride(shape: tuple[int, ...], pixels: int, wanted: int) -> int:
    """A step through the flattened grid that meets about `wanted` of `pixels`, in no one column."""
    stride = max(1, pixels // wanted)
    while math.gcd(stride, 2 * shape[-1]) > 1:
        stride += 1
    return stride


def lattice(
    block: Block, shape: tuple[int, ...], stride: int
) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Every `stride`-th pixel of the image that is in this block's core and valid.

    Returns their places in the flattened (T, Z, Y, X) grid, and their (Z, Y, X) in the block.
    """
    time, *corner = block.origin
    z, y = (axis.ravel() for axis in np.mgrid[block.core[:2]])
    starts = ((time * shape[1] + z + corner[0]) * shape[2] + y + corner[1]) * shape[3] + corner[2]
    columns = block.core[2]
    first = columns.start + -(starts + columns.start) % stride
    x = first[:, None] + np.arange(0, columns.stop - columns.start, stride)
    inside = x < columns.stop
    row = np.nonzero(inside)[0]
    where = z[row], y[row], x[inside]
    keep = slice(None) if block.valid is None else block.valid[where]
    return (starts[row] + where[2])[keep], tuple(axis[keep] for axis in where)


def _deviation(values: np.ndarray) -> np.ndarray:
    # From the mean size: edges sway it little, and unlike a median it notices impulses.
    return np.abs(values).mean(-1) * math.sqrt(math.pi / 2)


def _scan(image: Image, pixels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """(4, bands, n) values of 2x2 squares, each band's extremes, and the count of valid pixels."""
    shape = image.grid_shape
    stride = lattice_stride(shape, pixels, SAMPLES)

    def scan(block: Block) -> tuple[np.ndarray, ...]:
        places, (z, y, x) = lattice(block, shape, stride)
        _, height, width, bands = block.pixels.shape
        below, beside = np.minimum(y + 1, height - 1), np.minimum(x + 1, width - 1)
        rows, columns = np.stack([y, y, below, below]), np.stack([x, beside, x, beside])
        if block.pixels.flags.c_contiguous:  # Several times quicker.
            taken = block.pixels.reshape(-1, bands).take((z * height + rows) * width + columns, 0)
        else:
            taken = block.pixels[z, rows, columns]
        squares = taken.transpose(0, 2, 1).astype(float, order="C")
        values = block.pixels[block.core]
        if block.valid is not None:
            np.copyto(squares, np.nan, where=~block.valid[z, rows, columns][:, None])
            values = values[block.valid[block.core]][None, None]
        if not values.size:
            return places, squares, np.empty((0, bands)), np.array(0)
        # Whole rows first: a reduction that keeps only a short last axis is slow.
        ends = [np.transpose(end(values, (0, 1))).copy() for end in (np.min, np.max)]
        extremes = np.array([ends[0].min(1), ends[1].max(1)], float)
        return places, squares, extremes, np.array(values.size // bands)

    found = blocks.collect(scan, image, "Measuring", (0, 1, 1), 4 * blocks.BLOCK_VALUES)
    places, squares, extremes, counts = zip(*found, strict=True)
    ordered = squares[0]  # A block's own are in order.
    if len(found) > 1:
        ordered = np.concatenate(squares, -1).take(np.argsort(np.concatenate(places)), -1)
    ends = np.concatenate(extremes)
    lowest, highest = ends.min(0, initial=np.inf), ends.max(0, initial=-np.inf)
    return ordered, lowest, highest, int(sum(counts))
