"""Weighted samples, in the layout that the kernels read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from swarmseg.core.spread import scattered

_RUNNING_PRECISION = 1e-7  # of the largest value; sums in float64 are a billion times finer


@dataclass(frozen=True, eq=False)
class Samples:
    """`rows` is (channels, n) and `weights` is (n,): contiguous, and both float32 or both float64.

    Centres that go with them are always (k, channels) float64.
    """

    rows: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, weights: np.ndarray | None = None) -> "Samples":
        """Samples with the layout put right; weights default to 1."""
        rows = np.require(rows, np.float32 if rows.dtype == np.float32 else np.float64, ("C", "W"))
        if weights is None:
            return cls(rows, np.ones(rows.shape[1], rows.dtype))
        return cls(rows, np.require(weights, rows.dtype, ("C", "W")))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def n_channels(self) -> int:
        return len(self.rows)

    @property
    def points(self) -> np.ndarray:
        """A float64 (n, channels) copy."""
        return self.rows.T.astype(np.float64, order="C")

    @cached_property
    def total(self) -> float:
        return float(self.weights.sum(dtype=np.float64))

    @cached_property
    def lightest(self) -> float:
        return float(self.weights.min(initial=np.inf))

    @cached_property
    def least_running_cost(self) -> float:
        """Below this cost, the rounding that far samples leave in running sums would matter."""
        if self.rows.dtype == np.float32:  # A frame allows that type only a modest range.
            return 0.0
        return self.total * (_RUNNING_PRECISION * float(np.abs(self.rows).max(initial=0))) ** 2

    @cached_property
    def mean(self) -> np.ndarray:
        return np.einsum("cn,n->c", self.rows, self.weights, dtype=np.float64) / self.total

    def take(self, chosen: np.ndarray | slice) -> "Samples":
        return Samples.of(self.rows[:, chosen], self.weights[chosen])

    def thinned(self, limit: int) -> "Samples":
        """At most `limit` of the samples, the same ones on every run."""
        if len(self) <= limit:
            return self
        chosen = scattered(len(self), limit)
        return Samples(self.rows.take(chosen, axis=1), self.weights[chosen])
