"""The light on a scene that moves, from its histogram alone.

A gain and an offset change a frame's level and contrast, but not the shape of its histogram. What
moves in or out of view changes all three. So the three are split into time scales, as in a
Laplacian pyramid (Burt and Adelson, 1983), and at each scale a change counts as light as far as it
outweighs the change of shape. No frame is matched through another, so errors do not add up.
"""

import math

import numpy as np

from swarmseg.core.jit import helper, kernel

# Set on 70 pans over BSDS photographs and 50 generated films of cells, each under five lights.
_OUTWEIGHS = 3.0  # times the change of shape, which is as far as moving cells change the contrast
_OTHER_SCENE = 0.06  # standard deviations of shape, beyond which a pan may look like any light
_CONTRARY = 3.0  # what dark cells weigh, beside shape, if they brighten as the contrast falls
_DARK = 1  # the quantile of those cells: the lowest but one, which has less noise


@kernel
def light_changes(
    shapes: np.ndarray, level: np.ndarray, contrast: np.ndarray, times: np.ndarray
) -> tuple[np.ndarray, float]:
    """What light adds to the (level, log of contrast) at `times`, but for a constant.

    Also the typical change of shape, at the scale where it is greatest.
    """
    # A row for each frame, then for the means of their pairs, and so on up to one row.
    count = len(times)
    forms, rows = np.empty((2 * count, shapes.shape[1]), np.float32), np.empty((2 * count, 3))
    for i in range(count):
        time = times[i]
        rows[i, 0], rows[i, 1], rows[i, 2] = level[time], math.log(contrast[time]), time
        for j in range(shapes.shape[1]):
            forms[i, j] = shapes[time, j]
    light, sizes = np.zeros((2 * count, 2)), np.zeros((2 * count, 3))
    above, along = np.zeros((2 * count, 2), np.int64), np.zeros(2 * count)
    start, top, error, quickest = 0, count, 0.0, np.inf
    while top - start > 1:
        pairs = (top - start) // 2
        for pair in range(pairs):
            first = start + 2 * pair
            last = top if pair == pairs - 1 else first + 2
            _fill_mean(forms, first, last, top + pair)
            _fill_mean(rows, first, last, top + pair)
        for i in range(start, top):
            # What the line through the two nearest means does not foretell.
            a = top + max(min((i - start - 1) // 2, pairs - 2), 0)
            b = min(a + 1, top + pairs - 1)
            share = (rows[i, 2] - rows[a, 2]) / (rows[b, 2] - rows[a, 2]) if b > a else 0.0
            above[i, 0], above[i, 1], along[i] = a, b, share
            for j in range(2):
                light[i, j] = rows[i, j] - rows[a, j] - share * (rows[b, j] - rows[a, j])
            squares, part = np.float32(0), np.float32(share)
            for j in range(forms.shape[1]):
                miss = forms[i, j] - forms[a, j] - part * (forms[b, j] - forms[a, j])
                squares += miss * miss
            rise, growth = light[i, 0] / math.exp(rows[i, 1]), light[i, 1]
            sizes[i, 0] = math.sqrt(rise * rise + growth * growth)
            sizes[i, 1] = math.sqrt(squares / forms.shape[1])
            sizes[i, 2] = (rise + forms[i, _DARK] * growth) * (-1 if growth > 0 else 1)
        error = _keep_light(light[start:top], sizes[start:top], error, quickest)
        quickest = min(quickest, error)
        start, top = top, top + pairs
    for i in range(start - 1, -1, -1):
        a, b = above[i, 0], above[i, 1]
        for j in range(2):
            light[i, j] += light[a, j] + along[i] * (light[b, j] - light[a, j])
    return light[:count], error


@helper
def _fill_mean(rows: np.ndarray, first: int, last: int, target: int) -> None:
    """The mean of two rows, or of three."""
    weight = np.float32(last - first)
    for j in range(rows.shape[1]):
        total = rows[first, j] + rows[first + 1, j]
        rows[target, j] = (total + rows[last - 1, j] if last - first > 2 else total) / weight


@helper
def _keep_light(changes: np.ndarray, sizes: np.ndarray, error: float, quickest: float) -> float:
    """Shrink one scale's `changes` to what is light, and return its typical change of shape.

    `sizes` are those of each change, of the change of shape, and of the dark cells' contrary one.
    """
    roots = 0.0  # These keep a few odd frames out of the mean.
    for i in range(len(sizes)):
        roots += math.sqrt(sizes[i, 1])
    # A slow scale has few rows to go by, so its shape varies no less than a quicker one's `error`.
    error = max(error, (roots / len(sizes)) ** 2)
    # A shape that varies most from frame to frame, as when cells flash, is still one scene's.
    one_scene = error < _OTHER_SCENE or error <= quickest
    for i in range(len(sizes)):
        doubt, kept = _OUTWEIGHS * max(error, sizes[i, 1], _CONTRARY * sizes[i, 2]), 0.0
        if one_scene and sizes[i, 0] > doubt:
            kept = 1 - (doubt / sizes[i, 0]) ** 4  # with no jump where a change starts to count
        changes[i, 0], changes[i, 1] = kept * changes[i, 0], kept * changes[i, 1]
    return error
