"""Fast filters on contiguous (Z, Y, X) arrays; a picture has one slice."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from swarmseg.core.jit import exact_kernel

_REACH = 3.0  # deviations at which a Gaussian is cut off
_NARROWEST = 0.3  # a narrower Gaussian gives its neighbours under 1%


def blur(values: np.ndarray, sigmas: Iterable[float], keep_slopes: bool = False) -> np.ndarray:
    """A Gaussian filter, as float32. The border's values continue outwards, or else its slopes."""
    values = np.ascontiguousarray(values, np.float32)
    depth, height, width = values.shape
    lines = (1, depth, height * width), values.shape, (depth * height, width)
    for axis, sigma in enumerate(sigmas):
        if sigma >= _NARROWEST and values.shape[axis] > 1:
            along = _blur_along_rows if axis == 2 else _blur_across_rows
            blurred = np.empty(lines[axis], np.float32)
            along(values.reshape(lines[axis]), _taps(float(sigma)), keep_slopes, blurred)
            values = blurred.reshape(values.shape)
    return values


@lru_cache(64)
def _taps(sigma: float) -> np.ndarray:
    """Half of a Gaussian, from its middle."""
    taps = np.exp(-0.5 * (np.arange(int(_REACH * sigma + 0.5) + 1) / sigma) ** 2)
    return (taps / (2 * taps.sum() - 1)).astype(np.float32)


@exact_kernel
def _blur_along_rows(values: np.ndarray, taps: np.ndarray, slopes: bool, out: np.ndarray) -> None:
    width, reach = values.shape[1], len(taps) - 1
    padded = np.empty(width + 2 * reach, np.float32)
    for y in range(len(values)):
        row, total, middle = values[y], out[y], padded[reach:]
        for x in range(width):
            middle[x] = row[x]
            total[x] = taps[0] * row[x]
        for k in range(1, reach + 1):
            inwards = min(k, width - 1) if slopes else 0
            padded[reach - k] = row[0] + (row[0] - row[inwards])
            middle[width - 1 + k] = row[width - 1] + (row[width - 1] - row[width - 1 - inwards])
        for k in range(1, reach + 1):
            tap, left, right = taps[k], padded[reach - k :], padded[reach + k :]
            for x in range(width):
                total[x] += tap * (left[x] + right[x])


@exact_kernel
def _blur_across_rows(values: np.ndarray, taps: np.ndarray, slopes: bool, out: np.ndarray) -> None:
    count, height, width = values.shape
    last = height - 1
    for z in range(count):
        for y in range(height):
            row, total = values[z, y], out[z, y]
            for x in range(width):
                total[x] = taps[0] * row[x]
            for k in range(1, len(taps)):
                tap, above, below = taps[k], values[z, max(y - k, 0)], values[z, min(y + k, last)]
                for x in range(width):
                    total[x] += tap * (above[x] + below[x])
                if slopes and (y < k or y + k > last):
                    top = values[z, min(max(k - y, 0), last)]
                    bottom = values[z, max(last - max(y + k - last, 0), 0)]
                    for x in range(width):
                        rise = (values[z, 0, x] - top[x]) + (values[z, last, x] - bottom[x])
                        total[x] += tap * rise


def blurred_noise(sigmas: Iterable[float]) -> float:
    """The share of white noise's deviation that a Gaussian filter leaves."""
    return math.prod(max(1, 2 * math.sqrt(math.pi) * sigma) for sigma in sigmas) ** -0.5


def fill_gaps(values: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """Give each pixel that does not count the nearest one's value, as at the array's border."""
    if valid is None or valid.all():
        return values
    if not valid.any():
        return np.zeros_like(values)
    from scipy.ndimage import distance_transform_edt

    return values[*distance_transform_edt(~valid, return_distances=False, return_indices=True)]


def without_impulses(values: np.ndarray, tolerance: float) -> np.ndarray:
    """A copy, with the median of a pixel and its four neighbours where it is further from that."""
    values = np.ascontiguousarray(values, np.float32)
    cleaned = values.copy()
    if min(values.shape[1:]) > 2:
        _replace_impulses(values, np.float32(tolerance), cleaned)
    return cleaned


@exact_kernel
def _replace_impulses(values: np.ndarray, tolerance: float, out: np.ndarray) -> None:
    depth, height, width = values.shape
    row = np.empty(width + 2, np.float32)
    for z in range(depth):
        for y in range(height):
            # At the border, two pixels inwards stand for the two neighbours.
            above = values[z, y - 1 if y else 2]
            below = values[z, y + 1 if y + 1 < height else y - 2]
            own, kept = values[z, y], out[z, y]
            for x in range(width):
                row[x + 1] = own[x]
            row[0], row[width + 1] = own[2], own[width - 3]
            for x in range(width):
                low = max(min(above[x], below[x]), min(row[x], row[x + 2]))
                high = min(max(above[x], below[x]), max(row[x], row[x + 2]))
                median = max(min(low, high), min(max(low, high), own[x]))
                kept[x] = median if abs(own[x] - median) > tolerance else own[x]


def shrink(values: np.ndarray, factors: Sequence[int]) -> np.ndarray:
    """The mean of each block of `factors` pixels; blocks at the far borders may be smaller."""
    shape = [-(-length // factor) for length, factor in zip(values.shape, factors, strict=True)]
    means = np.empty(shape, np.float32)
    _block_means(np.ascontiguousarray(values, np.float32), *factors, means)
    return means


@exact_kernel
def _block_means(values: np.ndarray, deep: int, high: int, wide: int, means: np.ndarray) -> None:
    depth, height, width = values.shape
    total = np.empty(width, np.float32)
    for z in range(means.shape[0]):
        for y in range(means.shape[1]):
            total[:], rows = 0, 0
            for plane in range(z * deep, min(z * deep + deep, depth)):
                for line in range(y * high, min(y * high + high, height)):
                    row = values[plane, line]
                    rows += 1
                    for x in range(width):
                        total[x] += row[x]
            for x in range(means.shape[2]):
                part, stop = np.float32(0), min(x * wide + wide, width)
                for column in range(x * wide, stop):
                    part += total[column]
                means[z, y, x] = part / (rows * (stop - x * wide))


def enlarge(values: np.ndarray, factors: Sequence[int], shape: Sequence[int]) -> np.ndarray:
    """The inverse of `shrink`: linear interpolation between the centres of the blocks."""
    for axis in (2, 1, 0):
        if factors[axis] > 1:
            before, after = values.shape[:axis], values.shape[axis + 1 :]
            wider = np.empty((math.prod(before), shape[axis], math.prod(after)), np.float32)
            _interpolate(values.reshape(len(wider), values.shape[axis], -1), factors[axis], wider)
            values = wider.reshape(*before, -1, *after)
    return values


@exact_kernel
def _interpolate(values: np.ndarray, factor: int, out: np.ndarray) -> None:
    last = values.shape[1] - 1
    for y in range(out.shape[1]):
        place = min(max((y + 0.5) / factor - 0.5, 0), last)
        early, late, share = int(place), min(int(place) + 1, last), np.float32(place % 1)
        if out.shape[2] == 1:
            for z in range(len(out)):
                out[z, y, 0] = values[z, early, 0] + share * (
                    values[z, late, 0] - values[z, early, 0]
                )
            continue
        for z in range(len(out)):
            first, second, row = values[z, early], values[z, late], out[z, y]
            for x in range(len(row)):
                row[x] = first[x] + share * (second[x] - first[x])
