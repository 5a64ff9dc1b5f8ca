"""Evenly spread picks that are the same on every run."""

import numpy as np

GOLDEN = 0.6180339887498949  # Its multiples are evenly spread, with no period.
GOLDEN_BITS = np.uint64(0x9E3779B97F4A7C15)  # the same fraction of 2^64


def scattered(length: int, count: int) -> np.ndarray:
    """At most `count` rising indices below `length`, spread to line up with no period."""
    if length <= count:
        return np.arange(length)
    turns = np.arange(count, dtype=float) * GOLDEN
    edges = np.arange(count + 1) * length // count
    return edges[:-1] + ((turns - np.floor(turns)) * (edges[1:] - edges[:-1])).astype(np.int64)


def scattered_values(values: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the values along the first axis, evenly spread; all without a copy."""
    return values if len(values) <= count else values_at(values, scattered(len(values), count))


def values_at(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """`values[indices]`, several times sooner, since it reads in the order of memory."""
    if values.flags.c_contiguous:
        return values.take(indices, axis=0)
    return values.T.take(indices, axis=1).T if values.flags.f_contiguous else values[indices]


def sorted_channels(values: np.ndarray) -> np.ndarray:
    """(n, channels) values as rising (channels, n) rows, in a type that holds them exactly."""
    # NumPy's vectorised sort wants contiguous rows of 4 or 8 bytes.
    rows = np.array(values.T, values.dtype if values.itemsize > 2 else np.float32, order="C")
    rows.sort()
    return rows


def some_valid(valid: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """The indices of at most `count` valid pixels, evenly spread."""
    places = np.flatnonzero(valid)
    return np.unravel_index(scattered_values(places, count), valid.shape)
