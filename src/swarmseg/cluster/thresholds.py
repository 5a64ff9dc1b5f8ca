"""The exact hard classes of one channel: k-means and multi-level Otsu, by dynamic programming."""

import numpy as np

from swarmseg.cluster.samples import Samples
from swarmseg.cluster.summary import cell_means
from swarmseg.core.jit import exact_kernel
from swarmseg.core.sample_values import EXACT_VALUES


def best_levels(samples: Samples, k: int) -> np.ndarray:
    """The (k, 1) rising centres of least sum of squares; of fine bins, unless `is_exact`."""
    line = _rising(samples) if is_exact(samples, k) else _binned(_rising(samples))
    values, weights = (np.asarray(each, np.float64) for each in (line.rows[0], line.weights))
    k = min(k, len(values))
    starts = np.zeros((k, len(values) + 1), np.int32)
    _best_starts(values, weights, np.empty((len(values) + 1, 3)), starts)
    cuts = [len(values)]
    for level in range(k - 1, -1, -1):
        cuts.insert(0, starts[level, cuts[0]])
    totals = np.add.reduceat(weights, cuts[:-1])
    return (np.add.reduceat(weights * values, cuts[:-1]) / totals)[:, None]


def is_exact(samples: Samples, k: int) -> bool:
    """Whether `best_levels` tries every cut. Two classes take one sweep, however many values."""
    return k <= 2 or len(samples) <= EXACT_VALUES


def _rising(samples: Samples) -> Samples:
    values = samples.rows[0]
    if (values[1:] > values[:-1]).all():
        return samples
    if samples.lightest == samples.weights.max():  # Sorting values alone is far quicker.
        values, counts = np.unique(values, return_counts=True)
        return Samples.of(values[None], counts * samples.lightest)
    values, cells = np.unique(values, return_inverse=True)
    return Samples.of(values[None], np.bincount(cells, samples.weights))


def _binned(samples: Samples) -> Samples:
    """Rising values as the means of fine bins, if there are too many."""
    values = samples.rows[0]
    if len(values) <= EXACT_VALUES:
        return samples
    # Equal counts resolve the dense parts; equal widths, the tails and the gaps.
    half = EXACT_VALUES // 2
    opens = np.zeros(len(values), bool)
    opens[np.arange(1, half) * len(values) // half] = True
    opens[np.searchsorted(values, np.linspace(values[0], values[-1], half)[1:-1], "right")] = True
    cells = np.cumsum(opens, dtype=np.int32)
    return cell_means(samples, cells, int(cells[-1]) + 1)


@exact_kernel
def _best_starts(
    values: np.ndarray, weights: np.ndarray, running: np.ndarray, starts: np.ndarray
) -> None:
    """starts[level, end]: where the last class begins when `level` + 1 classes cover [0, end).

    That start never falls as `end` rises, so ends are solved at halving strides, each between its
    neighbours' answers: O(n log n) a level.
    """
    count, middle = len(values), len(values) // 2
    # Sums run outwards from the middle, so that an extreme value spoils none but its own.
    for first, stop, step in ((middle, count, 1), (middle - 1, -1, -1)):
        mass = moment = square = 0.0
        running[middle, 0] = running[middle, 1] = running[middle, 2] = 0
        for i in range(first, stop, step):
            weight, offset, end = step * weights[i], values[i] - values[middle], i + (step > 0)
            mass += weight
            moment += weight * offset
            square += weight * offset**2
            running[end, 0], running[end, 1], running[end, 2] = mass, moment, square
    before, after = np.zeros(count + 1), np.empty(count + 1)
    for end in range(2, count + 1):
        before[end] = _scatter(running, 0, end)
    for level in range(1, len(starts)):
        last = level == len(starts) - 1  # Its class ends at the end, and nowhere else.
        stride = count if last else 1
        while 2 * stride <= count:
            stride *= 2
        while stride:
            for end in range(stride, count + 1, 2 * stride):
                low, high = max(level, starts[level, end - stride]), end - 1
                if end + stride <= count:
                    high = min(high, starts[level, end + stride])
                least, chosen = np.inf, 0
                for start in range(low, high + 1):
                    cost = before[start] + (_scatter(running, start, end) if end - start > 1 else 0)
                    if cost < least:
                        least, chosen = cost, start
                after[end], starts[level, end] = least, chosen
            stride = 0 if last else stride // 2
        before, after = after, before


@exact_kernel
def _scatter(running: np.ndarray, start: int, end: int) -> float:
    """The sum of squares of the values in [start, end) about their mean."""
    first, stop = np.uint64(start), np.uint64(end)
    moment, weight = running[stop, 1] - running[first, 1], running[stop, 0] - running[first, 0]
    return running[stop, 2] - running[first, 2] - moment * moment / weight
