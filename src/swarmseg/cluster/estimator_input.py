"""scikit-learn's habits for seeds and sample weights, shared by every estimator."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from swarmseg.core.errors import InputError
from swarmseg.optimize import driver

_MERGED_POINTS, _MERGED_VALUES = 2048, 1 << 15


def generator(random_state: Any) -> np.random.Generator:
    """From a seed, a Generator or a RandomState. None is fresh, and spares the global state."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    if isinstance(random_state, Integral):
        return driver.generator(int(random_state))
    return np.random.default_rng(random_state)


def checked_weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (count,)):
        raise InputError(f"sample_weight has shape {weights.shape}; expected ({count},)")
    if not (np.isfinite(weights).all() and weights.min() >= 0):
        raise InputError("sample_weight must be finite and not negative")
    if not weights.any():
        raise InputError("sample_weight must have at least one weight that is not zero")
    return np.broadcast_to(weights, count)


def weighted_points(
    data: np.ndarray, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The points that have weight. A small set is sorted and merged, so weights equal repeats."""
    weights = checked_weights(sample_weight, len(data))
    if weights is not None and not weights.all():
        data, weights = data[weights > 0], weights[weights > 0]
    if len(data) > _MERGED_POINTS or data.size > _MERGED_VALUES:
        return data, weights
    # Bytes that sort as the numbers do, which is far quicker than `np.unique(data, axis=0)`.
    bits = np.ascontiguousarray(data + 0).view(f"i{data.itemsize}")
    keys = np.where(bits < 0, ~bits, bits ^ np.iinfo(bits.dtype).min).astype(f">i{data.itemsize}")
    _, first, which = np.unique(keys.view(f"V{keys[0].nbytes}").ravel(), True, True)
    return data[first], np.bincount(which, weights).astype(np.float64)


def sorted_classes(centers: np.ndarray, k: int, option: str) -> np.ndarray:
    """`k` indices of the centres, by the sums of their coordinates; the last repeats if need be."""
    if len(centers) < k:
        message = f"Only {len(centers)} distinct points, for {option}={k}."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return centers.sum(axis=1).argsort(kind="stable").take(np.arange(k), mode="clip")
