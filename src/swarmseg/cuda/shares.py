"""One pixel's distances, memberships and tally, in a thread's `work` array of one per class.

An `m` of 0 stands for hard classes. Literals are float32, so that they widen nothing.
"""

import math
from typing import Any

import numpy as np

from swarmseg.cluster.validity import Tally
from swarmseg.cuda.gpu import GpuArray, at, helper, rough_helper

MOST_CLASSES = 64  # a thread holds a number for each
TALLIED = 3  # after the counts: the cost, the squares and the entropy
ZERO: Any = np.float32(0)
ONE: Any = np.float32(1)


def constants(m: float | None, real: type) -> tuple[np.floating, ...]:
    """m, the exponent of a share, and what keeps a distance from zero."""
    return (
        real(m or 0),
        real(1 / (m - 1) if m else 0),
        real(1e-30 if real == np.float32 else 1e-290),
    )


def at_once(k: int) -> int:
    """Pixels or channels that a thread works on together: each needs a register for every class."""
    return 2 if k <= 16 else 1


def as_tally(sums: np.ndarray, cost_unit: float = 1) -> Tally:
    cost, squares, entropy = sums[-TALLIED:].tolist()
    return Tally(sums[:-TALLIED], cost * cost_unit, squares, abs(entropy))


@helper
def clear(work: GpuArray) -> None:
    for j in range(len(work)):
        work[j] = ZERO


@helper
def add_channel(work: GpuArray, value: float, centers: GpuArray, channel: int) -> None:
    """`centers` is (channels, k)."""
    for j in range(len(work)):
        gap = value - centers[at(channel * len(work) + j)]
        work[j] += gap * gap


@helper
def measure(
    work: GpuArray, rows: GpuArray, pixel: int, count: int, centers: GpuArray, channels: int
) -> None:
    """The squared distances of one of `count` pixels."""
    clear(work)
    for channel in range(channels):
        add_channel(work, rows[at(channel * count + pixel)], centers, channel)


@helper
def nearest(work: GpuArray) -> tuple[int, float]:
    label, least = 0, work[0]
    for j in range(1, len(work)):
        if work[j] < least:
            label, least = j, work[j]
    return label, least


@rough_helper
def power(base: float, exponent: Any) -> float:
    if exponent == 1:
        return base
    return base * base if exponent == 2 else math.pow(base, exponent)


@rough_helper
def normalise(work: GpuArray, tiny: float) -> float:
    """Scale to a sum of 1, and return the factor."""
    total = tiny
    for j in range(len(work)):
        total += work[j]
    factor = ONE / total
    for j in range(len(work)):
        work[j] *= factor
    return factor


@rough_helper
def share(work: GpuArray, m: float, exponent: float, tiny: float) -> tuple[int, float]:
    """Turn squared distances into memberships. Returns the nearest class, and the pixel's cost."""
    label, least = nearest(work)
    if m == 0:
        for j in range(len(work)):
            work[j] = ONE if j == label else ZERO
        return label, least
    for j in range(len(work)):  # Ratios to the least keep any power within 0 and 1.
        ratio = min((least + tiny) / (work[j] + tiny), ONE)
        work[j] = ratio if work[j] > least else ONE
    if exponent != 1:
        for j in range(len(work)):
            work[j] = math.pow(work[j], exponent)
    return label, least * power(normalise(work, tiny), m - ONE)


@rough_helper
def add_to_tally(tally: GpuArray, work: GpuArray, label: int, cost: float, tiny: float) -> None:
    k = len(work)
    tally[k] += cost
    for j in range(k):
        tally[j] += ONE if j == label else ZERO
        tally[k + 1] += work[j] * work[j]
        tally[k + 2] += work[j] * math.log(max(work[j], tiny))
