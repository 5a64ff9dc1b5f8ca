"""One channel of 8 or 16 bits, whose values can be counted, and labelled through a table."""

import numpy as np

from swarmseg.core.image import Image
from swarmseg.core.jit import exact_kernel

BLOCK_LEVELS = 1 << 21  # Such blocks have no working arrays, so they can be large.
_WORTH_COMPILING = 3 << 17  # values; fewer than any block of a large image has
_FEW_STEPS = 8  # in a table: so many comparisons take about as long as one look-up
_STRIP = 1 << 13


def has_few_levels(image: Image) -> bool:
    """Whether the type itself keeps a histogram or a look-up table small."""
    dtype = image.pixels.dtype
    return image.n_channels == 1 and dtype.kind in "biu" and dtype.itemsize <= 2


def levels_of(dtype: np.dtype) -> np.ndarray:
    codes = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
    return codes > 0 if dtype.kind == "b" else codes.view(dtype)


def level_counts(values: np.ndarray) -> np.ndarray:
    """How many of the values are at each of the `levels_of` their type."""
    codes = _codes(values)
    if len(codes) < _WORTH_COMPILING:
        return np.bincount(codes, minlength=256**codes.itemsize)
    counts, even = np.zeros(256**codes.itemsize, np.int64), len(codes) // 2 * 2
    if codes.itemsize == 2:
        _count(codes, counts)
        return counts
    _count(codes[:even].view(np.uint16), counts)  # two bytes at a time
    counts[codes[even:]] += 1
    return counts


def looked_up(table: np.ndarray, values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Each value's entry in a table for the `levels_of` its type; perhaps in contiguous `out`."""
    codes = _codes(values)
    steps = np.flatnonzero(table[1:] != table[:-1]).astype(codes.dtype)
    if len(codes) < _WORTH_COMPILING or len(steps) > _FEW_STEPS:
        return table.take(codes).reshape(values.shape)
    out = np.empty(values.shape, table.dtype) if out is None else out
    _step(codes, steps, table, out.reshape(-1))
    return out


def _codes(values: np.ndarray) -> np.ndarray:
    return values.ravel().view(f"u{values.itemsize}")


@exact_kernel
def _count(codes: np.ndarray, counts: np.ndarray) -> None:
    """Add 16-bit codes to their `counts`, or else their two bytes to 256 counts."""
    table = np.zeros(1 << 16, np.uint32)
    for i in range(len(codes)):
        table[codes[i]] += 1
    if len(counts) == len(table):
        for code in range(len(table)):
            counts[code] += table[code]
        return
    for high in range(256):
        row, total = table[256 * high :], 0
        for low in range(256):
            counts[low] += row[low]
            total += row[low]
        counts[high] += total


@exact_kernel
def _step(codes: np.ndarray, steps: np.ndarray, table: np.ndarray, entries: np.ndarray) -> None:
    """`table[codes]`, for a table that changes only just after each of its `steps`."""
    for start in range(0, len(codes), _STRIP):
        source, target, first = codes[start : start + _STRIP], entries[start:], table[0]
        for i in range(len(source)):
            target[i] = first
        for step in steps:
            entry = table[step + 1]
            for i in range(len(source)):
                target[i] = entry if source[i] > step else target[i]
