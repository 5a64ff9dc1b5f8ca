"""The sums behind class sizes and the fuzzy indices."""

import numpy as np

from swarmseg.cluster.samples import Samples
from swarmseg.cluster.simd.code import compile_small
from swarmseg.cluster.simd.fuzzy import index_sums
from swarmseg.cluster.simd.memberships import stored_sums, trade_places
from swarmseg.cluster.simd.runs import class_weight
from swarmseg.core.jit import kernel

_SWEPT_CLASSES = 12  # Up to here, a vectorised sweep for each beats waiting on one counter.


def fuzzy_sums(samples: Samples, centers: np.ndarray, m: float) -> tuple[float, float, float]:
    """The weighted sums of u^m d^2, of u^2, and of -u ln u."""
    rounded = np.array(centers, samples.rows.dtype, order="C")
    return _fuzzy_sums(samples.rows, samples.weights, rounded, m)


@kernel
def add_sizes(labels: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> None:
    """Add each sample's weight to its class."""
    compile_small()
    if len(sizes) > _SWEPT_CLASSES:
        for i in range(len(labels)):
            sizes[labels[i]] += weights[i]
        return
    for j in range(len(sizes)):
        sizes[j] += class_weight(weights, labels, j)


@kernel
def _fuzzy_sums(
    rows: np.ndarray, weights: np.ndarray, centers: np.ndarray, m: float
) -> tuple[float, float, float]:
    compile_small()
    return index_sums(rows, weights, centers, m)


@kernel
def membership_sums(shares: np.ndarray, costs: np.ndarray, m: float) -> tuple[float, float, float]:
    """The same sums from (k, n) memberships, and costs of their type."""
    compile_small()
    return stored_sums(shares, costs, m)


@kernel
def trade(shares: np.ndarray, labels: np.ndarray) -> None:
    """Make each int32 label's the largest of (k, n) memberships, by a swap in place."""
    compile_small()
    trade_places(shares, labels)
