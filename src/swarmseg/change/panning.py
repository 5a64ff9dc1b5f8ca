"""Checks a correction on ground that the camera has moved across.

A pan over a smooth scene can look like a change of light in every histogram. But the part that two
frames share, once one is shifted onto the other, then agrees better without the correction.
"""

import math

import numpy as np

from swarmseg.change.lattice import BandCells
from swarmseg.core.jit import kernel

_REACH = 4  # cells; a best shift of so many may truly be more, and is not used
_LEAST_SHIFT = 2  # cells; with less, rounding the shift to whole cells hides too much of it
_SAME_PART = 0.6  # the least correlation; 0.9 does about as well on pans over BSDS photographs
_LAG_GROWTH, _PAIRS = 2, 6  # from each lag to the next, and the pairs of frames at each


def worsens_overlaps(
    cells: BandCells, width: int, times: np.ndarray, gain: np.ndarray, offset: np.ndarray
) -> bool:
    """Whether shifted frames, of rows of `width` cells, agree less after their gain and offset."""
    lags = _LAG_GROWTH ** np.arange(1, math.ceil(math.log(len(times), _LAG_GROWTH)))[:, None]
    starts = (len(times) - 1 - lags) * np.arange(_PAIRS) // (_PAIRS - 1)
    pairs = np.stack([starts, starts + lags], axis=-1).reshape(-1, 2)
    found = _overlaps(cells.values, width, times[pairs])
    usable = (found[:, 0] >= _SAME_PART) & (found[:, 1] >= _LEAST_SHIFT) & (found[:, 1] < _REACH)
    pairs, found = pairs[usable], found[usable]
    contrast = cells.contrast[times[pairs]]
    means, spreads = cells.level[times[pairs]] + contrast * found[:, 2:4], contrast * found[:, 4:]
    before = np.hypot(np.diff(means), np.diff(spreads))
    after = np.hypot(np.diff(gain[pairs] * means + offset[pairs]), np.diff(gain[pairs] * spreads))
    return len(pairs) > 1 and bool((after / gain[pairs[:, :1]]).sum() > before.sum())


@kernel
def _overlaps(values: np.ndarray, width: int, pairs: np.ndarray) -> np.ndarray:
    """For each pair of frames: the best correlation and its shift's longer side.

    Then come the two means, and the two standard deviations, of the cells that overlap there.
    """
    # Margins of cells that do not count make each shift a step along one long row.
    height, pitch = values.shape[1] // width, width + _REACH
    margin, length = _REACH * (pitch + 1), height * pitch
    cells = np.zeros((2, 2, length + 2 * margin), np.float32)  # values, and which count
    found = np.zeros((len(pairs), 6))
    for pair in range(len(pairs)):
        for side in range(2):
            for row in range(height):
                for column in range(width):
                    value = values[pairs[pair, side], row * width + column]
                    place = margin + row * pitch + column
                    cells[side, 0, place] = value if value == value else 0
                    cells[side, 1, place] = value == value
        x, has_x = cells[0, 0, margin:], cells[0, 1, margin:]
        for down in range(-_REACH, _REACH + 1):
            for across in range(-_REACH, _REACH + 1):
                start = margin + down * pitch + across
                y, has_y = cells[1, 0, start:], cells[1, 1, start:]
                count = sum_x = sum_y = xx = yy = xy = np.float32(0)
                for i in range(length):
                    a, b = x[i] * has_y[i], y[i] * has_x[i]
                    count, sum_x, sum_y = count + has_x[i] * has_y[i], sum_x + a, sum_y + b
                    xx, yy, xy = xx + a * a, yy + b * b, xy + a * b
                mean_x, mean_y = sum_x / count, sum_y / count
                spread_x = math.sqrt(xx / count - mean_x * mean_x)
                spread_y = math.sqrt(yy / count - mean_y * mean_y)
                correlation = (xy / count - mean_x * mean_y) / (spread_x * spread_y)
                if correlation > found[pair, 0]:
                    found[pair, 0], found[pair, 1] = correlation, max(abs(down), abs(across))
                    found[pair, 2], found[pair, 3] = mean_x, mean_y
                    found[pair, 4], found[pair, 5] = spread_x, spread_y
    return found
