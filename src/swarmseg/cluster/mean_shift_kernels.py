"""Mean-shift climbs over samples that are grouped into boxes, most of which need no scan."""

import math

import numpy as np

from swarmseg.jit import helper, kernel

FLAT, EPANECHNIKOV, GAUSSIAN = range(3)
_GAUSSIAN_REACH = 5.0  # in bandwidths
_SMALL_BOX = 0.25  # under a smooth weight, a box this many bandwidths across acts as one point
_SETTLED = 1e-3  # in bandwidths, as in scikit-learn


@kernel
def fill_boxes(
    rows: np.ndarray,
    weights: np.ndarray,
    cells: np.ndarray,
    cursors: np.ndarray,
    grouped: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    """Copy samples box by box into `grouped`, with weights as its last row, and bound the boxes."""
    for sample in range(len(weights)):
        box = cells[sample]
        place = cursors[box]
        cursors[box] += 1
        grouped[len(rows), place] = weights[sample]
        for c in range(len(rows)):
            value = rows[c, sample]
            grouped[c, place] = value
            low[c, box], high[c, box] = min(low[c, box], value), max(high[c, box], value)


@helper
def _weight(square: float, unit: float, shape: int) -> float:
    if shape == GAUSSIAN:
        return math.exp(-0.5 * square / unit)
    if square > unit:
        return 0.0
    return 1.0 if shape == FLAT else 1 - square / unit


@kernel
def climb(
    grouped: np.ndarray,
    starts: np.ndarray,
    means: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    bandwidth: float,
    shape: int,
    max_iter: int,
    points: np.ndarray,
    support: np.ndarray,
) -> int:
    """Move each of `points` to its mode, and give the weight there. Returns the most steps."""
    channels, boxes = low.shape
    unit = bandwidth * bandwidth
    reach = unit * _GAUSSIAN_REACH**2 if shape == GAUSSIAN else unit
    nearest, farthest, sums = np.empty(boxes), np.empty(boxes), np.empty(channels)
    most = 0
    for seed in range(len(points)):
        point = points[seed]
        for step in range(max_iter + 1):
            most = max(most, step)
            for box in range(boxes):
                nearest[box] = farthest[box] = 0.0
            for c in range(channels):
                sums[c], here = 0.0, point[c]
                for box in range(boxes):
                    below, above = low[c, box] - here, here - high[c, box]
                    gap, span = max(max(below, above), 0.0), min(below, above)
                    nearest[box] += gap * gap
                    farthest[box] += span * span
            total = 0.0
            for box in range(boxes):
                if nearest[box] > reach:
                    continue
                if shape == FLAT:
                    whole = farthest[box] <= unit
                else:
                    diagonal = 0.0
                    for c in range(channels):
                        diagonal += (high[c, box] - low[c, box]) ** 2
                    whole = diagonal <= _SMALL_BOX**2 * unit
                if whole:
                    total += _add(means, box, box + 1, point, unit, shape, sums)
                else:
                    total += _add(grouped, starts[box], starts[box + 1], point, unit, shape, sums)
            support[seed] = total
            if total == 0:
                break
            moved = 0.0
            for c in range(channels):
                moved += (sums[c] / total - point[c]) ** 2
                point[c] = sums[c] / total
            if moved <= _SETTLED**2 * unit:
                break
    return most


@helper
def _add(
    samples: np.ndarray,
    start: int,
    stop: int,
    point: np.ndarray,
    unit: float,
    shape: int,
    sums: np.ndarray,
) -> float:
    """Add a run of samples to `sums`, and return their weight."""
    channels, total = len(point), 0.0
    run = range(np.uint64(start), np.uint64(stop))  # unsigned, so that the loops vectorise
    if channels == 3 and shape == FLAT:
        x, y, z, sum_x, sum_y, sum_z = point[0], point[1], point[2], 0.0, 0.0, 0.0
        for at in run:
            square = (samples[0, at] - x) ** 2 + (samples[1, at] - y) ** 2
            square += (samples[2, at] - z) ** 2
            weight = samples[3, at] * (square <= unit)
            total += weight
            sum_x += weight * samples[0, at]
            sum_y += weight * samples[1, at]
            sum_z += weight * samples[2, at]
        sums[0] += sum_x
        sums[1] += sum_y
        sums[2] += sum_z
        return total
    for at in run:
        square = 0.0
        for c in range(channels):
            square += (samples[c, at] - point[c]) ** 2
        weight = samples[channels, at] * _weight(square, unit, shape)
        total += weight
        for c in range(channels):
            sums[c] += weight * samples[c, at]
    return total
