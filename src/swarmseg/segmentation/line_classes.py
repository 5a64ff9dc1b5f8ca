"""A few hard classes of one channel, as thresholds give: one kernel labels and sums the values."""

import numpy as np

from swarmseg.cluster.models import ClassModel
from swarmseg.cluster.models.kmeans import KMeansModel
from swarmseg.core.jit import kernel
from swarmseg.features.base import Chain

_WORTH_COMPILING = 1 << 17  # values
_MOST_CLASSES = 8  # Each takes a sweep of its own.
_STRIP = 1024


def line_pass(
    values: np.ndarray, chain: Chain, classes: ClassModel
) -> tuple[np.ndarray, float, np.ndarray] | None:
    """The labels from 1 of (n, 1) floats, their cost, and each class's sum and count.

    None if these are not such values and classes.
    """
    k, frame = len(classes.centers), chain.steps[-1].frame
    suits = isinstance(classes, KMeansModel) and k <= _MOST_CLASSES and len(chain) == 1
    plain = frame.gain is None and frame.dtype == np.float64 and values.dtype in ("f4", "f8")
    if not (suits and plain and values.shape[1] == 1 and len(values) >= _WORTH_COMPILING):
        return None
    labels, sums = np.empty(len(values), np.uint8), np.zeros((k, 2))
    line = float(frame.offset[0]), float(frame.scale), classes.centers.ravel()
    return labels, _sweep(values.ravel(), *line, labels, sums), sums


@kernel
def _sweep(
    values: np.ndarray,
    offset: float,
    scale: float,
    centers: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
) -> float:
    # Labels and counts are floats here, so that every loop has one width of lane.
    row, least, owners, cost = np.empty(_STRIP), np.empty(_STRIP), np.empty(_STRIP), 0.0
    for start in range(0, len(values), _STRIP):
        source, target = values[start : start + _STRIP], labels[start:]
        first, second = centers[0], centers[min(1, len(centers) - 1)]
        for i in range(len(source)):
            value = (source[i] - offset) * scale
            before, distance = (value - first) ** 2, (value - second) ** 2
            row[i], least[i] = value, min(distance, before)
            owners[i] = 2.0 if distance < before else 1.0
        for j in range(2, len(centers)):
            center, label = centers[j], j + 1.0
            for i in range(len(source)):
                distance, before, owner = (row[i] - center) ** 2, least[i], owners[i]
                owners[i] = label if distance < before else owner
                least[i] = min(distance, before)
        for i in range(len(source)):
            target[i] = np.int32(owners[i])
            cost += least[i]
        for j in range(len(centers)):
            total, count, label = 0.0, 0.0, j + 1.0
            for i in range(len(source)):
                member = 1.0 if owners[i] == label else 0.0
                total += member * row[i]
                count += member
            sums[j, 0] += total
            sums[j, 1] += count
    return cost
