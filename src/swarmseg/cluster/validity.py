"""What centres make of samples: class sizes, the objective, and indices of validity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from swarmseg.cluster.objective import FuzzyObjective, HardObjective, Objective, nearest
from swarmseg.cluster.samples import Samples
from swarmseg.cluster.validity_kernels import add_sizes, fuzzy_sums, membership_sums


@dataclass(frozen=True)
class Tally:
    """Sums over samples, so the tallies of blocks add up to the image's."""

    counts: np.ndarray  # weight per class
    cost: float
    squares: float  # sum of w u^2
    entropy: float  # -sum of w u ln u
    scatter: float | None = None  # sum of w u^2 d^2, where the cost is no sum of squares

    @classmethod
    def of(
        cls,
        samples: Samples,
        centers: np.ndarray,
        objective: Objective,
        found: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> "Tally":
        """`found` is what `nearest` gives, if the caller has it."""
        weights = samples.weights
        labels, least = found or nearest(samples.rows, centers)
        counts = np.zeros(len(centers))
        add_sizes(labels, weights, counts)
        if not isinstance(objective, FuzzyObjective):
            return cls(counts, _total(weights * least), counts.sum(), 0.0)
        return cls(counts, *fuzzy_sums(samples, centers, objective.m))

    @classmethod
    def of_memberships(
        cls, shares: np.ndarray, costs: np.ndarray, labels: np.ndarray, m: float
    ) -> "Tally":
        """From (k, n) memberships, however they were found. Costs count by them to the power m."""
        counts, real = np.zeros(len(shares)), np.result_type(shares, costs)
        add_sizes(labels, np.ones(len(labels), np.float32), counts)
        arrays = (np.ascontiguousarray(each, real) for each in (shares, costs))
        cost, squares, entropy = membership_sums(*arrays, m)
        return cls(counts, cost, squares, abs(entropy))

    @classmethod
    def merge(cls, parts: Sequence["Tally"]) -> "Tally":
        scatters = [part.scatter for part in parts if part.scatter is not None]
        return cls(
            np.add.reduce([part.counts for part in parts]),
            sum(part.cost for part in parts),
            sum(part.squares for part in parts),
            sum(part.entropy for part in parts),
            sum(scatters) if scatters else None,
        )

    def scores(self, centers: np.ndarray) -> dict[str, float]:
        """The partition coefficient and entropy, and the Xie-Beni index; NaN where undefined."""
        total = float(self.counts.sum()) or np.nan
        gap = float(squared_gaps(centers).min())
        scatter = self.cost if self.scatter is None else self.scatter
        return {
            "vpc": float(self.squares / total),
            "vpe": float(self.entropy / total),
            "vxb": scatter / total / gap if 0 < gap < np.inf else np.nan,
        }


def squared_gaps(centers: np.ndarray) -> np.ndarray:
    """(k, k) squared distances between centres, infinite on the diagonal."""
    gaps = np.array([((centers - center) ** 2).sum(axis=1) for center in centers])
    np.fill_diagonal(gaps, np.inf)
    return gaps


def xie_beni(samples: Samples, centers: np.ndarray, objective: Objective) -> float:
    gap = squared_gaps(centers).min()
    return objective.cost(samples, centers) / samples.total / gap if 0 < gap < np.inf else np.inf


def davies_bouldin(samples: Samples, centers: np.ndarray, objective: Objective) -> float:
    sizes, errors = _class_errors(samples, centers)
    gaps = squared_gaps(centers)
    if not sizes.all() or not 0 < gaps.min() < np.inf:
        return np.inf
    radii = np.sqrt(errors / sizes)
    return float(((radii[:, None] + radii) / np.sqrt(gaps)).max(axis=1).mean())


def inverse_pbm(samples: Samples, centers: np.ndarray, objective: Objective) -> float:
    """1 / PBM, less the factor that is the same for every partition."""
    gaps = squared_gaps(centers)
    if not 0 < gaps.min() < np.inf:
        return np.inf
    within = _total(samples.weights * np.sqrt(nearest(samples.rows, centers)[1])) / samples.total
    return float((len(centers) * within) ** 2 / gaps[gaps < np.inf].max())


def bic(samples: Samples, centers: np.ndarray, objective: Objective) -> float:
    """Per sample, for round Gaussian classes with their own variances and hard assignment."""
    sizes, errors = _class_errors(samples, centers)
    if not sizes.all():
        return np.inf
    channels, total = samples.n_channels, samples.total
    floor = 1e-6 * HardObjective().cost(samples, samples.mean[None]) / total + np.finfo(float).tiny
    variances = np.maximum(errors / sizes, floor) / channels
    misfit = sizes @ (channels * (np.log(2 * np.pi * variances) + 1) - 2 * np.log(sizes / total))
    return float(misfit + (len(centers) * (channels + 2) - 1) * np.log(total)) / total


# Lower is better for each, and a partition that an index cannot judge is infinitely bad.
INDICES: dict[str, Callable[[Samples, np.ndarray, Objective], float]] = {
    "xb": xie_beni,
    "db": davies_bouldin,
    "pbm": inverse_pbm,
    "bic": bic,
}


def _class_errors(samples: Samples, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    labels, least = nearest(samples.rows, centers)
    sizes = np.bincount(labels, samples.weights, len(centers))
    return sizes, np.bincount(labels, samples.weights * least, len(centers))


def _total(values: np.ndarray) -> float:
    return float(values.sum(dtype=np.float64))
