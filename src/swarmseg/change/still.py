"""The light on ground that stays in place: each frame is matched to one frame, cell by cell."""

from typing import NamedTuple

import numpy as np

from swarmseg.change.line import MOST_LEVERAGE
from swarmseg.core.jit import helper, kernel
from swarmseg.core.spread import GOLDEN, scattered

_ANCHORS, _WITNESSES = 4, 12  # frames that are tried as the anchor, and those that judge them
_NEAR = 0.1  # standard deviations from the line, within which a cell did not change
_NOISE_TAIL = 4.0  # in median differences: 97% of Gaussian ones are within 3.2, and 99% within 3.8
_MOST_NOISE = 1.25  # with a wider tolerance, unrelated frames would begin to match
_ERROR = 0.25  # of the tolerance: about 8 standard errors of a line through 256 cells
_TRIALS = 32  # with half of the cells unchanged, all fail once in 10,000 times
_REFITS = 2
_BACKGROUND = 0.25  # the weight of a cell at the mean, which tells of the offset but not the gain
# Shares of the anchor's weight that lie near a line.
_CLEAR = 0.9  # no other line could do much better
_STILL = 0.7  # in most frames of a still shot; cells that have moved reach about half by chance
_ENOUGH = 0.4  # in one frame of it, which a cloud or a flood may half cover


class StillLines(NamedTuple):
    matched: np.ndarray  # which frames of the shot match its anchor
    gain: np.ndarray  # of each of those, from its standardised cells to the anchor's
    offset: np.ndarray
    error: float  # in standard deviations: more than noise does to any line


def still_lines(values: np.ndarray, times: np.ndarray) -> StillLines | None:
    """None if the shot moves. `values` are the standardised cells of the whole series."""
    picks = scattered(len(times) - 1, _WITNESSES)
    witnesses = times[picks]
    near = _tolerance(values[witnesses], values[times[picks + 1]])
    anchors = witnesses[len(witnesses) // (2 * _ANCHORS) :: len(witnesses) // _ANCHORS]
    best, anchor = 0.0, 0
    for each in anchors:
        share = np.sort(_fit_lines(values, each, witnesses, near)[:, 2])[len(witnesses) // 3]
        if share > best:
            best, anchor = share, each
        if share >= _CLEAR:
            break
    if best < _STILL:
        return None
    lines = _fit_lines(values, anchor, times, near)
    matched = lines[:, 2] >= _ENOUGH
    return StillLines(matched, lines[matched, 0], lines[matched, 1], float(near) * _ERROR)


def _tolerance(frames: np.ndarray, following: np.ndarray) -> np.float32:
    """`_NEAR`, or more if noise needs it. It is noise if distant frames differ as adjacent ones do.

    The differences that clouds, movement or a shake make have a longer tail.
    """
    steps, leaps = (
        np.sort(abs(each), None) for each in (following - frames, frames[1:] - frames[0])
    )
    limit = _NOISE_TAIL * steps[np.isfinite(steps).sum() // 2]
    is_noise = leaps[int(0.97 * np.isfinite(leaps).sum())] <= limit <= _MOST_NOISE
    return np.float32(max(limit, _NEAR) if is_noise else _NEAR)


@kernel
def _fit_lines(values: np.ndarray, anchor: int, times: np.ndarray, near: np.float32) -> np.ndarray:
    """For each time: the gain and offset to the anchor, and the share that lies near that line.

    Standardised frames agree unless something changed, so only then are other lines tried.
    """
    x, count = values[anchor], values.shape[1]
    weights, lines = np.zeros(count, np.float32), np.zeros((len(times), 3))
    for i in range(count):
        if x[i] == x[i]:
            weights[i] = _BACKGROUND + min(x[i] * x[i], MOST_LEVERAGE)
    # Pairs of cells: one drawn by its weight, and one that differs from it enough to show a gain.
    pairs, running = np.zeros((_TRIALS, 2), np.int64), np.cumsum(weights)
    first = second = 0
    for trial in range(_TRIALS):
        while running[first] < running[-1] * (trial + 0.5) / _TRIALS:
            first += 1
        for attempt in range(_TRIALS):
            second = int(((trial * _TRIALS + attempt) * GOLDEN) % 1 * count)
            if abs(x[first] - x[second]) >= 1:
                break
        pairs[trial, 0], pairs[trial, 1] = first, second
    for row in range(len(times)):
        y, total = values[times[row]], np.float32(0)
        for i in range(count):
            total += weights[i] if y[i] == y[i] else np.float32(0)
        gain, offset = np.float32(1), np.float32(0)
        best = _near_weight(x, y, weights, gain, offset, near)
        for trial in range(_TRIALS):
            if best >= _CLEAR * total:
                break
            first, second = pairs[trial, 0], pairs[trial, 1]
            slope = (x[first] - x[second]) / (y[first] - y[second])
            height = x[first] - slope * y[first]
            weight = _near_weight(x, y, weights, slope, height, near)
            if slope > 0 and weight > best:
                best, gain, offset = weight, slope, height
        for _ in range(_REFITS):
            gain, offset = _major_axis(x, y, gain, offset, near)
        lines[row, 0], lines[row, 1] = gain, offset
        lines[row, 2] = _near_weight(x, y, weights, gain, offset, near) / total
    return lines


@helper
def _near_weight(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    gain: np.float32,
    offset: np.float32,
    near: np.float32,
) -> np.float32:
    total = np.float32(0)
    for i in range(len(x)):
        weight = weights[i]
        total += weight if abs(gain * y[i] + offset - x[i]) <= near else np.float32(0)
    return total


@helper
def _major_axis(
    x: np.ndarray, y: np.ndarray, gain: np.float32, offset: np.float32, near: np.float32
) -> tuple[np.float32, np.float32]:
    """The reduced major axis of the cells near a line; NaN if they have no spread."""
    zero = np.float32(0)
    count = sum_x = sum_y = xx = yy = zero
    for i in range(len(x)):
        kept = abs(gain * y[i] + offset - x[i]) <= near
        a, b = x[i] if kept else zero, y[i] if kept else zero
        count += np.float32(1) if kept else zero
        sum_x, sum_y, xx, yy = sum_x + a, sum_y + b, xx + a * a, yy + b * b
    gain = np.sqrt((xx - sum_x * sum_x / count) / (yy - sum_y * sum_y / count))
    return gain, (sum_x - gain * sum_y) / count
