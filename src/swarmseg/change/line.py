"""The gain and offset between two dates, from the pixels that did not change.

Lines through pairs of pixels are tried, as in RANSAC (Fischler and Bolles, 1981), and scored by how
many more pixels lie near them than when the dates are shuffled. So a flood or an empty background,
which is near some line however it is shuffled, cannot win by its size. The best line is refined as
the reduced major axis of the pixels near it, which treats both dates alike.
"""

import math
from typing import NamedTuple

import numpy as np

from swarmseg.core.jit import helper, kernel
from swarmseg.core.spread import GOLDEN

CLIPPED_SHARE = 0.005  # at each end, so that hot pixels do not set a band's spread

_TRIALS = 48  # with a third of the pixels unchanged, all fail once in 300 times
_TRIAL_PIXELS = 512
_JUDGED_BANDS = 8
_REFITS = 6
_SHORT_STEP = 0.1  # in variances: two pixels nearer than this say little of a band's gain
_BINS = 18  # octaves of squared distance, in variances
_FARTHEST = 4.0
MOST_LEVERAGE = 25.0  # in variances, so that a hot pixel has no more than a bright cell
_MEDIANS = 8.0  # the widest cut, in median squared distances: about 2.4 standard deviations
_LEAST_CORRELATION = 0.5  # among unchanged pixels; in a band with less, the gain is unknown


class Line(NamedTuple):
    """reference = gain * other + offset, in each band."""

    gain: np.ndarray
    offset: np.ndarray
    unchanged: np.ndarray  # which of the pixels it was fitted to
    support: float  # how far they outnumber chance: 0 for unrelated dates, and at most 1


def fit_line(reference: np.ndarray, other: np.ndarray) -> Line:
    """The line between the (n, C) float values of the same pixels on two dates."""
    step = -(-reference.shape[1] // _JUDGED_BANDS)
    both = np.stack([reference[:, ::step].T, other[:, ::step].T])
    clipped = without_extremes(both)
    spread = clipped.std(-1, keepdims=True)
    scaled = (both - clipped.mean(-1, keepdims=True)) / np.where(spread > 0, spread, 1)
    unchanged, support = _unchanged(*np.ascontiguousarray(scaled))
    gain, offset = np.ones((2, reference.shape[1]))
    _major_axes(*map(np.ascontiguousarray, (reference.T, other.T)), unchanged, gain, offset)
    return Line(gain, offset, unchanged, support)


def without_extremes(values: np.ndarray) -> np.ndarray:
    """Values whose few lowest and highest, along the last axis, are moved in to the rest."""
    count = int(CLIPPED_SHARE * values.shape[-1])
    ordered = np.sort(values)
    return values.clip(ordered[..., count, None], ordered[..., -1 - count, None])


@kernel
def _unchanged(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Which standardised (C, n) pixels lie near the best line, and its support."""
    bands, count = x.shape
    leverage = np.ones(count)
    for band in range(bands):
        for i in range(count):
            leverage[i] += min(x[band, i] ** 2, MOST_LEVERAGE) / bands
    gain, offset = np.ones(bands), np.zeros(bands)
    best_gain, best_offset, best = np.ones(bands), np.zeros(bands), -np.inf
    paired, shuffled, even = np.empty(count), np.empty(count), np.ones(count)
    total, running, first = leverage.sum(), leverage[0], 0
    for trial in range(_TRIALS):
        # One pixel is drawn by its distance from the mean, or sparse cells would never be.
        while trial and running < total * (trial - 0.5) / _TRIALS and first < count - 1:
            first += 1
            running += leverage[first]
        second = int((trial * GOLDEN) % 1 * count)
        for band in range(bands if trial else 0):
            run, rise = y[band, first] - y[band, second], x[band, first] - x[band, second]
            gain[band] = math.sqrt((rise * rise + _SHORT_STEP) / (run * run + _SHORT_STEP))
            offset[band] = x[band, second] + rise / 2 - gain[band] * (y[band, second] + run / 2)
        tried = min(count, _TRIAL_PIXELS)
        excess = _excess(x, y, even, gain, offset, paired[:tried], shuffled[:tried]).sum()
        if excess > best:
            best = excess
            for band in range(bands):
                best_gain[band], best_offset[band] = gain[band], offset[band]
    # Bright pixels set the gain, so from here on they weigh more. Earlier, a cloud would win.
    near = np.ones(count, np.bool_)
    for _ in range(_REFITS):
        excesses = _excess(x, y, leverage, best_gain, best_offset, paired, shuffled)
        cut = _cut(excesses, paired, leverage)
        for i in range(count):
            near[i] = paired[i] <= cut
        _major_axes(x, y, near, best_gain, best_offset)
    return near, excesses.max() / total


@helper
def _excess(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    gain: np.ndarray,
    offset: np.ndarray,
    paired: np.ndarray,
    shuffled: np.ndarray,
) -> np.ndarray:
    """How much more weight than by chance is within each distance. Fills in the distances."""
    bands, count = len(x), len(paired)
    turn = int(count * GOLDEN)
    paired[:], shuffled[:] = 0, 0
    for band in range(bands):
        line = gain[band], offset[band], bands
        _add_distances(x[band], y[band], line, paired)
        _add_distances(x[band], y[band, count - turn :], line, shuffled[:turn])
        _add_distances(x[band, turn:], y[band], line, shuffled[turn:])
    excess = np.zeros(_BINS)
    for level in range(_BINS):
        limit, more = _limit(level), 0.0
        for i in range(count):
            more += weights[i] * (int(paired[i] <= limit) - int(shuffled[i] <= limit))
        excess[level] = more
    return excess


@helper
def _add_distances(
    x: np.ndarray, y: np.ndarray, line: tuple[float, float, int], out: np.ndarray
) -> None:
    """Squared, and relative far from the mean: bright cells vary more than their background."""
    gain, offset, bands = line
    for i in range(len(out)):
        mapped = gain * y[i] + offset
        out[i] += (mapped - x[i]) ** 2 / (1 + max(mapped * x[i], 0.0)) / bands


@helper
def _limit(level: int) -> float:
    return _FARTHEST / (1 << (_BINS - 1 - level))


@helper
def _cut(excess: np.ndarray, distances: np.ndarray, leverage: np.ndarray) -> float:
    """Where the excess is greatest, or nearer if the pixels that set the gain allow it."""
    widest = 0
    for level in range(_BINS):
        if excess[level] >= excess[widest]:
            widest = level
    whole = 0.0
    for level in range(widest, -1, -1):
        limit, within = _limit(level), 0.0
        for i in range(len(distances)):
            within += leverage[i] * (distances[i] <= limit)
        whole = max(whole, within)
        if 2 * within < whole:
            break
    return min(_limit(widest), _MEDIANS * 2 * limit)


@kernel
def _major_axes(
    x: np.ndarray, y: np.ndarray, near: np.ndarray, gain: np.ndarray, offset: np.ndarray
) -> None:
    """Fit x = gain * y + offset to the `near` pixels. A band that does not tell keeps its gain."""
    count = near.sum()
    for band in range(len(x) if count else 0):
        mean_x = mean_y = xx = yy = xy = 0.0
        for i in range(len(near)):
            mean_x += x[band, i] * near[i]
            mean_y += y[band, i] * near[i]
        mean_x, mean_y = mean_x / count, mean_y / count
        for i in range(len(near)):
            dx, dy = (x[band, i] - mean_x) * near[i], (y[band, i] - mean_y) * near[i]
            xx, yy, xy = xx + dx * dx, yy + dy * dy, xy + dx * dy
        if xy > _LEAST_CORRELATION * math.sqrt(xx) * math.sqrt(yy) > 0:
            gain[band] = math.sqrt(xx / yy)
        offset[band] = mean_x - gain[band] * mean_y
